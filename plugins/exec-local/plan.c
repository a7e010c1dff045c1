/* Turns a job and its record into the shim's plan. */
#include "plan.h"

#include "gpus.h"
#include "protocol.h"
#include "variables.h"

#include <berth/fleet.h>
#include <berth/nodes.h>
#include <inttypes.h>
#include <signal.h>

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

static variable_source source_of(const planner *self) {
    return (variable_source){.job = self->job, .record = self->record, .size = self->size, .arena = self->arena};
}

static GVariant *plan_pod(const planner *self, uint32_t set, int64_t index, int64_t rank) {
    const variable_source source = source_of(self);
    berth_strings own = variables_of_rank(&source, set, rank);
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

static GVariant *plan_pod_set(planner *self, uint32_t set) {
    const berth_command *command = self->record->commands.items[set];
    const variable_source source = source_of(self);
    const berth_strings environment = variables_of_set(&source, set);
    GVariantBuilder pods;
    g_variant_builder_init(&pods, G_VARIANT_TYPE("a" PLAN_POD));
    for (int64_t i = 0; i < self->given.items[set]->count; i++)
        g_variant_builder_add_value(&pods, plan_pod(self, set, i, self->next_rank++));
    return g_variant_new("(@aay@aay^ayxxxa" PLAN_POD ")", byte_strings(&command->argv), byte_strings(&environment),
                         working_directory(self, command), command->completions, requested(self, set, "memory"),
                         requested(self, set, "cpu"), &pods);
}

static const char *file_name(const planner *self, const char *pattern, int64_t rank) {
    return pattern ? berth_job_file_name(self->job, pattern, rank, self->arena) : "";
}

static GVariant *plan_extras(const planner *self) {
    GVariantBuilder all;
    g_variant_builder_init(&all, G_VARIANT_TYPE("a" PLAN_EXTRAS));
    int64_t rank = 0;
    for (uint32_t set = 0; set < self->given.count; set++) {
        const berth_command *command = self->record->commands.items[set];
        const berth_warning_signal warning = command->warning ? *command->warning : (berth_warning_signal){0};
        for (int64_t i = 0; i < self->given.items[set]->count; i++, rank++)
            g_variant_builder_add(&all, "(^ay^ayix)", file_name(self, command->output, rank),
                                  file_name(self, command->errors, rank), (int)warning.number, warning.before);
    }
    return g_variant_builder_end(&all);
}

static void add_scripts(const planner *self, GVariantDict *plan) {
    berth_strings texts = {0};
    bool any = false;
    for (uint32_t set = 0; set < self->given.count; set++) {
        const char *text = self->record->commands.items[set]->script;
        any = any || text;
        /* An empty script is still one, and must not fall back on the file. */
        BERTH_PUSH(self->arena, texts, !text ? "" : *text ? text : "\n");
    }
    if (any) g_variant_dict_insert_value(plan, "scripts", byte_strings(&texts));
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
        const berth_warning_signal *warning = commands->items[set]->warning;
        if (warning && warning->number >= NSIG)
            return berth_fail(err, "its warning is signal %" PRId64 ", which does not exist", warning->number);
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
    g_autofree char *socket = entry_socket(config, id);
    GVariantDict plan;
    g_variant_dict_init(&plan, NULL);
    g_variant_dict_insert(&plan, "claim", "^ay", receipt_path);
    g_variant_dict_insert(&plan, "logs", "^ay", logs);
    g_variant_dict_insert(&plan, "socket", "^ay", socket);
    g_variant_dict_insert(&plan, "attempt", "x", id.number);
    g_autofree char *until = run_file(config, id, "until");
    if (berth_job_funded_until(job, 1)) g_variant_dict_insert(&plan, "until", "^ay", until);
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
    g_variant_dict_insert_value(&plan, "extras", plan_extras(&self));
    add_scripts(&self, &plan);
    return g_variant_ref_sink(g_variant_dict_end(&plan));
}
