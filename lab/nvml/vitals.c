/* What bears on a GPU's health: memory errors, slowdowns, its links and its fabric. */
#include "gpu.h"

enum { UNCORRECTED = 1, DRAM = 2 };
enum { REASON_IDLE = 0x1, REASON_CLOCKS_SETTING = 0x2, ALL_REASONS = 0x1ff };
enum { FABRIC_IN_PROGRESS = 2, FABRIC_COMPLETED = 3, FULL_BANDWIDTH = 2 };

typedef struct {
    unsigned char cluster[16];
    int status;
    unsigned clique;
    unsigned char state;
} Fabric;

typedef struct {
    unsigned version;
    Fabric fabric;
    unsigned health;
} FabricWithHealth;

int nvmlDeviceGetEccMode(Gpu *gpu, unsigned *current, unsigned *pending)
{
    REQUIRE_ANSWER(gpu);
    *current = *pending = true;
    return SUCCESS;
}

int nvmlDeviceGetMemoryErrorCounter(Gpu *gpu, int kind, int period, int place, unsigned long long *count)
{
    REQUIRE_ANSWER(gpu);
    *count = kind == UNCORRECTED && place == DRAM ? number(gpu, "ecc_errors") : 0;
    return SUCCESS;
}

int nvmlDeviceGetTotalEccErrors(Gpu *gpu, int kind, int period, unsigned long long *count)
{
    return nvmlDeviceGetMemoryErrorCounter(gpu, kind, period, DRAM, count);
}

int nvmlDeviceGetRemappedRows(Gpu *gpu, unsigned *corrected, unsigned *uncorrected, unsigned *pending, unsigned *failed)
{
    REQUIRE_FEATURE(gpu, "remaps_rows");
    *corrected = *uncorrected = *pending = 0;
    *failed = number(gpu, "remap_failed");
    return SUCCESS;
}

int nvmlDeviceValidateInforom(Gpu *gpu)
{
    return number(gpu, "inforom_corrupt") ? CORRUPTED_INFOROM : SUCCESS;
}

int nvmlDeviceGetTemperature(Gpu *gpu, int sensor, unsigned *celsius)
{
    REQUIRE_ANSWER(gpu);
    *celsius = 31;
    return SUCCESS;
}

int nvmlDeviceGetPerformanceState(Gpu *gpu, unsigned *state)
{
    REQUIRE_ANSWER(gpu);
    *state = 0;
    return SUCCESS;
}

int nvmlDeviceGetUtilizationRates(Gpu *gpu, unsigned percent[2])
{
    REQUIRE_ANSWER(gpu);
    percent[0] = percent[1] = 0;
    return SUCCESS;
}

int nvmlDeviceGetSupportedClocksThrottleReasons(Gpu *gpu, unsigned long long *reasons)
{
    REQUIRE_ANSWER(gpu);
    *reasons = ALL_REASONS;
    return SUCCESS;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(Gpu *gpu, unsigned long long *reasons)
{
    REQUIRE_ANSWER(gpu);
    *reasons = setting(gpu, "clocks_locked", false) ? REASON_CLOCKS_SETTING : REASON_IDLE;
    return SUCCESS;
}

int nvmlDeviceGetCurrPcieLinkWidth(Gpu *gpu, unsigned *lanes)
{
    REQUIRE_ANSWER(gpu);
    *lanes = 16;
    return SUCCESS;
}

int nvmlDeviceGetMaxPcieLinkWidth(Gpu *gpu, unsigned *lanes)
{
    return nvmlDeviceGetCurrPcieLinkWidth(gpu, lanes);
}

int nvmlDeviceGetNvLinkState(Gpu *gpu, unsigned link, unsigned *active)
{
    REQUIRE_FEATURE(gpu, "nvlinks");
    if (link >= number(gpu, "nvlinks"))
        return INVALID_ARGUMENT;
    *active = link < number(gpu, "nvlinks_up");
    return SUCCESS;
}

int nvmlDeviceGetGpuFabricInfo(Gpu *gpu, Fabric *fabric)
{
    REQUIRE_FEATURE(gpu, "reports_fabric");
    *fabric = (Fabric){.status = SUCCESS, .state = fabric_is_up() ? FABRIC_COMPLETED : FABRIC_IN_PROGRESS};
    return SUCCESS;
}

int nvmlDeviceGetGpuFabricInfoV(Gpu *gpu, FabricWithHealth *out)
{
    out->health = FULL_BANDWIDTH;
    return nvmlDeviceGetGpuFabricInfo(gpu, &out->fabric);
}
