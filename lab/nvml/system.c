/* NVML's start, its versions, and finding a GPU. */
#include <strings.h>

#include "gpu.h"

int nvmlInit_v2(void)
{
    return open_driver();
}

int nvmlInitWithFlags(unsigned flags)
{
    return open_driver();
}

int nvmlShutdown(void)
{
    return SUCCESS;
}

/* The words of NVIDIA's library, which nvidia-smi prints in place of values. */
const char *nvmlErrorString(int code)
{
    switch (code) {
    case SUCCESS: return "Success";
    case INVALID_ARGUMENT: return "Invalid Argument";
    case NOT_SUPPORTED: return "Not Supported";
    case NO_PERMISSION: return "Insufficient Permissions";
    case NOT_FOUND: return "Not Found";
    case INSUFFICIENT_SIZE: return "Insufficient Size";
    case DRIVER_NOT_LOADED: return "Driver Not Loaded";
    case TIMEOUT: return "Timeout";
    case CORRUPTED_INFOROM: return "Corrupted infoROM";
    case GPU_IS_LOST: return "GPU is lost";
    case RESET_REQUIRED: return "GPU requires reset";
    case VERSION_MISMATCH: return "Driver/library version mismatch";
    case IN_USE: return "In use by another client";
    case INSUFFICIENT_RESOURCES: return "Insufficient Resources";
    default: return "Unknown Error";
    }
}

int nvmlSystemGetDriverVersion(char *out, unsigned size)
{
    return text(NULL, "driver_version", out, size);
}

int nvmlSystemGetNVMLVersion(char *out, unsigned size)
{
    char own[32];
    library_version(own, sizeof own);
    snprintf(out, size, "%ld.%s", number(NULL, "cuda_version") / 1000, own);
    return SUCCESS;
}

int nvmlSystemGetCudaDriverVersion_v2(int *version)
{
    *version = number(NULL, "cuda_version");
    return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    *count = number(NULL, "count");
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Gpu **gpu)
{
    if (index >= number(NULL, "count"))
        return INVALID_ARGUMENT;
    *gpu = gpu_at(index);
    return number(*gpu, "handle_error");
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *wanted, Gpu **gpu)
{
    PciInfo pci;
    for (unsigned index = 0; index < number(NULL, "count"); index++) {
        nvmlDeviceGetPciInfo_v3(gpu_at(index), &pci);
        if (!strcasecmp(wanted, pci.bus_id) || !strcasecmp(wanted, pci.short_bus_id))
            return nvmlDeviceGetHandleByIndex_v2(index, gpu);
    }
    return NOT_FOUND;
}

/* nvidia-smi does not start without a set of events. None ever comes. */
int nvmlEventSetCreate(void **events)
{
    static char only_set;
    *events = &only_set;
    return SUCCESS;
}

int nvmlEventSetFree(void *events)
{
    return SUCCESS;
}

int nvmlEventSetWait_v2(void *events, void *event, unsigned milliseconds)
{
    return TIMEOUT;
}
