/* Turns a job and its record into the shim's plan. Of variables with one name, Berth's beat the command's, which beat
 * the submitter's. */
#include "plan.h"

#include "gpus.h"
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
    gang_gpus gpus;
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

static GVariant *plan_pod(const planner *self, uint32_t set, int64_t index, int64_t rank) {
    berth_strings own = {0};
    BERTH_PUSH(self->arena, own, berth_format(self->arena, "BERTH_RANK=%" PRId64, rank));
    const berth_place_list *places = &self->given.items[set]->places;
    if (index < places->count)
        BERTH_PUSH(self->arena, own, berth_format(self->arena, "BERTH_NODE=%s", places->items[index]->node));
    const pod_gpus *gpus = &self->gpus.items[rank];
    gpus_add_variables(gpus, self->arena, &own);
    GVariantBuilder minors;
    g_variant_builder_init(&minors, G_VARIANT_TYPE("au"));
    for (uint32_t i = 0; !gpus->amd && i < gpus->devices.count; i++)
        g_variant_builder_add(&minors, "u", gpus->devices.items[i].minor);
    return g_variant_new("(@aayaub)", byte_strings(&own), &minors, (gboolean)gpus->amd);
}

static GVariant *plan_limits(const settings *config, const berth_record *record) {
    GVariantBuilder limits;
    g_variant_builder_init(&limits, G_VARIANT_TYPE("a(it)"));
    for (const berth_named_amount *own = config->limits.items; own < config->limits.items + config->limits.count;
         own++) {
        const berth_amount *given = berth_amount_of(&record->limits, own->name), soft = given ? *given : own->value;
        g_variant_builder_add(&limits, "(it)", berth_limit_resource(own->name),
                              soft == BERTH_UNLIMITED ? G_MAXUINT64 : (guint64)soft);
    }
    return g_variant_builder_end(&limits);
}

static berth_amount requested(const planner *self, uint32_t set, const char *resource) {
    const berth_amount *amount = berth_amount_of(&berth_job_wants(self->job)->pod_sets.items[set]->requests, resource);
    return amount ? *amount : 0;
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
    g_variant_builder_init(&pods, G_VARIANT_TYPE("a" PLAN_POD));
    for (int64_t i = 0; i < self->given.items[set]->count; i++)
        g_variant_builder_add_value(&pods, plan_pod(self, set, i, self->next_rank++));
    return g_variant_new("(@aay@aay^ayxxxa" PLAN_POD ")", byte_strings(&command->argv), environment(self, set),
                         working_directory(self, command), command->completions, requested(self, set, "memory"),
                         requested(self, set, "cpu"), &pods);
}

/* The ledger places none elsewhere, but the job may have been admitted under another executor. */
static int check_places(const planner *self, berth_error *err) {
    for (uint32_t set = 0; set < self->given.count; set++)
        for (uint32_t i = 0; i < self->given.items[set]->places.count; i++) {
            const char *name = self->given.items[set]->places.items[i]->node;
            const berth_node *node = berth_find_node(self->state, name);
            if (!node || !berth_node_is_local(node))
                return berth_fail(err, "node \"%s\" is not this machine, and other nodes need Slurm or Kubernetes",
                                  name);
        }
    return 0;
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
    if (count_pods(&self, err) < 0 || check_places(&self, err) < 0) return NULL;
    if (!record->user || !record->uid.set) {
        berth_fail(err, "its submitter has no account to run it as");
        return NULL;
    }
    if (gpus_take(config, state, job, arena, &self.gpus, err) < 0) return NULL;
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
    if (record->umask.set) g_variant_dict_insert(&plan, "umask", "x", record->umask.value & 0777);
    g_variant_dict_insert_value(&plan, "limits", plan_limits(config, record));
    g_variant_dict_insert(&plan, "log-limit", "x", config->log_limit);
    if (config->cgroup) g_variant_dict_insert(&plan, "cgroup", "^ay", config->cgroup);
    g_variant_dict_insert(&plan, "confines-devices", "b", (gboolean)config->confines_devices);
    g_variant_dict_insert_value(&plan, "pod-sets", g_variant_builder_end(&sets));
    return g_variant_ref_sink(g_variant_dict_end(&plan));
}
