/* Which executor runs what. A job has one for life: the one that it names, or else the host's default. */
#include "base/strings.h"
#include "host/ledger/rules.h"

bool executor_provides(const ledger *self, const char *name, uint32_t flag) {
    const berth_amounts *all = &self->settings->provided;
    for (uint32_t i = 0; i < all->count; i++)
        if (all->items[i].value & flag && !g_strcmp0(all->items[i].name, name)) return true;
    return false;
}

void ledger_note_executor(ledger *self, const char *name, const berth_request_plugin_join *plugin) {
    const executor_needs needs = {plugin->needs_command, plugin->needs_image, plugin->needs_pods_apart,
                                  executor_provides(self, name, BERTH_PROVIDES_ONE_STREAM)};
    if (name) g_hash_table_insert(self->executors, g_strdup(name), g_memdup2(&needs, sizeof needs));
}

executor_needs executor_needs_of(const ledger *self, const char *name) {
    const executor_needs *known = name ? g_hash_table_lookup(self->executors, name) : NULL;
    return known ? *known : (executor_needs){0};
}

static int check_commands(executor_needs needs, const berth_submission *job, bool ignore_image, berth_error *err) {
    for (uint32_t i = 0; i < job->spec->pod_sets.count; i++) {
        const berth_command *command = job->commands.count ? job->commands.items[i] : NULL;
        if (needs.image && (!command || !command->image))
            return berth_fail(err, "the executor runs containers, but the job names no image; pass --image");
        if (needs.one_stream && command && command->errors && g_strcmp0(command->errors, command->output) != 0)
            return berth_fail(err, "--error: the executor gets a pod's output and errors as one; use --output alone");
        if (needs.command && command && command->image && !ignore_image)
            return berth_fail(err,
                              "it names the container image \"%s\", but the executor runs plain processes; "
                              "%s to run its command all the same",
                              command->image, job->source ? "pass --ignore-image" : "leave out --image");
        if (needs.command && (!command || !command->argv.count || !*command->argv.items[0]))
            return berth_fail(err, "the job has no command to run; %s",
                              job->source ? "give its container one" : "give one, as in `berth submit -- make test`");
    }
    return 0;
}

/* That of the queue's first flavor that can run the job or, if none can, of its first. */
static const char *executor_for(const ledger *self, const berth_submission *job, bool ignore_image) {
    bool stopped = false;
    const berth_queue *queue = spec_queue(self->state, job->spec, &stopped);
    const char *first = NULL;
    for (uint32_t i = 0; queue && i < queue->spec->groups.count; i++)
        for (uint32_t k = 0; k < queue->spec->groups.items[i]->flavors.count; k++) {
            const berth_flavor *flavor =
                berth_find_flavor(self->state, queue->spec->groups.items[i]->flavors.items[k]->flavor);
            const char *name = flavor ? flavor_executor(self->state, flavor) : NULL;
            berth_error unfit;
            if (name && !check_commands(executor_needs_of(self, name), job, ignore_image, &unfit)) return name;
            if (!first) first = name;
        }
    return first;
}

static bool is_known(const ledger *self, const char *name) {
    return !self->settings->executor || settings_have_executor(self->settings, name) ||
           g_hash_table_contains(self->executors, name);
}

const char *ledger_unreached_nodes(const ledger *self) {
    const berth_nodes *nodes = berth_all_nodes(self->state);
    const berth_node *first = NULL;
    uint32_t count = 0;
    for (uint32_t i = 0; i < nodes->count; i++)
        if (nodes->items[i]->out_of_reach && !count++) first = nodes->items[i];
    if (!first) return NULL;
    return berth_format(self->scratch,
                        "exec-%s runs jobs only on this machine (%s), and so none on node \"%s\"%s; other nodes need "
                        "Slurm or Kubernetes, and a trial with described nodes uses `berth serve --executor simulated`",
                        flavor_executor(self->state, berth_find_flavor(self->state, first->flavors.items[0])),
                        self->state->machine, first->name,
                        count > 1 ? berth_format(self->scratch, " or %u more", count - 1) : "");
}

/* Whether the pod set would fit the nodes of the group's flavors if they were empty, with or without those that are out
 * of reach. */
static bool group_could_hold(const ledger *self, const berth_resource_group *group, const berth_job_spec *spec,
                             const berth_pod_set *pods, bool anywhere) {
    for (uint32_t k = 0; k < group->flavors.count; k++) {
        berth_assignment given = {0};
        for (uint32_t i = 0; i < group->resources.count; i++)
            if (berth_amount_of(&pods->requests, group->resources.items[i]))
                BERTH_PUSH(self->scratch, given.flavors,
                           (berth_label){group->resources.items[i], group->flavors.items[k]->flavor});
        const berth_pod pod = berth_pod_of(self->state, spec, pods, &given, self->scratch);
        if (!pod.backed.count) return true;
        const berth_nodes *nodes = berth_flavor_nodes(self->state, pod.backed.items[0]);
        int64_t missing = pods->min_count ? pods->min_count : pods->count;
        for (uint32_t i = 0; i < nodes->count && missing > 0; i++)
            if ((anywhere || !nodes->items[i]->out_of_reach) && node_selected(nodes->items[i], pods))
                missing -= berth_node_room(nodes->items[i], &pod, true);
        if (missing <= 0) return true;
    }
    return false;
}

/* Refuses a job that only other machines could hold. */
static int check_reach(const ledger *self, const berth_job_spec *spec, berth_error *err) {
    bool stopped = false;
    const berth_queue *queue = spec_queue(self->state, spec, &stopped);
    for (uint32_t i = 0; queue && i < queue->spec->groups.count; i++)
        for (uint32_t k = 0; k < spec->pod_sets.count; k++)
            if (!group_could_hold(self, queue->spec->groups.items[i], spec, spec->pod_sets.items[k], false) &&
                group_could_hold(self, queue->spec->groups.items[i], spec, spec->pod_sets.items[k], true))
                return berth_fail(err, "the job needs another machine: %s", ledger_unreached_nodes(self));
    return 0;
}

int executor_choose(const ledger *self, berth_submission *job, bool ignore_image, berth_error *err) {
    berth_job_spec *spec = job->spec;
    if (job->commands.count && job->commands.count != spec->pod_sets.count)
        return berth_fail(err, "it has %u commands for %u pod sets", job->commands.count, spec->pod_sets.count);
    if (spec->executor && !is_known(self, spec->executor))
        return berth_fail_as(err, "not-found", "this host has no executor \"%s\" (see `berth plugins`)",
                             spec->executor);
    if (!spec->executor && self->settings->executor) {
        const char *chosen = executor_for(self, job, ignore_image);
        if (!executors_agree(chosen, self->settings->executor)) spec->executor = chosen;
    }
    const char *executor = spec->executor ? spec->executor : self->settings->executor;
    if (!job->held && strings_have(&self->state->local_executors, executor) && check_reach(self, spec, err)) return -1;
    const executor_needs needs = executor_needs_of(self, executor);
    spec->apart |= needs.pods_apart;
    return check_commands(needs, job, ignore_image, err);
}

int executors_check(const ledger *self, const berth_flavor_list *flavors, berth_error *err) {
    for (uint32_t i = 0; i < flavors->count; i++) {
        const berth_flavor *flavor = flavors->items[i];
        if (!flavor->executor || is_known(self, flavor->executor)) continue;
        berth_fail_as(
            err, "not-found",
            "names executor \"%s\", which does not run; load exec-%s first, or give the flavor to `berth serve`",
            flavor->executor, flavor->executor);
        return source_blame_object(flavor->source, "flavor", flavor->name, err);
    }
    return 0;
}
