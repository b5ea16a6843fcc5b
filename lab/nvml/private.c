/* The table of undocumented functions that nvidia-smi asks for. The slots are the same for 535 and 550. */
#include <stdlib.h>
#include <unistd.h>

#include "gpu.h"

enum { SLOTS = 512 };

static int not_supported(void)
{
    return NOT_SUPPORTED;
}

static int succeed(void)
{
    return SUCCESS;
}

/* nvidia-smi names a GPU this way in its warnings, and when it has no handle for it. */
static int address_by_index(unsigned index, char *out, unsigned size)
{
    PciInfo pci;
    if (index >= number(NULL, "count"))
        return INVALID_ARGUMENT;
    nvmlDeviceGetPciInfo_v3(gpu_at(index), &pci);
    snprintf(out, size, "%s", pci.short_bus_id);
    return SUCCESS;
}

static int draws_console(Gpu *gpu, unsigned *answer)
{
    *answer = false;
    return SUCCESS;
}

/* If it does, nvidia-smi resets the GPUs one by one. */
static int fabric_manager_runs(unsigned *answer)
{
    *answer = fabric_is_up();
    return SUCCESS;
}

static int linked_gpus(void *group, char **addresses, unsigned *count)
{
    *count = 0;
    return SUCCESS;
}

static int reset_one(Gpu *gpu)
{
    char command[64];
    snprintf(command, sizeof command, "/opt/lab/bin/lab-gpu reset %u 2>/dev/null", gpu->index);
    return geteuid() ? NO_PERMISSION : system(command) ? IN_USE : SUCCESS;
}

static int reset_together(unsigned count, Gpu **gpus)
{
    int status = SUCCESS;
    for (unsigned each = 0; each < count && status == SUCCESS; each++)
        status = reset_one(gpus[each]);
    return status;
}

int nvmlInternalGetExportTable(void **out, const void *table_id)
{
    static void *table[SLOTS] = {
        [0] = (void *)sizeof table,
        [13] = reset_one,
        [20] = draws_console,
        [81] = address_by_index,
        [168] = reset_together,
        [169] = fabric_manager_runs,
        /* These three make, list and free the group of GPUs that must be reset together. */
        [182] = succeed,
        [183] = linked_gpus,
        [184] = succeed,
    };
    for (int slot = 1; slot < SLOTS; slot++)
        table[slot] = table[slot] ?: not_supported;
    *out = table;
    return SUCCESS;
}
