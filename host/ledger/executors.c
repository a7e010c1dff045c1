/* Which executor runs what. A job has one for life: the one that it names, or else the host's default. */
#include "host/ledger/rules.h"

void ledger_note_executor(ledger *self, const char *name, const berth_request_plugin_join *plugin) {
    const executor_needs needs = {plugin->needs_command, plugin->needs_image, plugin->needs_pods_apart};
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
    const executor_needs needs = executor_needs_of(self, spec->executor ? spec->executor : self->settings->executor);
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
