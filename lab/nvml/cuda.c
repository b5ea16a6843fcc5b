/* The lab's libcuda. It computes nothing, but it starts only where CUDA would. */
#include <stdlib.h>
#include <unistd.h>

#include "gpu.h"

/* CUresult */
enum {
    INVALID_VALUE = 1,
    NOT_INITIALIZED = 3,
    NO_DEVICE = 100,
    SYSTEM_NOT_READY = 802,
    SYSTEM_DRIVER_MISMATCH = 803,
};

static bool initialized;

static bool has_unified_memory(void)
{
    return access("/sys/module/nvidia_uvm", F_OK) == 0 && access("/dev/nvidia-uvm", R_OK | W_OK) == 0;
}

int cuInit(unsigned flags)
{
    int opened = open_driver();
    if (opened)
        return opened == VERSION_MISMATCH ? SYSTEM_DRIVER_MISMATCH : NO_DEVICE;
    /* Only for root: NVIDIA's setuid helper does it for others, and a script cannot be setuid. */
    if (!has_unified_memory() && (geteuid() || system("/opt/lab/bin/nvidia-modprobe -u -c=0 >/dev/null 2>&1")))
        return UNKNOWN;
    for (long index = 0; index < number(NULL, "count"); index++)
        if (number(gpu_at(index), "error") || number(gpu_at(index), "handle_error"))
            return UNKNOWN;
    if (number(NULL, "needs_fabric") && !fabric_is_up())
        return SYSTEM_NOT_READY;
    initialized = true;
    return SUCCESS;
}

int cuDeviceGetCount(int *count)
{
    if (!initialized)
        return NOT_INITIALIZED;
    *count = number(NULL, "count");
    return SUCCESS;
}

int cuGetErrorName(int code, const char **name)
{
    switch (code) {
    case SUCCESS: *name = "CUDA_SUCCESS"; break;
    case INVALID_VALUE: *name = "CUDA_ERROR_INVALID_VALUE"; break;
    case NOT_INITIALIZED: *name = "CUDA_ERROR_NOT_INITIALIZED"; break;
    case NO_DEVICE: *name = "CUDA_ERROR_NO_DEVICE"; break;
    case SYSTEM_NOT_READY: *name = "CUDA_ERROR_SYSTEM_NOT_READY"; break;
    case SYSTEM_DRIVER_MISMATCH: *name = "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"; break;
    case UNKNOWN: *name = "CUDA_ERROR_UNKNOWN"; break;
    default: *name = NULL;
    }
    return *name ? SUCCESS : INVALID_VALUE;
}
