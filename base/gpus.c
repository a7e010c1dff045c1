/* Finds NVIDIA devices through the driver's own library, NVML, which is loaded only if it is there.
 * Devices are named by UUID, because CUDA and NVML may number them differently. */
#include <berth/machine.h>

#include <dlfcn.h>
#include <glib.h>

/* NVML_DEVICE_UUID_V2_BUFFER_SIZE and NVML_DEVICE_NAME_V2_BUFFER_SIZE. */
enum { TEXT_SIZE = 96 };

/* Each returns 0, or an nvmlReturn_t. */
typedef struct {
    int (*init)(void);
    int (*shutdown)(void);
    int (*count)(unsigned *count);
    int (*handle)(unsigned index, void **device);
    int (*uuid)(void *device, char *text, unsigned size);
    int (*name)(void *device, char *text, unsigned size);
    int (*minor)(void *device, unsigned *minor);
} nvml;

typedef struct {
    berth_arena *arena;
    berth_strings *warnings;
} survey;

#define BIND(function, library, symbol) ((function) = (__typeof__(function))dlsym(library, symbol))

static bool bind_all(nvml *api, void *library) {
    BIND(api->minor, library, "nvmlDeviceGetMinorNumber");
    return BIND(api->init, library, "nvmlInit_v2") && BIND(api->shutdown, library, "nvmlShutdown") &&
           BIND(api->count, library, "nvmlDeviceGetCount_v2") &&
           BIND(api->handle, library, "nvmlDeviceGetHandleByIndex_v2") &&
           BIND(api->uuid, library, "nvmlDeviceGetUUID") && BIND(api->name, library, "nvmlDeviceGetName");
}

static void warn(const survey *in, const char *text) { BERTH_PUSH(in->arena, *in->warnings, text); }

/* Its uuid is NULL if it could not be read. */
static berth_gpu read_device(const survey *in, const nvml *api, unsigned index) {
    void *device = NULL;
    char *uuid = berth_alloc(in->arena, TEXT_SIZE), *product = berth_alloc(in->arena, TEXT_SIZE);
    int status = api->handle(index, &device);
    if (!status) status = api->uuid(device, uuid, TEXT_SIZE);
    if (!status) status = api->name(device, product, TEXT_SIZE);
    unsigned minor = index;
    /* Under WSL a GPU has no device file, and so no such number. */
    if (!status && api->minor) (void)api->minor(device, &minor);
    if (!status)
        return (berth_gpu){uuid, g_strcanon(product, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._", '-'), minor};
    warn(in, berth_format(in->arena, "GPU %u is left out: NVML gives error %d for it", index, status));
    return (berth_gpu){0};
}

static berth_gpus read_devices(const survey *in, const nvml *api) {
    berth_gpus all = {0};
    unsigned count = 0;
    int status = api->init();
    if (!status) {
        status = api->count(&count);
        for (unsigned i = 0; !status && i < count; i++) BERTH_PUSH(in->arena, all, read_device(in, api, i));
        (void)api->shutdown();
    }
    if (status) warn(in, berth_format(in->arena, "no GPU is used: NVML gives error %d; does nvidia-smi work?", status));
    return all;
}

/* An entry is an index, or the start of exactly one UUID. */
static berth_gpu *find_entry(const berth_gpus *all, const char *entry) {
    guint64 index = 0;
    if (g_ascii_string_to_unsigned(entry, 10, 0, UINT32_MAX, &index, NULL))
        return index < all->count ? &all->items[index] : NULL;
    berth_gpu *found = NULL;
    for (uint32_t i = 0; g_str_has_prefix(entry, "GPU-") && i < all->count; i++) {
        if (!all->items[i].uuid || !g_str_has_prefix(all->items[i].uuid, entry)) continue;
        if (found) return NULL;
        found = &all->items[i];
    }
    return found;
}

/* As for CUDA, the list ends at the first entry that names no device. */
static berth_gpus visible_among(const survey *in, const berth_gpus *all, const char *list) {
    berth_gpus visible = {0};
    g_auto(GStrv) entries = g_strsplit(list, ",", 0);
    for (char **entry = entries; *entry; entry++) {
        berth_gpu *found = find_entry(all, g_strstrip(*entry));
        if (!found) {
            warn(in,
                 berth_format(in->arena, "entry %td of CUDA_VISIBLE_DEVICES names no whole GPU, so the list ends there",
                              entry - entries + 1));
            break;
        }
        BERTH_PUSH(in->arena, visible, *found);
        found->uuid = NULL;
    }
    return visible;
}

berth_gpus berth_machine_gpus(berth_arena *arena, berth_strings *warnings) {
    const survey in = {arena, warnings};
    berth_gpus devices = {0}, usable = {0};
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) return usable;
    nvml api = {0};
    if (bind_all(&api, library))
        devices = read_devices(&in, &api);
    else
        warn(&in, berth_format(arena, "no GPU is used: %s", dlerror()));
    dlclose(library);
    const char *list = g_getenv("CUDA_VISIBLE_DEVICES");
    if (list && devices.count) devices = visible_among(&in, &devices, list);
    for (uint32_t i = 0; i < devices.count; i++)
        if (devices.items[i].uuid) BERTH_PUSH(arena, usable, devices.items[i]);
    return usable;
}
