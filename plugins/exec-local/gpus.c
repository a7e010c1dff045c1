/* The ledger gives out the GPUs of nodes, but on a flavor that is quota only it just counts them. Both kinds of job run
 * on the same devices, so all are entered here. What an attempt has is in a file, and so outlasts the host.
 * GPUs that cannot be listed, AMD's and any without NVIDIA's library, go by index, and only quota bounds their number.
 */
#include "gpus.h"

#include <berth/nodes.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    const settings *config;
    berth_arena *arena;
    GHashTable *used; /* from a device's key to how much of it is taken */
} chooser;

static const berth_named_amount *request_of(const berth_pod_set *pods) {
    for (uint32_t i = 0; i < pods->requests.count; i++)
        if (pods->requests.items[i].value && berth_resource_is_gpu(pods->requests.items[i].name))
            return &pods->requests.items[i];
    return NULL;
}

bool gpus_wanted(const berth_job *job) {
    const berth_pod_set_list *sets = &berth_job_wants(job)->pod_sets;
    for (uint32_t i = 0; i < sets->count; i++)
        if (request_of(sets->items[i])) return true;
    return false;
}

static char *key_of(const pod_gpus *pod, berth_gpu device) {
    return g_strconcat(pod->amd ? "amd:" : "", device.uuid, NULL);
}

static berth_amount use_of(const chooser *self, const pod_gpus *pod, berth_gpu device) {
    g_autofree char *key = key_of(pod, device);
    return GPOINTER_TO_INT(g_hash_table_lookup(self->used, key));
}

/* Takes the key. */
static void add_use(const chooser *self, char *key, berth_amount share) {
    g_hash_table_insert(self->used, key,
                        GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(self->used, key)) + share));
}

/* Its uuid is NULL if there is no such device. */
static berth_gpu device_at(const chooser *self, const pod_gpus *pod, int64_t index) {
    enum { MOST_DEVICES = 4096 };
    const berth_gpus *listed = &self->config->gpus;
    if (!pod->amd && self->config->lists_gpus) return index < listed->count ? listed->items[index] : (berth_gpu){0};
    if (index >= MOST_DEVICES) return (berth_gpu){0};
    return (berth_gpu){.uuid = berth_format(self->arena, "%" PRId64, index), .minor = (unsigned)index};
}

static berth_gpu placed_device(const chooser *self, const pod_gpus *pod, const berth_node *node, int64_t index) {
    const berth_strings *ids = &berth_node_config(node)->device_ids;
    if (index >= ids->count) return device_at(self, pod, index);
    for (uint32_t i = 0; i < self->config->gpus.count; i++)
        if (g_str_equal(self->config->gpus.items[i].uuid, ids->items[index])) return self->config->gpus.items[i];
    return (berth_gpu){.uuid = ids->items[index], .minor = (unsigned)index};
}

static bool take_if_free(const chooser *self, pod_gpus *pod, berth_gpu device) {
    if (!device.uuid || use_of(self, pod, device) + pod->share > BERTH_DEVICE) return false;
    add_use(self, key_of(pod, device), pod->share);
    BERTH_PUSH(self->arena, pod->devices, device);
    return true;
}

static bool choose_for_pod(const chooser *self, const berth_state *state, const berth_named_amount *request,
                           const berth_place *place, pod_gpus *pod) {
    *pod = (pod_gpus){.amd = g_str_has_prefix(request->name, "amd.com/"), .share = MIN(request->value, BERTH_DEVICE)};
    const berth_node *node = place && place->devices.count ? berth_find_node(state, place->node) : NULL;
    for (uint32_t i = 0; node && i < place->devices.count; i++)
        if (!take_if_free(self, pod, placed_device(self, pod, node, place->devices.items[i]))) return false;
    for (int64_t index = 0; pod->devices.count * pod->share < request->value; index++) {
        const berth_gpu device = device_at(self, pod, index);
        if (!device.uuid) return false;
        take_if_free(self, pod, device);
    }
    return true;
}

static bool choose(const chooser *self, const berth_state *state, const berth_job *job, gang_gpus *taken) {
    const berth_assignment_list given = berth_job_assignments(job, self->arena);
    *taken = (gang_gpus){0};
    for (uint32_t set = 0; set < given.count; set++) {
        const berth_named_amount *request = request_of(berth_job_wants(job)->pod_sets.items[set]);
        const berth_place_list *places = &given.items[set]->places;
        for (int64_t i = 0; i < given.items[set]->count; i++) {
            pod_gpus pod = {0};
            if (request && !choose_for_pod(self, state, request, i < places->count ? places->items[i] : NULL, &pod))
                return false;
            BERTH_PUSH(self->arena, *taken, pod);
        }
    }
    return true;
}

static int read_others(const chooser *self, berth_error *err) {
    g_autoptr(GDir) directory = g_dir_open(self->config->run, 0, NULL);
    if (!directory) return fail_for(errno, "read", self->config->run, err);
    for (const char *name; (name = g_dir_read_name(directory));) {
        if (!g_str_has_suffix(name, ".gpus")) continue;
        const char *path = berth_format(self->arena, "%s/%s", self->config->run, name);
        g_autofree char *text = NULL;
        if (!g_file_get_contents(path, &text, NULL, NULL))
            return berth_fail_as(err, "unavailable", "cannot read %s", path);
        g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
        for (char **line = lines; line[0] && line[1]; line++) {
            char *key = NULL;
            const berth_amount share = strtol(*line, &key, 10);
            add_use(self, g_strdup(g_strchug(key)), share);
        }
    }
    return 0;
}

/* It needs no sync, since no pod outlives the machine. */
static int write_own(const settings *config, attempt_id id, const gang_gpus *taken, berth_error *err) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (const pod_gpus *pod = taken->items; pod < taken->items + taken->count; pod++)
        for (uint32_t i = 0; i < pod->devices.count; i++) {
            g_autofree char *key = key_of(pod, pod->devices.items[i]);
            g_string_append_printf(text, "%" PRId64 " %s\n", pod->share, key);
        }
    g_autofree char *path = run_file(config, id, "gpus");
    if (g_file_set_contents_full(path, text->str, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL)) return 0;
    return berth_fail_as(err, "unavailable", "cannot write %s", path);
}

int gpus_take(const settings *config, const berth_state *state, const berth_job *job, berth_arena *arena,
              gang_gpus *taken, berth_error *err) {
    g_autoptr(GHashTable) used = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const chooser self = {config, arena, used};
    if (!choose(&self, state, job, taken))
        return berth_fail(err, "it needs GPUs that this machine does not have (%u were found)", config->gpus.count);
    if (!gpus_wanted(job)) return 0;
    g_hash_table_remove_all(used);
    if (read_others(&self, err) < 0) return -1;
    if (!choose(&self, state, job, taken)) return berth_fail_as(err, "unavailable", "other jobs have the GPUs");
    return write_own(config, (attempt_id){berth_job_number(job), berth_job_attempt(job)}, taken, err);
}

void gpus_release(const settings *config, attempt_id id) { run_file_remove(config, id, "gpus"); }

void gpus_add_variables(const pod_gpus *own, berth_arena *arena, berth_strings *variables) {
    g_autoptr(GString) ids = g_string_new(NULL);
    g_autoptr(GString) ordinals = g_string_new(NULL);
    for (uint32_t i = 0; i < own->devices.count; i++) {
        g_string_append_printf(ids, "%s%s", i ? "," : "", own->devices.items[i].uuid);
        g_string_append_printf(ordinals, "%s%u", i ? "," : "", i);
    }
    /* HIP reads CUDA's variable too, and counts among the devices that ROCr has left it. */
    const berth_label all[] = {{"CUDA_VISIBLE_DEVICES", own->amd ? ordinals->str : ids->str},
                               {"NVIDIA_VISIBLE_DEVICES", own->amd || !ids->len ? "none" : ids->str},
                               {"ROCR_VISIBLE_DEVICES", own->amd ? ids->str : ""},
                               {"HIP_VISIBLE_DEVICES", own->amd ? ordinals->str : ""},
                               {"GPU_DEVICE_ORDINAL", own->amd ? ordinals->str : ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        BERTH_PUSH(arena, *variables, berth_format(arena, "%s=%s", all[i].name, all[i].value));
}
