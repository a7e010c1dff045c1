/* Who holds what a job is short of: admitted jobs and claims, summed by queue. */
#include "base/arena.h"
#include "model/query/explain.h"

#include <inttypes.h>

enum { JOBS_PER_HOLDER = 5, JOBS_NAMED = 8 };

typedef struct {
    const berth_job *job;
    berth_amount amount;
} stake;

static int largest_stake_first(gconstpointer a, gconstpointer b) {
    const stake *x = a, *y = b;
    if (x->amount != y->amount) return x->amount > y->amount ? -1 : 1;
    return (x->job->id > y->job->id) - (x->job->id < y->job->id);
}

static int largest_holder_first(const void *a, const void *b) {
    const berth_holder *x = *(berth_holder *const *)a, *y = *(berth_holder *const *)b;
    if (x->amount != y->amount) return x->amount > y->amount ? -1 : 1;
    return strcmp(x->queue, y->queue);
}

static void add_stakes(GArray *stakes, const berth_jobs *jobs, holding_fn *holding, const void *context) {
    for (uint32_t i = 0; i < jobs->count; i++) {
        stake each = {jobs->items[i], jobs->items[i]->removed ? 0 : holding(job_charge(jobs->items[i]), context)};
        if (each.amount) g_array_append_val(stakes, each);
    }
}

berth_holder_list explain_holders(const subject *self, berth_slot slot, holding_fn *holding, const void *context) {
    g_autoptr(GArray) stakes = g_array_new(FALSE, FALSE, sizeof(stake));
    GHashTableIter queues;
    g_hash_table_iter_init(&queues, self->state->queues);
    for (void *queue = NULL; g_hash_table_iter_next(&queues, NULL, &queue);)
        add_stakes(stakes, berth_queue_running(queue), holding, context);
    add_stakes(stakes, &self->state->claimants, holding, context);
    g_array_sort(stakes, largest_stake_first);

    g_autoptr(GHashTable) by_queue = g_hash_table_new(NULL, NULL);
    berth_holder_list holders = {0};
    for (guint i = 0; i < stakes->len; i++) {
        const stake *each = &g_array_index(stakes, stake, i);
        berth_queue *queue = job_charge(each->job)->charged;
        berth_holder *holder = g_hash_table_lookup(by_queue, queue);
        if (!holder) g_hash_table_insert(by_queue, queue, holder = BERTH_ADD(self->arena, holders));
        holder->queue = queue->spec->name;
        holder->amount = berth_add(holder->amount, each->amount);
        if (slot != BERTH_NO_SLOT)
            holder->borrowed = CLAMP(berth_usage(queue, slot) - berth_quota(queue, slot), 0, holder->amount);
        if (holder->jobs.count < JOBS_PER_HOLDER) BERTH_PUSH(self->arena, holder->jobs, each->job->id);
    }
    if (holders.count) qsort((void *)holders.items, holders.count, sizeof(berth_holder *), largest_holder_first);
    return holders;
}

const char *explain_jobs_text(const subject *self, const berth_integers *ids) {
    berth_integers sorted = {0};
    for (uint32_t i = 0; i < ids->count; i++) BERTH_PUSH(self->arena, sorted, ids->items[i]);
    integers_sort(sorted.items, sorted.count);
    const char *text = sorted.count == 1 ? "job" : "jobs";
    for (uint32_t i = 0; i < MIN(sorted.count, JOBS_NAMED); i++)
        text = berth_format(self->arena, "%s%s%" PRId64, text,
                            !i                      ? " "
                            : i + 1 == sorted.count ? " and "
                                                    : ", ",
                            sorted.items[i]);
    return sorted.count > JOBS_NAMED ? berth_format(self->arena, "%s and %u more", text, sorted.count - JOBS_NAMED)
                                     : text;
}

static bool is_forecast_here(const candidate *tried) {
    const berth_booking *forecast = &tried->about->forecast;
    if (!tried->about->possible || !forecast->awaits.count || forecast->pod_sets.count < tried->pod_sets->count)
        return false;
    const berth_labels *flavors = &forecast->pod_sets.items[tried->pod_sets->count - 1]->flavors;
    for (uint32_t i = 0; i < flavors->count; i++)
        if (g_str_equal(flavors->items[i].value, tried->flavor)) return true;
    return false;
}

const char *explain_waiting(const candidate *tried, const berth_verdict *verdict) {
    const subject *self = tried->about;
    if (is_forecast_here(tried))
        return berth_format(self->arena, "wait for %s to end", explain_jobs_text(self, &self->forecast.awaits));
    if (!verdict->shortfall) return "wait for the holders' jobs to end";
    return berth_format(self->arena, "wait for the holders to give back %s",
                        explain_amount(self, verdict->resource, verdict->shortfall));
}
