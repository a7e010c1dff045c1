/* Lists Berth's instances and reports what has become of them. Instances are matched by id alone. One that a listing
 * leaves out is asked for by id, if its provider can, and is given up only after a grace period of such silence. */
#include "manager.h"

/* While a machine comes or goes, a job may be waiting for it. */
#define HURRY_DIVISOR 5

/* Returns why the machine must go if it is not what its pool asked for, or NULL. */
static const char *check_fit(manager *self, const berth_instance *known, const berth_provided_machine *seen) {
    const berth_node *node = berth_find_node(self->state, known->node);
    const berth_pool_spec *pool = node ? berth_node_pool(node) : NULL;
    const berth_provider *provider = source_of(self, known)->provider;
    const char *reason = pool && provider->misfit ? provider->misfit(pool, seen, berth_scratch(self->plugin)) : NULL;
    if (reason && berth_find_pool(self->state, pool->name))
        pool_pause(self, pool->name, self->settings.capacity_pause, reason);
    return reason;
}

static void judge_seen(manager *self, const berth_instance *known, const berth_provided_machine *seen,
                       berth_instance_list *reports) {
    machine_memo *memo = machine_memo_of(self, known);
    bool is_leaving = known->phase == BERTH_INSTANCE_PHASE_TERMINATING, is_gone = seen->state == BERTH_PROVIDED_GONE;
    memo->missing_since = 0;
    if (seen->zone) memo->zone = g_intern_string(seen->zone);
    if (seen->state == BERTH_PROVIDED_ENDING)
        memo->terminate_at = berth_add(berth_now(self->plugin), self->settings.missing_grace);
    if (is_leaving) {
        if (is_gone) report_add(self, reports, known, BERTH_INSTANCE_PHASE_OFF, NULL);
    } else if (seen->state >= BERTH_PROVIDED_STOPPED) {
        report_add(self, reports, known, is_gone ? BERTH_INSTANCE_PHASE_OFF : BERTH_INSTANCE_PHASE_TERMINATING,
                   seen->reason ? berth_format(berth_scratch(self->plugin), "%s", seen->reason) : NULL);
        if (known->phase != BERTH_INSTANCE_PHASE_READY) boot_failed(self, known);
    } else if (known->phase == BERTH_INSTANCE_PHASE_BOOTING && seen->state == BERTH_PROVIDED_RUNNING && seen->address) {
        const char *fault = check_fit(self, known, seen);
        berth_instance *report = report_add(
            self, reports, known, fault ? BERTH_INSTANCE_PHASE_TERMINATING : BERTH_INSTANCE_PHASE_RUNNING, fault);
        report->type = seen->type;
        report->address = seen->address;
    }
}

/* Where listings are whole, a machine that was told to end and is not listed has ended. */
static void judge_missing(source *from, const berth_instance *known, berth_instance_list *reports) {
    manager *self = from->self;
    machine_memo *memo = machine_memo_of(self, known);
    berth_time now = berth_now(self->plugin);
    if (!memo->missing_since) memo->missing_since = now;
    const bool has_ended = memo->told_to_end && !from->provider->find;
    if (!has_ended && now < berth_add(memo->missing_since, self->settings.missing_grace)) return;
    if (known->phase != BERTH_INSTANCE_PHASE_TERMINATING)
        report_add(self, reports, known, BERTH_INSTANCE_PHASE_TERMINATING,
                   berth_format(berth_scratch(self->plugin), "%s no longer lists instance %s", from->provider->name,
                                known->id));
    else if (memo->told_to_end)
        report_add(self, reports, known, BERTH_INSTANCE_PHASE_OFF, NULL);
}

/* With `asked`, only those ids are judged, and their absence counts. Returns the ids that are to be asked for. */
static berth_strings judge(source *from, const berth_provider_result *listing, GHashTable *asked) {
    manager *self = from->self;
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < listing->machines.count; i++)
        g_hash_table_insert(by_id, (char *)listing->machines.items[i].id, &listing->machines.items[i]);
    berth_instance_list instances = source_machines(from), reports = {0};
    berth_strings absent = {0};
    for (uint32_t i = 0; i < instances.count; i++) {
        const berth_instance *known = instances.items[i];
        if (asked && !g_hash_table_contains(asked, known->id)) continue;
        const berth_provided_machine *seen = g_hash_table_lookup(by_id, known->id);
        if (seen)
            judge_seen(self, known, seen, &reports);
        else if (asked || !from->provider->find)
            judge_missing(from, known, &reports);
        else
            BERTH_PUSH(berth_scratch(self->plugin), absent, known->id);
    }
    reports_send(self, &reports, false);
    return absent;
}

static void end_call(source *from) {
    from->polling--;
    from->polled = berth_now(from->self->plugin);
    from->self->has_polled = true;
    manager_wake(from->self, from->polled);
}

static void finish(source *from, const berth_provider_result *result) {
    problem_note(from->self, &from->problem, "list instances", result);
    end_call(from);
}

static void on_zone(void *context, const berth_provider_result *result) {
    g_autoptr(id_errand) call = context;
    if (call->from->self->stopping) return;
    if (result->verdict == BERTH_PROVIDER_OK) judge(call->from, result, call->ids);
    end_call(call->from);
}

/* While one zone is out, a provider may answer only a listing that names machines of other zones. */
static void list_each_zone(source *from) {
    const berth_instance_list instances = source_machines(from);
    const id_groups zones = machines_by_zone(from->self, &instances, true);
    for (uint32_t i = 0; i < zones.count; i++, from->polling++)
        from->provider->find_in_zone(from->provider, &zones.items[i], on_zone, id_errand_new(from, &zones.items[i]));
}

static void on_ids(void *context, const berth_provider_result *result) {
    g_autoptr(id_errand) call = context;
    if (call->from->self->stopping) return;
    if (result->verdict == BERTH_PROVIDER_OK) judge(call->from, result, call->ids);
    finish(call->from, result);
}

static void on_tagged(void *context, const berth_provider_result *result) {
    source *from = context;
    if (from->self->stopping) return;
    berth_strings absent = {0};
    if (result->verdict == BERTH_PROVIDER_OK) {
        absent = judge(from, result, NULL);
        orphans_collect(from, result);
    } else if (result->verdict == BERTH_PROVIDER_NO_ANSWER && from->provider->find_in_zone) {
        list_each_zone(from);
    }
    if (absent.count)
        from->provider->find(from->provider, &absent, on_ids, id_errand_new(from, &absent));
    else
        finish(from, result);
}

void watch_poll(source *from) {
    manager *self = from->self;
    if (from->polling) return;
    berth_instance_list instances = source_machines(from);
    bool hurry = false;
    for (uint32_t i = 0; i < instances.count; i++)
        hurry |= instances.items[i]->phase == BERTH_INSTANCE_PHASE_BOOTING ||
                 instances.items[i]->phase == BERTH_INSTANCE_PHASE_TERMINATING;
    berth_time interval = MAX(1, self->settings.poll_interval / (hurry && !from->problem ? HURRY_DIVISOR : 1));
    if (from->polled && !manager_is_due(self, berth_add(from->polled, interval))) return;
    from->polling = 1;
    from->provider->list(from->provider, &(berth_labels){&(berth_label){BERTH_TAG_OWNER, self->owner}, 1, 0}, on_tagged,
                         from);
}
