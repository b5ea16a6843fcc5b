/* MIG, with the profiles of an 80 GB H100. The instances have no device handles, so no job can be given one. */
#include "gpu.h"

enum { PLACES = 8, COMPUTE_SLICES = 7, NAME_SIZE = 96, NONE = -1 };

typedef struct {
    /* NVML asks for a profile by its index, and all else by its id. */
    unsigned index, id, slices, size, gigabytes;
} Profile;

static const Profile PROFILES[] = {
    {0, 19, 1, 1, 10}, {1, 14, 2, 2, 20}, {2, 9, 3, 4, 40}, {3, 5, 4, 4, 40}, {4, 0, 7, 8, 80},
};
enum { PROFILE_COUNT = sizeof PROFILES / sizeof *PROFILES };

/* Pointers to these are NVML's handles. A GPU instance is known by where it starts, and its id is one more. */
typedef struct {
    Gpu *gpu;
    unsigned start;
} GpuInstance;

typedef struct {
    GpuInstance *parent;
    unsigned id;
} ComputeInstance;

typedef struct {
    unsigned start, size;
} Placement;

typedef struct {
    unsigned version, id, peer_to_peer, slices, instances, engines[6];
    unsigned long long memory_mib;
    char name[NAME_SIZE];
} GpuProfileV2;

typedef struct {
    unsigned version, id, slices, instances, engines[6];
    unsigned long long memory_mib;
    char name[NAME_SIZE];
} GpuProfileV3;

typedef struct {
    unsigned version, id, slices, instances, engines[6];
    char name[NAME_SIZE];
} ComputeProfile;

typedef struct {
    Gpu *gpu;
    unsigned id, profile_id;
    Placement placement;
} GpuInstanceInfo;

typedef struct {
    Gpu *gpu;
    GpuInstance *parent;
    unsigned id, profile_id;
    Placement placement;
} ComputeInstanceInfo;

static GpuInstance *instance_at(Gpu *gpu, unsigned start)
{
    static GpuInstance all[MAX_GPUS][PLACES];
    all[gpu->index][start] = (GpuInstance){gpu, start};
    return &all[gpu->index][start];
}

static ComputeInstance *compute_at(GpuInstance *parent, unsigned id)
{
    static ComputeInstance all[MAX_GPUS][PLACES][COMPUTE_SLICES];
    ComputeInstance *handle = &all[parent->gpu->index][parent->start][id];
    *handle = (ComputeInstance){parent, id};
    return handle;
}

/* Each instance is one setting, which holds its profile's id. `compute_id` is NONE for the GPU instance itself. */
static const char *key(const GpuInstance *instance, int compute_id)
{
    static char name[40];
    snprintf(name, sizeof name, "instance_%u_%d", instance->start, compute_id);
    return name;
}

static const Profile *profile_by_id(long id)
{
    for (const Profile *profile = PROFILES; profile < PROFILES + PROFILE_COUNT; profile++)
        if (profile->id == id)
            return profile;
    return NULL;
}

static const Profile *profile_of(const GpuInstance *instance)
{
    return profile_by_id(setting(instance->gpu, key(instance, NONE), NONE));
}

/* A compute profile's id is the index of the GPU profile with as many slices. */
static long compute_profile_of(const GpuInstance *parent, unsigned id)
{
    return setting(parent->gpu, key(parent, id), NONE);
}

static unsigned slices_before(const GpuInstance *parent, unsigned end_id)
{
    unsigned slices = 0;
    for (unsigned id = 0; id < end_id; id++)
        if (compute_profile_of(parent, id) != NONE)
            slices += PROFILES[compute_profile_of(parent, id)].slices;
    return slices;
}

static bool may_start_at(const Profile *profile, unsigned start)
{
    return start % profile->size == 0 && start + profile->slices <= COMPUTE_SLICES;
}

static bool is_free(Gpu *gpu, Placement wanted)
{
    for (unsigned start = 0; start < PLACES; start++) {
        const Profile *taken = profile_of(instance_at(gpu, start));
        if (taken && start < wanted.start + wanted.size && wanted.start < start + taken->size)
            return false;
    }
    return true;
}

int nvmlDeviceGetMigMode(Gpu *gpu, unsigned *current, unsigned *pending)
{
    REQUIRE_FEATURE(gpu, "has_mig");
    *current = *pending = setting(gpu, "mig", false);
    return SUCCESS;
}

int nvmlDeviceSetMigMode(Gpu *gpu, unsigned mode, int *activation)
{
    REQUIRE_FEATURE(gpu, "has_mig");
    if (!mode && !is_free(gpu, (Placement){0, PLACES}))
        return IN_USE;
    return *activation = set(gpu, "mig", mode);
}

int nvmlDeviceGetGpuInstanceProfileInfoV(Gpu *gpu, unsigned index, void *out)
{
    REQUIRE_FEATURE(gpu, "has_mig");
    if (index >= PROFILE_COUNT)
        return NOT_SUPPORTED;
    const Profile *profile = &PROFILES[index];
    GpuProfileV3 info = {.version = *(unsigned *)out, .id = profile->id, .slices = profile->slices,
                         .instances = COMPUTE_SLICES / profile->slices, .memory_mib = profile->gigabytes << 10};
    snprintf(info.name, NAME_SIZE, "MIG %ug.%ugb", profile->slices, profile->gigabytes);
    if (info.version >> 24 == 3) {
        *(GpuProfileV3 *)out = info;
    } else {
        GpuProfileV2 *older = out;
        *older = (GpuProfileV2){.version = info.version, .id = info.id, .slices = info.slices,
                                .instances = info.instances, .memory_mib = info.memory_mib};
        strcpy(older->name, info.name);
    }
    return SUCCESS;
}

int nvmlDeviceGetGpuInstancePossiblePlacements_v2(Gpu *gpu, unsigned profile_id, Placement *places, unsigned *count)
{
    const Profile *profile = profile_by_id(profile_id);
    if (!profile)
        return INVALID_ARGUMENT;
    *count = 0;
    for (unsigned start = 0; start < PLACES; start++) {
        if (!may_start_at(profile, start))
            continue;
        if (places)
            places[*count] = (Placement){start, profile->size};
        ++*count;
    }
    return SUCCESS;
}

int nvmlDeviceCreateGpuInstanceWithPlacement(Gpu *gpu, unsigned profile_id, const Placement *place, GpuInstance **out)
{
    const Profile *profile = profile_by_id(profile_id);
    if (!setting(gpu, "mig", false))
        return NOT_SUPPORTED;
    if (!profile || !may_start_at(profile, place->start))
        return INVALID_ARGUMENT;
    if (!is_free(gpu, (Placement){place->start, profile->size}))
        return INSUFFICIENT_RESOURCES;
    *out = instance_at(gpu, place->start);
    return set(gpu, key(*out, NONE), profile_id);
}

int nvmlDeviceGetGpuInstances(Gpu *gpu, unsigned profile_id, GpuInstance **instances, unsigned *count)
{
    *count = 0;
    for (unsigned start = 0; start < PLACES; start++) {
        const Profile *profile = profile_of(instance_at(gpu, start));
        if (profile && profile->id == profile_id)
            instances[(*count)++] = instance_at(gpu, start);
    }
    return SUCCESS;
}

int nvmlGpuInstanceGetInfo(GpuInstance *instance, GpuInstanceInfo *info)
{
    const Profile *profile = profile_of(instance);
    if (!profile)
        return INVALID_ARGUMENT;
    *info = (GpuInstanceInfo){instance->gpu, instance->start + 1, profile->id, {instance->start, profile->size}};
    return SUCCESS;
}

int nvmlGpuInstanceDestroy(GpuInstance *instance)
{
    return slices_before(instance, COMPUTE_SLICES) ? IN_USE : set(instance->gpu, key(instance, NONE), NONE);
}

int nvmlGpuInstanceGetComputeInstanceProfileInfoV(GpuInstance *parent, unsigned index, unsigned engines,
                                                  ComputeProfile *info)
{
    const Profile *whole = profile_of(parent);
    if (!whole || engines || index > whole->index)
        return NOT_SUPPORTED;
    unsigned slices = PROFILES[index].slices;
    *info = (ComputeProfile){.version = info->version, .id = index, .slices = slices, .instances = whole->slices / slices};
    if (slices == whole->slices)
        snprintf(info->name, NAME_SIZE, "MIG %ug.%ugb", slices, whole->gigabytes);
    else
        snprintf(info->name, NAME_SIZE, "MIG %uc.%ug.%ugb", slices, whole->slices, whole->gigabytes);
    return SUCCESS;
}

int nvmlGpuInstanceCreateComputeInstance(GpuInstance *parent, unsigned profile_id, ComputeInstance **out)
{
    const Profile *whole = profile_of(parent);
    if (!whole || profile_id > whole->index)
        return NOT_SUPPORTED;
    if (slices_before(parent, COMPUTE_SLICES) + PROFILES[profile_id].slices > whole->slices)
        return INSUFFICIENT_RESOURCES;
    unsigned id = 0;
    while (compute_profile_of(parent, id) != NONE)
        id++;
    *out = compute_at(parent, id);
    return set(parent->gpu, key(parent, id), profile_id);
}

int nvmlGpuInstanceGetComputeInstances(GpuInstance *parent, unsigned profile_id, ComputeInstance **instances,
                                       unsigned *count)
{
    *count = 0;
    for (unsigned id = 0; id < COMPUTE_SLICES; id++)
        if (compute_profile_of(parent, id) == profile_id)
            instances[(*count)++] = compute_at(parent, id);
    return SUCCESS;
}

int nvmlComputeInstanceGetInfo_v2(ComputeInstance *instance, ComputeInstanceInfo *info)
{
    GpuInstance *parent = instance->parent;
    long profile_id = compute_profile_of(parent, instance->id);
    if (profile_id == NONE)
        return INVALID_ARGUMENT;
    Placement place = {slices_before(parent, instance->id), PROFILES[profile_id].slices};
    *info = (ComputeInstanceInfo){parent->gpu, parent, instance->id, profile_id, place};
    return SUCCESS;
}

int nvmlComputeInstanceDestroy(ComputeInstance *instance)
{
    return set(instance->parent->gpu, key(instance->parent, instance->id), NONE);
}
