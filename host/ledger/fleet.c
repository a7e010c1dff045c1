/* The ledger's side of pools: what plugins report of their machines, checked, and what follows from it for jobs. */
#include "base/money.h"
#include "host/ledger/rules.h"

static const berth_flavor *flavor_after(const ledger *self, const berth_config *config, const char *name) {
    for (uint32_t i = 0; i < config->flavors.count; i++)
        if (g_str_equal(config->flavors.items[i]->name, name)) return config->flavors.items[i];
    return berth_find_flavor(self->state, name);
}

static int check_pool(const ledger *self, const berth_config *config, const berth_pool_spec *pool, berth_error *err) {
    const berth_flavor *flavor = flavor_after(self, config, pool->flavor);
    const char *executor = flavor && flavor->executor ? flavor->executor : self->settings->executor;
    if (strings_have(&self->settings->local_executors, executor))
        return berth_fail(
            err, "cannot be combined with exec-%s, which runs every job on this machine; choose another executor",
            executor);
    if (pool->max_nodes > POOL_MAX_NODES) return berth_fail_as(err, "limit", "has more than %d nodes", POOL_MAX_NODES);
    if (!pool->block && !pool->max_nodes) return berth_fail(err, "needs a maximum number of nodes");
    if (pool->max_nodes && pool->min_nodes > pool->max_nodes) return berth_fail(err, "has a minimum above its maximum");
    if (pool->script && (*pool->script != '/' || pool->instance_types.count || !pool->capacity.count))
        return berth_fail(err, "needs an absolute path for its script, and a capacity in place of types");
    if (pool->price < 0) return berth_fail(err, "has a negative price");
    return pool->price <= MONEY_DEAREST_PRICE ? 0
                                              : berth_fail(err, "needs a price of at most %.0f", MONEY_DEAREST_PRICE);
}

int pools_check(const ledger *self, const berth_config *config, const berth_pool_spec_list *pools, berth_error *err) {
    for (uint32_t i = 0; i < pools->count; i++) {
        const berth_pool_spec *pool = pools->items[i];
        if (check_pool(self, config, pool, err)) return source_blame_object(pool->source, "pool", pool->name, err);
    }
    return 0;
}

/* A copy, since an event replaces the state's. */
static berth_pool_status *status_of(const ledger *self, const char *pool) {
    const berth_pool_status *known = berth_find_pool_status(self->state, pool);
    return codec_copy(self->scratch, &codec_pool_status, known ? known : &(berth_pool_status){.pool = pool});
}

berth_strings pools_leaving_blocks(const ledger *self, const berth_config *config) {
    berth_strings names = {0};
    for (uint32_t i = 0; i < config->pools.count; i++) {
        const berth_pool_spec *pool = config->pools.items[i];
        const berth_bill *bill = records_get(self->state->fleet[FLEET_BILLS], pool->name);
        if (!pool->block && bill && bill->prepaid) BERTH_PUSH(self->scratch, names, pool->name);
    }
    return names;
}

void pools_forget_sizes(ledger *self, const berth_config *old) {
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < old->pools.count; i++)
        g_hash_table_insert(by_name, (char *)old->pools.items[i]->name, old->pools.items[i]);
    const berth_pool_spec_list pools = berth_all_pools(self->state, self->scratch);
    for (uint32_t i = 0; i < pools.count; i++) {
        const berth_pool_spec *pool = pools.items[i], *was = g_hash_table_lookup(by_name, pool->name);
        if (was && pools_have_same_types(&was->instance_types, &pool->instance_types)) continue;
        if (status_of(self, pool->name)->capacity.count)
            EMIT(self, pool_changed, .status = &(berth_pool_status){.pool = pool->name});
    }
}

/* By id. */
static berth_jobs jobs_on(const ledger *self, const berth_node *node) {
    berth_integers ids = {0};
    berth_jobs jobs = {0};
    for (uint32_t i = 0; i < node->jobs.count; i++) BERTH_PUSH(self->scratch, ids, node->jobs.items[i]->id);
    integers_sort(ids.items, ids.count);
    for (uint32_t i = 0; i < ids.count; i++) BERTH_PUSH(self->scratch, jobs, berth_find_job(self->state, ids.items[i]));
    return jobs;
}

void ledger_evict_from(ledger *self, const berth_node *node, const char *reason, const char *message) {
    const berth_jobs jobs = jobs_on(self, node);
    for (uint32_t i = 0; i < jobs.count; i++) ledger_evict(self, jobs.items[i], reason, NULL, message);
}

static void lose_machine(ledger *self, const berth_node *node, const char *cause) {
    const berth_jobs jobs = jobs_on(self, node);
    const char *message = berth_format(self->scratch, "evicted because node %s was lost: %s", node->name, cause);
    for (uint32_t i = 0; i < jobs.count; i++) {
        const berth_job *job = jobs.items[i];
        if (job->status != BERTH_JOB_STATE_STOPPING)
            EMIT(self, job_evicted, .job = job->id, .attempt = job->attempts, .reason = "NodeLost", .message = message,
                 .losses = detours_count_loss(self, job));
    }
}

/* A job that waits for a machine that the pool will not launch goes back to its place in line for another flavor. */
static void turn_away(ledger *self, const char *pool) {
    const berth_pool_status *status = berth_find_pool_status(self->state, pool);
    if (!status || !(status->paused_until || status->short_of || self->state->nodes.with_terms.count)) return;
    const berth_nodes *nodes = berth_pool_nodes(self->state, pool);
    const char *cause = status->paused_until ? status->pause_cause : status->short_cause;
    const char *message =
        cause ? berth_format(self->scratch, "evicted because pool %s could not launch its machines (%s)", pool, cause)
              : NULL;
    for (uint32_t i = 0; i < nodes->count; i++) {
        const berth_node *node = nodes->items[i];
        if (node->instance && node->instance->phase != BERTH_INSTANCE_PHASE_TERMINATING) continue;
        const berth_jobs jobs = jobs_on(self, node);
        for (uint32_t k = 0; k < jobs.count; k++)
            if (status->paused_until || pool_is_short_for(status, berth_job_wants(jobs.items[k])))
                ledger_evict(self, jobs.items[k], "PoolPaused", NULL, message);
        if (!node->instance && node->spec->state != BERTH_NODE_STATE_READY) machines_turn_back(self, node, pool);
    }
}

/* A repeated failure does not make the pause longer. */
static void pause_pool(ledger *self, const char *pool, berth_time span, const char *cause) {
    berth_pool_status *status = status_of(self, pool);
    if (!status->paused_until) status->paused_until = berth_add(self->now, span);
    status->pause_cause = cause;
    if (!codec_same(&codec_pool_status, status, berth_find_pool_status(self->state, pool)))
        EMIT(self, pool_changed, .status = status);
}

/* Linux needs some of a machine's memory, and an engine may keep more for its own daemons. Jobs are placed before the
 * machine exists, so that is an estimate. */
static berth_amounts usable_part(const ledger *self, const berth_pool_spec *pool, berth_amounts capacity) {
    enum { USABLE_PERCENT = 95, ONE_CPU_IN = 200 };
    const berth_flavor *flavor = berth_find_flavor(self->state, pool->flavor);
    const char *executor = flavor && flavor->executor ? flavor->executor : self->settings->executor;
    for (uint32_t i = 0; i < capacity.count; i++) {
        berth_named_amount *each = &capacity.items[i];
        if (berth_amount_of(&pool->capacity, each->name)) continue;
        if (g_str_equal(each->name, "memory") && executor_provides(self, executor, BERTH_PROVIDES_SPARE_MEMORY))
            each->value = (each->value >> 20) * USABLE_PERCENT / 100 << 20;
        if (g_str_equal(each->name, "cpu") && executor_provides(self, executor, BERTH_PROVIDES_SPARE_CPU))
            each->value = MAX(0, each->value - berth_resource_scale("cpu") / 2 - each->value / ONE_CPU_IN);
    }
    return capacity;
}

int ledger_report_pool(ledger *self, const berth_request_pool_report *report, berth_error *err) {
    const berth_pool_spec *pool = berth_find_pool(self->state, report->pool);
    if (!pool) return berth_fail_as(err, "not-found", "there is no pool \"%s\"", report->pool);
    berth_node_spec sample = {.name = report->pool, .capacity = report->capacity}, *each = &sample;
    if (nodes_check(&(berth_node_spec_list){&each, 1, 0}, err)) return -1;
    berth_pool_status *status = status_of(self, report->pool);
    bool is_current =
        !report->instance_types.count || pools_have_same_types(&report->instance_types, &pool->instance_types);
    if (report->capacity.count && is_current) status->capacity = usable_part(self, pool, report->capacity);
    status->problem = report->problem;
    if (!codec_same(&codec_pool_status, status, berth_find_pool_status(self->state, report->pool))) {
        const machine_census census = machines_before(self);
        EMIT(self, pool_changed, .status = status);
        machines_after(self, &census);
    }
    if (report->pause)
        pause_pool(self, report->pool, report->pause, report->pause_cause ? report->pause_cause : "no cause was given");
    turn_away(self, report->pool);
    return 0;
}

berth_time pools_resume(ledger *self) {
    berth_time next = BERTH_NEVER;
    for (GTreeNode *at = g_tree_node_first(self->state->fleet[FLEET_POOLS]); at; at = g_tree_node_next(at)) {
        const berth_pool_status *known = berth_find_pool_status(self->state, g_tree_node_key(at));
        if (known->paused_until > self->now) next = MIN(next, known->paused_until);
        if (known->short_until > self->now) next = MIN(next, known->short_until);
        bool resumes = known->paused_until && known->paused_until <= self->now;
        bool restocks = known->short_until && known->short_until <= self->now;
        if (!resumes && !restocks) continue;
        berth_pool_status *status = status_of(self, known->pool);
        if (resumes) {
            status->paused_until = 0;
            status->pause_cause = NULL;
        }
        if (restocks) {
            status->short_of = status->short_until = 0;
            status->short_cause = NULL;
        }
        EMIT(self, pool_changed, .status = status);
    }
    return next;
}

int ledger_plan_launch(ledger *self, berth_launch *launch, berth_error *err) {
    const berth_pool_spec *pool = berth_find_pool(self->state, launch->pool);
    if (!pool) return berth_fail_as(err, "not-found", "there is no pool \"%s\"", launch->pool);
    if (records_get(self->state->fleet[FLEET_LAUNCHES], launch->token))
        return berth_fail_as(err, "conflict", "the launch's token is in use");
    if (!berth_pool_may_launch(self->state, pool, err)) return berth_fail_as(err, "conflict", "%s", err->message);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < launch->nodes.count; i++) {
        berth_node *node = berth_find_node(self->state, launch->nodes.items[i]);
        if (!node || node->pool != pool || node->instance || node->spec->state || !g_hash_table_add(named, node))
            return berth_fail_as(err, "conflict", "node \"%s\" is not a node of pool \"%s\" that is off",
                                 launch->nodes.items[i], pool->name);
    }
    EMIT(self, launch_planned, .launch = launch);
    return 0;
}

static void change_instance(ledger *self, const berth_instance *known, const berth_instance *report) {
    berth_instance *next = codec_copy(self->scratch, &codec_instance, known);
    bool was_leaving = known->phase == BERTH_INSTANCE_PHASE_TERMINATING;
    next->phase = report->phase;
    next->id = report->id;
    if (report->type) next->type = report->type;
    if (report->address) next->address = report->address;
    if (report->reason) next->reason = report->reason;
    next->needs_drain |= report->needs_drain;
    next->drained |= report->drained && was_leaving;
    next->cordoned = report->cordoned && report->phase == BERTH_INSTANCE_PHASE_READY;
    if (report->phase == BERTH_INSTANCE_PHASE_READY && known->phase != report->phase) next->idle_since = self->now;
    EMIT(self, instance_changed, .instance = next);
    /* Jobs that were placed on a node while it was terminating wait for its next machine, which has no terms. */
    const berth_node *node = nodes_named(self->state, next->node);
    if (!was_leaving && (next->phase == BERTH_INSTANCE_PHASE_TERMINATING || next->phase == BERTH_INSTANCE_PHASE_OFF))
        lose_machine(self, node, next->reason ? next->reason : "its instance is gone");
    if (next->phase != BERTH_INSTANCE_PHASE_OFF) return;
    if (next->terms) machines_turn_back(self, node, next->terms->pool->name);
    if (node->pool && node->spec->state != BERTH_NODE_STATE_READY) machines_turn_back(self, node, node->pool->name);
}

static bool is_wanted(const ledger *self, const char *name) {
    const berth_node *node = berth_find_node(self->state, name);
    bool wanted = node && node->jobs.count;
    for (uint32_t i = 0; node && i < self->state->claimants.count; i++) {
        const grant *claimed = self->state->claimants.items[i]->claim->grant;
        for (uint32_t k = 0; k < claimed->place_count; k++) wanted |= claimed->places[k].node == node;
    }
    return wanted;
}

static bool adds_to(const berth_instance *known, const berth_instance *report) {
    return report->drained > known->drained ||
           (known->phase == BERTH_INSTANCE_PHASE_READY && report->cordoned != known->cordoned);
}

void ledger_report_instances(ledger *self, const berth_request_instance_report *request) {
    for (uint32_t i = 0; i < request->instances.count; i++) {
        const berth_instance *report = request->instances.items[i],
                             *known = records_get(self->state->fleet[FLEET_INSTANCES], report->node);
        if (!known || !known->id || g_strcmp0(known->id, report->id) ||
            (request->if_idle && is_wanted(self, report->node)))
            continue;
        if (report->phase == BERTH_INSTANCE_PHASE_OFF || report->phase > known->phase ||
            (report->phase == known->phase && adds_to(known, report)))
            change_instance(self, known, report);
    }
}

static int check_answer(const ledger *self, const berth_launch *launch, const berth_instance_list *instances,
                        berth_error *err) {
    g_autoptr(GHashTable) open = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; i < launch->nodes.count; i++) g_hash_table_add(open, (char *)launch->nodes.items[i]);
    for (uint32_t i = 0; i < instances->count; i++) {
        const berth_instance *each = instances->items[i];
        bool may_begin = each->phase == BERTH_INSTANCE_PHASE_BOOTING || each->phase == BERTH_INSTANCE_PHASE_TERMINATING;
        if (!each->id || !may_begin || !g_hash_table_remove(open, each->node) ||
            !records_get(self->state->fleet[FLEET_INSTANCES], each->node))
            return berth_fail(
                err, "node \"%s\" must be one of the launch's, named once, with an id, and booting or terminating",
                each->node);
    }
    return 0;
}

/* The fewest machines that any job needs for which one of these nodes was to be launched. 0 if one was for no job. */
static int64_t smallest_demand(const ledger *self, const berth_launch *launch) {
    int64_t least = INT64_MAX;
    for (uint32_t i = 0; i < launch->nodes.count; i++) {
        const berth_node *node = nodes_named(self->state, launch->nodes.items[i]);
        int64_t most = 0;
        for (uint32_t k = 0; node->pool_status && k < node->jobs.count; k++)
            most = MAX(most, pool_machines_for(node->pool_status, berth_job_wants(node->jobs.items[k])));
        least = MIN(least, most);
    }
    return launch->nodes.count ? least : 0;
}

/* That a provider lacks the machines for a gang says nothing about fewer. */
static void limit_pool(ledger *self, const char *pool, int64_t machines, berth_time span, const char *cause) {
    berth_pool_status *status = status_of(self, pool);
    if (!status->short_of) status->short_until = berth_add(self->now, span);
    status->short_of = status->short_of ? MIN(status->short_of, machines) : machines;
    status->short_cause = cause;
    EMIT(self, pool_changed, .status = status);
}

int ledger_end_launch(ledger *self, const berth_request_launch_end *answer, berth_error *err) {
    const berth_launch *launch = records_get(self->state->fleet[FLEET_LAUNCHES], answer->token);
    if (!launch) return 0;
    if (check_answer(self, launch, &answer->instances, err)) return -1;
    const char *pool = berth_format(self->scratch, "%s", launch->pool);
    const int64_t gang = answer->sold_out ? smallest_demand(self, launch) : 0;
    for (uint32_t i = 0; i < answer->instances.count; i++)
        change_instance(self, records_get(self->state->fleet[FLEET_INSTANCES], answer->instances.items[i]->node),
                        answer->instances.items[i]);
    /* A node that gets no machine loses its terms, which its jobs were placed by. */
    for (uint32_t i = 0; i < launch->nodes.count; i++) {
        const berth_node *node = nodes_named(self->state, launch->nodes.items[i]);
        if (node_terms(node) && !node->instance->id) machines_turn_back(self, node, pool);
    }
    EMIT(self, launch_ended, .token = answer->token, .pool = pool, .launched = answer->instances.count,
         .code = answer->code, .message = answer->message);
    const char *cause = berth_format(self->scratch, "%s%s%s", answer->code ? answer->code : "the launch failed",
                                     answer->message ? ": " : "", answer->message ? answer->message : "");
    if (answer->pause)
        gang > 1 ? limit_pool(self, pool, gang, answer->pause, cause) : pause_pool(self, pool, answer->pause, cause);
    turn_away(self, pool);
    return 0;
}
