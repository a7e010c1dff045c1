/* One failure may be chance, so an inquest begins at the second, and blames a job only after it has failed alone. */
#include "host/rounds/inquest.h"

#include <inttypes.h>

enum { FAILURES_BEFORE_INQUEST = 2, FAILURES_BEFORE_BLAME = 3 };

#define EACH_ENTRY(entry, said, round)                                                                                 \
    for (const GList *at = transcript_find(said, round); at; at = at->next)                                            \
        for (const transcript_entry *(entry) = at->data; (entry); (entry) = NULL)

inquest *inquest_new(void) {
    return g_memdup2(&(inquest){.suspects = g_array_new(FALSE, FALSE, sizeof(berth_job_id))}, sizeof(inquest));
}

void inquest_free(inquest *self) {
    g_array_unref(self->suspects);
    g_free(self);
}

stage inquest_stage(const transcript *said, const berth_stamp *round) {
    const transcript_entry *last = transcript_find(said, round) ? said->entries.tail->data : NULL;
    switch (last ? last->topic : BERTH_ROUND_OPEN) {
    case BERTH_ROUND_HEADS:
    case BERTH_ROUND_VICTIMS: return STAGE_ASSIGN;
    case BERTH_ROUND_SEARCH: return STAGE_PREEMPT;
    case BERTH_ROUND_DECISIONS: return STAGE_PLACE;
    default: return STAGE_ORDER;
    }
}

berth_integers inquest_only(const inquest *self) {
    return (berth_integers){(int64_t *)self->suspects->data, (self->suspects->len + 1) / 2, 0};
}

static void add_once(GArray *jobs, GHashTable *seen, berth_job_id id) {
    if (g_hash_table_add(seen, GSIZE_TO_POINTER(id))) g_array_append_val(jobs, id);
}

/* Those of the question that went unanswered. */
static GArray *jobs_asked(const hub *bus, const berth_stamp *round, berth_arena *arena) {
    GArray *jobs = g_array_new(FALSE, FALSE, sizeof(berth_job_id));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    const berth_topic question =
        inquest_stage(&bus->transcript, round) == STAGE_PREEMPT ? BERTH_ROUND_SEARCH : BERTH_ROUND_HEADS;
    EACH_ENTRY(entry, &bus->transcript, round) {
        const void *body = entry->topic == question ? transcript_read(entry, arena) : NULL;
        const berth_round_heads *heads = question == BERTH_ROUND_HEADS ? body : NULL;
        const berth_round_search *search = question == BERTH_ROUND_SEARCH ? body : NULL;
        for (uint32_t i = 0; heads && i < heads->heads.count; i++) add_once(jobs, seen, heads->heads.items[i]->job);
        for (uint32_t i = 0; search && i < search->searches.count; i++)
            add_once(jobs, seen, search->searches.items[i]->job);
    }
    return jobs;
}

berth_job_id inquest_fail(inquest *self, const hub *bus, const berth_stamp *round, berth_arena *arena) {
    if (++self->failures < FAILURES_BEFORE_INQUEST) return 0;
    const guint allowed = inquest_only(self).count;
    g_array_unref(self->suspects);
    self->suspects = jobs_asked(bus, round, arena);
    /* Nothing is learnt from an order that fails before its heads, or that takes no notice of `only`. */
    if (!self->suspects->len || (allowed && self->suspects->len > allowed)) self->strikes++;
    if (self->suspects->len != 1 || self->failures < FAILURES_BEFORE_BLAME) return 0;
    const berth_job_id culprit = g_array_index(self->suspects, berth_job_id, 0);
    g_array_set_size(self->suspects, 0);
    self->failures = 0;
    return culprit;
}

void inquest_pass(inquest *self, const transcript *said, const berth_stamp *round) {
    if (self->suspects->len) {
        g_array_remove_range(self->suspects, 0, inquest_only(self).count);
        self->strikes += !self->suspects->len;
        return;
    }
    self->failures = 0;
    if (!self->strikes) return;
    EACH_ENTRY(entry, said, round) if (entry->topic == BERTH_ROUND_PROPOSALS) self->strikes = 0;
}

static bool is_allowed(const berth_job *by, const berth_job *victim) {
    return victim->status == BERTH_JOB_STATE_STOPPING || berth_may_evict(by, victim) || loan_is_owed(victim, by);
}

/* The victims of the evictions that the ledger would refuse, each with the job that it is for. */
static GHashTable *forbidden(const berth_state *state, const berth_eviction_list *evictions) {
    GHashTable *found = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; evictions && i < evictions->count; i++) {
        const berth_job *by = berth_find_job(state, evictions->items[i]->by);
        for (uint32_t k = 0; by && line_has(by) && k < evictions->items[i]->victims.count; k++) {
            berth_job *victim = berth_find_job(state, evictions->items[i]->victims.items[k]->job);
            if (victim && !is_allowed(by, victim)) g_hash_table_insert(found, victim, (void *)by);
        }
    }
    return found;
}

static bool names_wrong_victim(const berth_state *state, berth_job_id by, const berth_finding *finding,
                               GHashTable *refused, berth_error *why) {
    for (uint32_t i = 0; i < finding->victims.count; i++) {
        const berth_job_id id = finding->victims.items[i]->job;
        const berth_job *victim = berth_find_job(state, id), *refused_for = g_hash_table_lookup(refused, victim);
        const char *fault = !victim || !job_holds_quota(victim)    ? "is not admitted"
                            : refused_for && refused_for->id == by ? "it may not evict"
                                                                   : NULL;
        if (fault) return berth_fail(why, "it names as a victim job %" PRId64 ", which %s", id, fault);
    }
    return false;
}

berth_job_id inquest_wrong_victim(const hub *bus, const berth_stamp *round, const berth_eviction_list *evictions,
                                  berth_arena *arena, berth_error *why) {
    g_autoptr(GHashTable) refused = forbidden(bus->state, evictions);
    if (evictions && !g_hash_table_size(refused)) return 0;
    const berth_round_search *search = NULL;
    EACH_ENTRY(entry, &bus->transcript, round) {
        if (entry->topic == BERTH_ROUND_SEARCH) search = transcript_read(entry, arena);
        const berth_round_victims *answer = entry->topic == BERTH_ROUND_VICTIMS ? transcript_read(entry, arena) : NULL;
        for (uint32_t i = 0; search && answer && i < MIN(search->searches.count, answer->findings.count); i++)
            if (names_wrong_victim(bus->state, search->searches.items[i]->job, answer->findings.items[i], refused, why))
                return search->searches.items[i]->job;
    }
    return 0;
}
