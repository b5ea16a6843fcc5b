/* What an admin can set on a GPU: its modes, its power limit and its clocks. */
#include "gpu.h"

enum { CLOCK_MEMORY = 2 };
/* An H100's clocks in MHz, for every model. */
enum { MEMORY_CLOCK = 2619, FASTEST = 1980, SLOWEST = 345, CLOCK_STEP = 15 };

typedef struct {
    unsigned version;
    unsigned char scope;
    unsigned milliwatts;
} PowerLimit;

#define MODE(Name, name)                                  \
    int nvmlDeviceGet##Name(Gpu *gpu, unsigned *mode)     \
    {                                                     \
        REQUIRE_ANSWER(gpu);                              \
        *mode = setting(gpu, name, 0);                    \
        return SUCCESS;                                   \
    }                                                     \
    int nvmlDeviceSet##Name(Gpu *gpu, unsigned mode)      \
    {                                                     \
        REQUIRE_ANSWER(gpu);                              \
        return set(gpu, name, mode);                      \
    }

MODE(PersistenceMode, "persistence")
MODE(ComputeMode, "compute_mode")
MODE(AccountingMode, "accounting")

int nvmlDeviceGetPowerManagementMode(Gpu *gpu, unsigned *managed)
{
    REQUIRE_ANSWER(gpu);
    *managed = true;
    return SUCCESS;
}

int nvmlDeviceGetPowerManagementDefaultLimit(Gpu *gpu, unsigned *milliwatts)
{
    REQUIRE_ANSWER(gpu);
    *milliwatts = number(gpu, "watts") * 1000;
    return SUCCESS;
}

int nvmlDeviceGetPowerManagementLimitConstraints(Gpu *gpu, unsigned *least, unsigned *most)
{
    int status = nvmlDeviceGetPowerManagementDefaultLimit(gpu, most);
    if (status == SUCCESS)
        *least = *most / 2;
    return status;
}

int nvmlDeviceGetPowerManagementLimit(Gpu *gpu, unsigned *milliwatts)
{
    REQUIRE_ANSWER(gpu);
    *milliwatts = setting(gpu, "power_limit", number(gpu, "watts") * 1000);
    return SUCCESS;
}

int nvmlDeviceGetEnforcedPowerLimit(Gpu *gpu, unsigned *milliwatts)
{
    return nvmlDeviceGetPowerManagementLimit(gpu, milliwatts);
}

int nvmlDeviceSetPowerManagementLimit_v2(Gpu *gpu, const PowerLimit *limit)
{
    unsigned least, most;
    int status = nvmlDeviceGetPowerManagementLimitConstraints(gpu, &least, &most);
    if (status != SUCCESS)
        return status;
    if (limit->milliwatts < least || limit->milliwatts > most)
        return INVALID_ARGUMENT;
    return set(gpu, "power_limit", limit->milliwatts);
}

int nvmlDeviceGetSupportedMemoryClocks(Gpu *gpu, unsigned *count, unsigned *clocks)
{
    unsigned room = *count;
    *count = 1;
    if (room < *count)
        return INSUFFICIENT_SIZE;
    clocks[0] = MEMORY_CLOCK;
    return SUCCESS;
}

int nvmlDeviceGetSupportedGraphicsClocks(Gpu *gpu, unsigned memory_clock, unsigned *count, unsigned *clocks)
{
    unsigned room = *count;
    *count = (FASTEST - SLOWEST) / CLOCK_STEP + 1;
    if (room < *count)
        return INSUFFICIENT_SIZE;
    for (unsigned step = 0; step < *count; step++)
        clocks[step] = FASTEST - step * CLOCK_STEP;
    return SUCCESS;
}

int nvmlDeviceGetDefaultApplicationsClock(Gpu *gpu, int kind, unsigned *clock)
{
    REQUIRE_ANSWER(gpu);
    *clock = kind == CLOCK_MEMORY ? MEMORY_CLOCK : FASTEST;
    return SUCCESS;
}

int nvmlDeviceGetApplicationsClock(Gpu *gpu, int kind, unsigned *clock)
{
    REQUIRE_ANSWER(gpu);
    *clock = kind == CLOCK_MEMORY ? MEMORY_CLOCK : setting(gpu, "graphics_clock", FASTEST);
    return SUCCESS;
}

int nvmlDeviceSetApplicationsClocks(Gpu *gpu, unsigned memory, unsigned graphics)
{
    REQUIRE_ANSWER(gpu);
    if (memory != MEMORY_CLOCK || graphics < SLOWEST || graphics > FASTEST || graphics % CLOCK_STEP)
        return INVALID_ARGUMENT;
    return set(gpu, "graphics_clock", graphics);
}

int nvmlDeviceResetApplicationsClocks(Gpu *gpu)
{
    return nvmlDeviceSetApplicationsClocks(gpu, MEMORY_CLOCK, FASTEST);
}

int nvmlDeviceSetGpuLockedClocks(Gpu *gpu, unsigned least, unsigned most)
{
    REQUIRE_ANSWER(gpu);
    return set(gpu, "clocks_locked", true);
}

int nvmlDeviceResetGpuLockedClocks(Gpu *gpu)
{
    REQUIRE_ANSWER(gpu);
    return set(gpu, "clocks_locked", false);
}
