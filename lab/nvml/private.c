/* The table of undocumented functions that nvidia-smi asks for. 535 and 550 need only one of them. */
#include "gpu.h"

enum { SLOT_ADDRESS_BY_INDEX = 81, SLOTS = 512 };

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

static int not_supported(void)
{
    return NOT_SUPPORTED;
}

int nvmlInternalGetExportTable(void **out, const void *table_id)
{
    static void *table[SLOTS];
    table[0] = (void *)sizeof table;
    for (int slot = 1; slot < SLOTS; slot++)
        table[slot] = not_supported;
    table[SLOT_ADDRESS_BY_INDEX] = address_by_index;
    *out = table;
    return SUCCESS;
}
