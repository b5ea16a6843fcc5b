/* What the parts of the lab's NVML and libcuda share.
 *
 * All state is in files, one value each. simgpu/nvml_state.py writes what the driver and its cards are.
 * What a program sets on a card goes in the card's folder "settings", and lasts until an unload or a reset. */
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

/* nvmlReturn_t */
enum {
    SUCCESS = 0,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    TIMEOUT = 10,
    CORRUPTED_INFOROM = 14,
    GPU_IS_LOST = 15,
    RESET_REQUIRED = 16,
    VERSION_MISMATCH = 18,
    IN_USE = 19,
    INSUFFICIENT_RESOURCES = 23,
    UNKNOWN = 999,
};

enum { MAX_GPUS = 16 };

/* A pointer to one is NVML's handle of a device. */
typedef struct {
    unsigned index;
} Gpu;

typedef struct {
    char short_bus_id[16];
    unsigned domain, bus, device, device_and_vendor, subsystem;
    char bus_id[32];
} PciInfo;

int nvmlDeviceGetPciInfo_v3(Gpu *gpu, PciInfo *pci);

#pragma GCC visibility push(hidden)
Gpu *gpu_at(unsigned index);
/* With no GPU, these two read a value of the driver. A number that is absent is 0. */
long number(const Gpu *gpu, const char *name);
int text(const Gpu *gpu, const char *name, char *out, size_t size);
long setting(const Gpu *gpu, const char *name, long otherwise);
int set(const Gpu *gpu, const char *name, long value);
void library_version(char *out, size_t size);
bool fabric_is_up(void);
/* What both libraries do first. Returns NVML's code. */
int open_driver(void);
#pragma GCC visibility pop

/* A card that has crashed gives its error in place of each value that must be asked of the hardware. */
#define REQUIRE_ANSWER(gpu)                \
    do {                                   \
        int error_ = number(gpu, "error"); \
        if (error_)                        \
            return error_;                 \
    } while (0)

#define REQUIRE_FEATURE(gpu, name) \
    do {                           \
        REQUIRE_ANSWER(gpu);       \
        if (!number(gpu, name))    \
            return NOT_SUPPORTED;  \
    } while (0)
