/* Turns a job and its record into the shim's plan. Of variables with one name, Berth's beat the command's, which beat
 * the submitter's. */
#include "plan.h"

#include "protocol.h"

#include <berth/nodes.h>
#include <inttypes.h>
#include <string.h>

enum { MOST_PODS = 10000 };

typedef struct {
    const berth_state *state;
    const berth_job *job;
    const berth_record *record;
    berth_arena *arena;
    berth_assignment_list given;
    int64_t size;      /* pods in all sets */
    int64_t next_rank; /* of the next pod to be planned */
} planner;

static GVariant *byte_strings(const berth_strings *list) {
    return g_variant_new_bytestring_array(list->items, list->count);
}

static const char *working_directory(const planner *self, const berth_command *command) {
    const char *submitters = self->record->directory ? self->record->directory : "/";
    if (!command->directory || !*command->directory) return submitters;
    if (g_path_is_absolute(command->directory)) return command->directory;
    return berth_format(self->arena, "%s/%s", submitters, command->directory);
}

static berth_strings set_variables(const planner *self, uint32_t set) {
    const berth_job *job = self->job;
    berth_arena *arena = self->arena;
    berth_strings all = {0};
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_JOB_ID=%" PRId64, berth_job_number(job)));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_JOB_NAME=%s", berth_job_name(job)));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_QUEUE=%s", berth_queue_config(berth_job_queue(job))->name));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_ATTEMPT=%" PRId64, berth_job_attempt(job)));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_POD_SET=%s", berth_job_wants(job)->pod_sets.items[set]->name));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_SIZE=%" PRId64, self->size));
    return all;
}

static const char *visible_devices(const planner *self, const berth_place *place) {
    const berth_node *node = berth_find_node(self->state, place->node);
    const berth_strings *ids = node ? &berth_node_config(node)->device_ids : NULL;
    g_autoptr(GString) list = g_string_new(NULL);
    for (uint32_t i = 0; i < place->devices.count; i++) {
        int64_t index = place->devices.items[i];
        if (i) g_string_append_c(list, ',');
        if (ids && index < ids->count)
            g_string_append(list, ids->items[index]);
        else
            g_string_append_printf(list, "%" PRId64, index);
    }
    return berth_format(self->arena, "CUDA_VISIBLE_DEVICES=%s", list->str);
}

static bool wants_gpus(const berth_pod_set *pods) {
    for (uint32_t i = 0; i < pods->requests.count; i++)
        if (pods->requests.items[i].value && berth_resource_is_gpu(pods->requests.items[i].name)) return true;
    return false;
}

static berth_strings pod_variables(const planner *self, uint32_t set, int64_t index, int64_t rank) {
    berth_strings all = {0};
    BERTH_PUSH(self->arena, all, berth_format(self->arena, "BERTH_RANK=%" PRId64, rank));
    const berth_place_list *places = &self->given.items[set]->places;
    if (index >= places->count) return all;
    const berth_place *place = places->items[index];
    BERTH_PUSH(self->arena, all, berth_format(self->arena, "BERTH_NODE=%s", place->node));
    /* GPUs of a flavor that is quota only are not Berth's to choose, even if the pod has a place for the rest. */
    if (place->devices.count || !wants_gpus(berth_job_wants(self->job)->pod_sets.items[set]))
        BERTH_PUSH(self->arena, all, visible_devices(self, place));
    return all;
}

static GVariant *environment(const planner *self, uint32_t set) {
    berth_strings berths = set_variables(self, set);
    const berth_strings *layers[] = {&self->record->environment, &self->record->commands.items[set]->environment,
                                     &berths};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    berth_strings merged = {0};
    for (size_t layer = G_N_ELEMENTS(layers); layer-- > 0;) {
        for (uint32_t i = layers[layer]->count; i-- > 0;) {
            const char *entry = layers[layer]->items[i];
            if (g_hash_table_add(seen, g_strndup(entry, strcspn(entry, "=")))) BERTH_PUSH(self->arena, merged, entry);
        }
    }
    return byte_strings(&merged);
}

static GVariant *plan_pod_set(planner *self, uint32_t set) {
    const berth_command *command = self->record->commands.items[set];
    GVariantBuilder pods;
    g_variant_builder_init(&pods, G_VARIANT_TYPE("aaay"));
    for (int64_t i = 0; i < self->given.items[set]->count; i++) {
        berth_strings own = pod_variables(self, set, i, self->next_rank++);
        g_variant_builder_add_value(&pods, byte_strings(&own));
    }
    return g_variant_new("(@aay@aay^ayxaaay)", byte_strings(&command->argv), environment(self, set),
                         working_directory(self, command), command->completions, &pods);
}

static int count_pods(planner *self, berth_error *err) {
    const berth_command_list *commands = &self->record->commands;
    for (uint32_t set = 0; set < self->given.count; set++) {
        if (set >= commands->count || !commands->items[set]->argv.count)
            return berth_fail(err, "pod set \"%s\" has no command",
                              berth_job_wants(self->job)->pod_sets.items[set]->name);
        self->size = berth_add(self->size, self->given.items[set]->count);
    }
    if (self->size > MOST_PODS)
        return berth_fail(err, "it has %" PRId64 " pods, and exec-local runs at most %d in one job", self->size,
                          MOST_PODS);
    return 0;
}

GVariant *plan_attempt(const settings *config, const berth_state *state, const berth_job *job,
                       const berth_record *record, berth_arena *arena, berth_error *err) {
    planner self = {
        .state = state, .job = job, .record = record, .arena = arena, .given = berth_job_assignments(job, arena)};
    if (count_pods(&self, err) < 0) return NULL;
    if (!record->user || !record->uid.set) {
        berth_fail(err, "its submitter has no account to run it as");
        return NULL;
    }
    GVariantBuilder sets;
    g_variant_builder_init(&sets, G_VARIANT_TYPE("a" PLAN_POD_SET));
    for (uint32_t set = 0; set < self.given.count; set++) g_variant_builder_add_value(&sets, plan_pod_set(&self, set));

    const berth_job_spec *spec = berth_job_wants(job);
    attempt_id id = {berth_job_number(job), berth_job_attempt(job)};
    g_autofree char *receipt_path = run_file(config, id, "claim");
    g_autofree char *logs = log_directory(config, id.job);
    GVariantDict plan;
    g_variant_dict_init(&plan, NULL);
    g_variant_dict_insert(&plan, "claim", "^ay", receipt_path);
    g_variant_dict_insert(&plan, "logs", "^ay", logs);
    g_variant_dict_insert(&plan, "attempt", "x", id.number);
    g_variant_dict_insert(&plan, "time-limit", "x", spec->time_limit);
    g_variant_dict_insert(&plan, "grace", "x", spec->grace.set ? spec->grace.value : config->grace);
    g_variant_dict_insert(&plan, "uid", "u", (guint32)record->uid.value);
    g_variant_dict_insert(&plan, "user", "s", record->user);
    g_variant_dict_insert(&plan, "signal", "i", config->signal);
    g_variant_dict_insert(&plan, "open-files", "t", config->open_files);
    g_variant_dict_insert_value(&plan, "pod-sets", g_variant_builder_end(&sets));
    return g_variant_ref_sink(g_variant_dict_end(&plan));
}
