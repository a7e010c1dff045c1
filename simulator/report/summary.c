/* Works out a run's figures, as JSON. The table and the page show these and compute none of their own.
 * A figure that is not defined, such as a mean of nothing, is null. */
#include "base/money.h"
#include "simulator/report/tally.h"

#include <math.h>

static json_t *number(double value) { return isfinite(value) ? json_real(value) : json_null(); }
static json_t *ratio(double part, double whole) {
    return whole > 0 && isfinite(whole) ? number(part / whole) : json_null();
}

static json_t *each_entry(GTree *entries, json_t *(*describe)(const void *)) {
    json_t *all = json_object();
    for (GTreeNode *at = g_tree_node_first(entries); at; at = g_tree_node_next(at))
        json_object_set_new(all, g_tree_node_key(at), describe(g_tree_node_value(at)));
    return all;
}

static json_t *count_jobs(const tally *self) {
    json_int_t succeeded = 0, timed_out = 0, ended = 0, never_started = 0;
    for (guint i = 0; i < self->jobs->len; i++) {
        const job_record *job = tally_job(self, i);
        succeeded += job->state == BERTH_JOB_STATE_SUCCEEDED;
        timed_out += job->timed_out;
        ended += job->end != NOT_YET;
        never_started += job->first_start == NOT_YET;
    }
    const json_int_t all = self->jobs->len;
    return json_pack("{sI sI sI sI sI sI}", "submitted", all, "succeeded", succeeded, "timed_out", timed_out, "failed",
                     ended - succeeded - timed_out, "never_ended", all - ended, "never_started", never_started);
}

static json_t *last_end(const tally *self) {
    berth_time last = NOT_YET;
    for (guint i = 0; i < self->jobs->len; i++) last = MAX(last, tally_job(self, i)->end);
    return last == NOT_YET ? json_null() : number(in_seconds((double)last));
}

static json_t *describe_resource(const void *entry) {
    const resource_use *use = entry;
    const char *basis = use->of_nodes ? (use->of_quota ? "nodes+quota" : "nodes") : use->of_quota ? "quota" : NULL;
    return json_pack("{ss? so so so}", "of", basis, "used_hours", number(use->used), "capacity_hours",
                     number(use->capacity), "fraction", ratio(use->used, use->capacity));
}

static json_t *describe_queue(const void *entry) {
    const party *queue = entry;
    return json_pack("{sf sf so}", "gpu_hours", queue->gpu_hours, "cpu_hours", queue->cpu_hours, "service",
                     ratio(queue->ran, queue->ran + queue->waited));
}

static json_t *jain_index(GTree *parties) {
    double sum = 0, squares = 0, count = 0;
    for (GTreeNode *at = g_tree_node_first(parties); at; at = g_tree_node_next(at)) {
        const party *each = g_tree_node_value(at);
        if (each->ran + each->waited <= 0) continue;
        const double service = each->ran / (each->ran + each->waited);
        sum += service;
        squares += service * service;
        count++;
    }
    return ratio(sum * sum, count * squares);
}

static json_t *describe_loss(const void *entry) {
    const loss *sum = entry;
    return json_pack("{sI sI sI sf sf}", "count", (json_int_t)sum->count, "running", (json_int_t)sum->running,
                     "checkpointing", (json_int_t)sum->checkpointing, "lost_gpu_hours", sum->gpu_hours,
                     "lost_cpu_hours", sum->cpu_hours);
}

static json_t *describe_evictions(const tally *self) {
    loss all = {0};
    for (GTreeNode *at = g_tree_node_first(self->losses); at; at = g_tree_node_next(at)) {
        const loss *each = g_tree_node_value(at);
        all = (loss){all.count + each->count, all.running + each->running, all.checkpointing + each->checkpointing,
                     all.gpu_hours + each->gpu_hours, all.cpu_hours + each->cpu_hours};
    }
    return json_pack("{so so so}", "all", describe_loss(&all), "by_reason", each_entry(self->losses, describe_loss),
                     "by_pool", each_entry(self->pool_losses, describe_loss));
}

static int64_t milliseconds(double hours) { return (int64_t)MIN(hours * 3600e3 + 0.5, 0x1p62); }

static json_t *describe_cost(const tally *self) {
    json_t *pools = json_object();
    money total = 0, of_jobs = 0;
    for (uint32_t i = 0; i < self->usage.accounts.count; i++)
        of_jobs = money_add(of_jobs, MONEY_OF(self->usage.accounts.items[i]));
    double idle_nodes = 0, idle_gpus = 0;
    for (uint32_t i = 0; i < self->usage.bills.count; i++) {
        const berth_bill *bill = self->usage.bills.items[i];
        const money cost = MONEY_OF(bill);
        const money idle_cost = money_part(cost, milliseconds(bill->idle_node_hours), milliseconds(bill->node_hours));
        total = money_add(total, cost);
        idle_nodes += bill->prepaid ? bill->idle_node_hours : 0;
        idle_gpus += bill->prepaid ? bill->idle_gpu_hours : 0;
        json_object_set_new(pools, bill->pool,
                            json_pack("{sb sf sf sf so so}", "prepaid", bill->prepaid, "node_hours", bill->node_hours,
                                      "idle_node_hours", bill->idle_node_hours, "idle_gpu_hours", bill->idle_gpu_hours,
                                      "cost", number(money_number(cost)), "idle_cost",
                                      number(money_number(idle_cost))));
    }
    return json_pack("{so so sf sf sf sf so}", "total", number(money_number(total)), "jobs",
                     number(money_number(of_jobs)), "idle_prepaid_node_hours", idle_nodes, "idle_prepaid_gpu_hours",
                     idle_gpus, "missed_prepaid_node_hours", self->missed_hours.all, "missed_movable_node_hours",
                     self->missed_hours.movable, "by_pool", pools);
}

static json_t *describe_run(const tally *self) {
    json_t *run = json_pack("{ss sI sf}", "label", self->label, "start", (json_int_t)self->start, "span",
                            in_seconds((double)self->span));
    json_object_set_new(run, "last_end", last_end(self));
    json_object_set_new(run, "jobs", count_jobs(self));
    json_object_set_new(run, "waits", waits_json(self));
    json_object_set_new(run, "utilisation", each_entry(self->resources, describe_resource));
    json_object_set_new(run, "queues", each_entry(self->queues, describe_queue));
    json_object_set_new(run, "fairness",
                        json_pack("{so so}", "queues", jain_index(self->queues), "users", jain_index(self->users)));
    json_object_set_new(run, "evictions", describe_evictions(self));
    json_object_set_new(run, "cost", describe_cost(self));
    json_object_set(run, "plugins", self->plugins);
    return run;
}

json_t *report_json(const tally *first, const tally *other) {
    return other ? json_pack("{s[oo]}", "runs", describe_run(first), describe_run(other)) : describe_run(first);
}
