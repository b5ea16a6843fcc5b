/* The values that NVML gives by a field's number. nvidia-smi reads NVLinks and power limits this way. */
#include "gpu.h"

enum {
    NVLINK_COMMON_SPEED = 90,
    NVLINK_COUNT = 91,
    NVLINK_SPEED = 164,
    NVLINK_STATE = 165,
    POWER_MIN_LIMIT = 187,
    POWER_MAX_LIMIT = 188,
    POWER_DEFAULT_LIMIT = 189,
    POWER_CURRENT_LIMIT = 190,
    POWER_REQUESTED_LIMIT = 192,
};
enum { TYPE_UNSIGNED = 1, NVLINK_MBPS = 26562, SCOPE_GPU = 0 };

typedef struct {
    unsigned id, scope;
    long long timestamp, latency;
    int type, status;
    unsigned long long value;
} Field;

int nvmlDeviceGetNvLinkState(Gpu *gpu, unsigned link, unsigned *active);
int nvmlDeviceGetPowerManagementLimit(Gpu *gpu, unsigned *milliwatts);
int nvmlDeviceGetPowerManagementLimitConstraints(Gpu *gpu, unsigned *least, unsigned *most);

static int read_field(Gpu *gpu, const Field *field, unsigned *value)
{
    unsigned unused;
    /* The other scope of a power field is a whole Grace Hopper module. */
    if (field->id >= POWER_MIN_LIMIT && field->scope != SCOPE_GPU)
        return NOT_SUPPORTED;
    switch (field->id) {
    case NVLINK_COUNT:
        *value = number(gpu, "nvlinks");
        return SUCCESS;
    case NVLINK_COMMON_SPEED:
    case NVLINK_SPEED:
        *value = NVLINK_MBPS;
        return number(gpu, "nvlinks") ? SUCCESS : NOT_SUPPORTED;
    case NVLINK_STATE:
        return nvmlDeviceGetNvLinkState(gpu, field->scope, value);
    case POWER_MIN_LIMIT:
        return nvmlDeviceGetPowerManagementLimitConstraints(gpu, value, &unused);
    case POWER_MAX_LIMIT:
    case POWER_DEFAULT_LIMIT:
        return nvmlDeviceGetPowerManagementLimitConstraints(gpu, &unused, value);
    case POWER_CURRENT_LIMIT:
    case POWER_REQUESTED_LIMIT:
        return nvmlDeviceGetPowerManagementLimit(gpu, value);
    default:
        return NOT_SUPPORTED;
    }
}

int nvmlDeviceGetFieldValues(Gpu *gpu, int count, Field *fields)
{
    REQUIRE_ANSWER(gpu);
    for (Field *field = fields; field < fields + count; field++) {
        unsigned value = 0;
        field->status = read_field(gpu, field, &value);
        field->type = TYPE_UNSIGNED;
        field->value = value;
    }
    return SUCCESS;
}
