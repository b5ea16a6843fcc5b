/* Reads and writes the simulated driver's state. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "gpu.h"

#define STATE "/run/lab/gpus"
/* The library's package brings this file, so that a package change under a loaded driver is a real mismatch. */
#define LIBRARY_VERSION "/usr/lib/nvidia/nvml-version"

Gpu *gpu_at(unsigned index)
{
    static Gpu gpus[MAX_GPUS];
    gpus[index].index = index;
    return &gpus[index];
}

static bool read_line(const char *path, char *out, size_t size)
{
    FILE *file = fopen(path, "re");
    bool found = file && fgets(out, size, file);
    if (file)
        fclose(file);
    out[found ? strcspn(out, "\n") : 0] = '\0';
    return found;
}

static void setting_path(char path[PATH_MAX], const Gpu *gpu, const char *name)
{
    snprintf(path, PATH_MAX, STATE "/%u/settings/%s", gpu->index, name);
}

int text(const Gpu *gpu, const char *name, char *out, size_t size)
{
    char path[PATH_MAX];
    if (gpu)
        snprintf(path, sizeof path, STATE "/%u/%s", gpu->index, name);
    else
        snprintf(path, sizeof path, STATE "/%s", name);
    return read_line(path, out, size) ? SUCCESS : UNKNOWN;
}

long number(const Gpu *gpu, const char *name)
{
    char digits[32];
    text(gpu, name, digits, sizeof digits);
    return atol(digits);
}

long setting(const Gpu *gpu, const char *name, long otherwise)
{
    char path[PATH_MAX], digits[32];
    setting_path(path, gpu, name);
    return read_line(path, digits, sizeof digits) ? atol(digits) : otherwise;
}

int set(const Gpu *gpu, const char *name, long value)
{
    char path[PATH_MAX];
    setting_path(path, gpu, name);
    FILE *file = fopen(path, "we");
    if (!file)
        return NO_PERMISSION;
    fprintf(file, "%ld\n", value);
    return fclose(file) ? UNKNOWN : SUCCESS;
}

void library_version(char *out, size_t size)
{
    read_line(LIBRARY_VERSION, out, size);
}

bool fabric_is_up(void)
{
    return access("/run/lab/fabric", F_OK) == 0;
}

static bool has_device_nodes(void)
{
    char path[32];
    long count = number(NULL, "count");
    for (long index = 0; index < count; index++) {
        snprintf(path, sizeof path, "/dev/nvidia%ld", number(gpu_at(index), "minor"));
        if (access(path, F_OK))
            return false;
    }
    return count > 0;
}

int open_driver(void)
{
    char loaded[32], own[32];
    if (number(NULL, "hangs"))
        sleep(3600);
    /* NVIDIA's libraries load the module and make the device nodes. If that fails, the next step shows it. */
    if (geteuid() == 0 && !has_device_nodes() && system("/opt/lab/bin/lab-gpu open >/dev/null 2>&1") == -1)
        return UNKNOWN;
    if (text(NULL, "driver_version", loaded, sizeof loaded))
        return DRIVER_NOT_LOADED;
    library_version(own, sizeof own);
    return strcmp(loaded, own) ? VERSION_MISMATCH : SUCCESS;
}
