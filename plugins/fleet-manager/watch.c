/* Lists Berth's instances and reports what has become of them. Instances are matched by id alone. One that a listing
 * leaves out is asked for by id, and is given up only after a grace period of such silence. */
#include "manager.h"

/* While a machine comes or goes, a job may be waiting for it. */
#define HURRY_DIVISOR 5

static const char *reason_of(const berth_ec2_instance *seen, berth_arena *arena) {
    const char *code = seen->reason_code;
    if (code && g_str_has_prefix(code, "Server.SpotInstance"))
        return berth_format(arena, "spot instance %s was interrupted (%s)", seen->id, code);
    return berth_format(arena, "instance %s is %s (%s)", seen->id, seen->state, code ? code : "EC2 gives no reason");
}

/* Only its template can tell a fleet the reservation, and an override can undo what RunInstances is told. Returns why
 * the machine must go if it is billed by the hour beside its pool's block, or NULL. */
static const char *check_block(manager *self, const berth_instance *known, const berth_ec2_instance *seen) {
    const berth_node *node = berth_find_node(self->state, known->node);
    const berth_pool_spec *pool = node ? berth_node_pool(node) : NULL;
    if (!pool || !pool->block || !g_strcmp0(seen->reservation, pool->block)) return NULL;
    const char *reason = berth_format(
        berth_scratch(self->plugin),
        "instance %s was launched outside block %s; launch template %s-%s-%s and any override must name that block",
        seen->id, pool->block, pool->cluster, pool->queue, pool->resource);
    if (berth_find_pool(self->state, pool->name)) pool_pause(self, pool->name, self->settings.capacity_pause, reason);
    return reason;
}

static void judge_seen(manager *self, const berth_instance *known, const berth_ec2_instance *seen,
                       berth_instance_list *reports) {
    machine_memo *memo = machine_memo_of(self, known->id);
    bool is_leaving = known->phase == BERTH_INSTANCE_PHASE_TERMINATING, is_gone = !g_strcmp0(seen->state, "terminated");
    bool is_ending = !g_strcmp0(seen->state, "shutting-down");
    memo->missing_since = 0;
    if (seen->zone) memo->zone = g_intern_string(seen->zone);
    if (is_ending) memo->terminate_at = berth_add(berth_now(self->plugin), self->settings.missing_grace);
    if (is_leaving) {
        if (is_gone) report_add(self, reports, known, BERTH_INSTANCE_PHASE_OFF, NULL);
    } else if (is_gone || is_ending || !g_strcmp0(seen->state, "stopping") || !g_strcmp0(seen->state, "stopped")) {
        report_add(self, reports, known, is_gone ? BERTH_INSTANCE_PHASE_OFF : BERTH_INSTANCE_PHASE_TERMINATING,
                   reason_of(seen, berth_scratch(self->plugin)));
        if (known->phase != BERTH_INSTANCE_PHASE_READY) boot_failed(self, known);
    } else if (known->phase == BERTH_INSTANCE_PHASE_BOOTING && !g_strcmp0(seen->state, "running") && seen->address) {
        const char *fault = check_block(self, known, seen);
        berth_instance *report = report_add(
            self, reports, known, fault ? BERTH_INSTANCE_PHASE_TERMINATING : BERTH_INSTANCE_PHASE_RUNNING, fault);
        report->type = seen->type;
        report->address = seen->address;
    }
}

static void judge_missing(manager *self, const berth_instance *known, berth_instance_list *reports) {
    machine_memo *memo = machine_memo_of(self, known->id);
    berth_time now = berth_now(self->plugin);
    if (!memo->missing_since) memo->missing_since = now;
    if (now < berth_add(memo->missing_since, self->settings.missing_grace)) return;
    if (known->phase != BERTH_INSTANCE_PHASE_TERMINATING)
        report_add(self, reports, known, BERTH_INSTANCE_PHASE_TERMINATING,
                   berth_format(berth_scratch(self->plugin), "EC2 no longer lists instance %s", known->id));
    else if (memo->told_to_end)
        report_add(self, reports, known, BERTH_INSTANCE_PHASE_OFF, NULL);
}

/* With `asked`, only those ids are judged, and their absence counts. Returns the ids that the listing left out. */
static berth_strings judge(manager *self, const berth_ec2_result *listing, GHashTable *asked) {
    berth_arena *arena = berth_scratch(self->plugin);
    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < listing->instances.count; i++)
        g_hash_table_insert(by_id, (char *)listing->instances.items[i].id, &listing->instances.items[i]);
    berth_instance_list instances = held_instances(self), reports = {0};
    berth_strings absent = {0};
    for (uint32_t i = 0; i < instances.count; i++) {
        const berth_instance *known = instances.items[i];
        if (!known->id || (asked && !g_hash_table_contains(asked, known->id))) continue;
        const berth_ec2_instance *seen = g_hash_table_lookup(by_id, known->id);
        if (seen)
            judge_seen(self, known, seen, &reports);
        else if (asked)
            judge_missing(self, known, &reports);
        else
            BERTH_PUSH(arena, absent, known->id);
    }
    reports_send(self, &reports, false);
    return absent;
}

static void end_call(manager *self) {
    self->polling--;
    self->polled = berth_now(self->plugin);
    manager_wake(self, self->polled);
}

static void finish(manager *self, const berth_ec2_result *result) {
    problem_note(self, &self->problem, "list instances", result);
    end_call(self);
}

static void on_zone(void *context, const berth_ec2_result *result) {
    g_autoptr(id_errand) call = context;
    if (call->self->stopping) return;
    if (result->verdict == BERTH_EC2_OK) judge(call->self, result, call->ids);
    end_call(call->self);
}

/* While one zone is out, EC2 answers only a listing that names instances of other zones. */
static void list_each_zone(manager *self) {
    berth_arena *arena = berth_scratch(self->plugin);
    const berth_instance_list instances = held_instances(self);
    berth_strings ids = {0};
    for (uint32_t i = 0; i < instances.count; i++)
        if (instances.items[i]->id) BERTH_PUSH(arena, ids, instances.items[i]->id);
    const id_groups zones = machines_by_zone(self, &ids, true);
    for (uint32_t i = 0; i < zones.count; i++, self->polling++)
        berth_ec2_describe_ids(self->cloud, &zones.items[i], on_zone, id_errand_new(self, &zones.items[i]));
}

static void on_ids(void *context, const berth_ec2_result *result) {
    g_autoptr(id_errand) call = context;
    if (call->self->stopping) return;
    if (result->verdict == BERTH_EC2_OK) judge(call->self, result, call->ids);
    finish(call->self, result);
}

static void on_tagged(void *context, const berth_ec2_result *result) {
    manager *self = context;
    if (self->stopping) return;
    berth_strings absent = {0};
    if (result->verdict == BERTH_EC2_OK) {
        absent = judge(self, result, NULL);
        spot_requests_cancel(self, result);
        orphans_collect(self, result);
    } else if (result->verdict == BERTH_EC2_NO_ANSWER) {
        list_each_zone(self);
    }
    if (absent.count)
        berth_ec2_list_ids(self->cloud, &absent, on_ids, id_errand_new(self, &absent));
    else
        finish(self, result);
}

void watch_poll(manager *self) {
    if (self->polling) return;
    berth_instance_list instances = held_instances(self);
    bool hurry = false;
    for (uint32_t i = 0; i < instances.count; i++)
        hurry |= instances.items[i]->phase == BERTH_INSTANCE_PHASE_BOOTING ||
                 instances.items[i]->phase == BERTH_INSTANCE_PHASE_TERMINATING;
    berth_time interval = MAX(1, self->settings.poll_interval / (hurry && !self->problem ? HURRY_DIVISOR : 1));
    if (self->polled && !manager_is_due(self, berth_add(self->polled, interval))) return;
    self->polling = 1;
    berth_ec2_list_tagged(self->cloud, &(berth_labels){&(berth_label){TAG_OWNER, self->owner}, 1, 0}, on_tagged, self);
}
