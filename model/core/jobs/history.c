/* A job's past attempts. A job that has had only one keeps no history, since its own fields tell of that. */
#include "model/core/state.h"

enum { MOST_ATTEMPTS = 100 };

const berth_history *job_history(const berth_job *job) {
    static const berth_history none;
    return job->rare->history ? job->rare->history : &none;
}

void job_set_history(berth_job *job, const berth_history *history) {
    job_rare(job)->history = shared_swap(job->state, &codec_history, job->rare->history, history);
}

berth_strings job_node_names(const berth_job *job, berth_arena *arena) {
    berth_strings names = {0};
    if (!job->grant || !job->grant->place_count) return names;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    for (uint32_t i = 0; i < job->grant->place_count; i++)
        if (g_hash_table_add(seen, job->grant->places[i].node))
            BERTH_PUSH(arena, names, job->grant->places[i].node->name);
    return names;
}

static berth_attempt latest(const berth_job *job, berth_attempt end, berth_arena *arena) {
    end.number = job->attempts;
    end.admitted = job->admitted;
    end.started = job->started;
    end.nodes = job_node_names(job, arena);
    if (job->status != BERTH_JOB_STATE_STOPPING) return end;
    const berth_job *by = job->cancelling ? NULL : berth_find_job(job->state, job->rare->evicted_by);
    if (!end.message && !end.exit_code.set) end.message = job->rare->message;
    end.evicted_by = job->cancelling ? 0 : job->rare->evicted_by;
    end.evicted_by_user = by ? by->user : NULL;
    return end;
}

static berth_attempt_list followed_by(const berth_attempt_list *past, berth_attempt last, berth_arena *arena) {
    berth_attempt_list all = {0};
    for (uint32_t i = past->count == MOST_ATTEMPTS; i < past->count; i++) BERTH_PUSH(arena, all, past->items[i]);
    *BERTH_ADD(arena, all) = last;
    return all;
}

void history_add(berth_job *job, berth_attempt end, bool is_retry) {
    berth_arena *arena = job->state->scratch;
    berth_history history = *job_history(job);
    end.ended = job->state->time;
    history.attempts = followed_by(&history.attempts, latest(job, end, arena), arena);
    history.retried += is_retry;
    job_set_history(job, &history);
    berth_arena_clear(arena);
}

berth_attempt_list history_describe(const berth_job *job, berth_arena *arena) {
    const berth_attempt_list *past = &job_history(job)->attempts;
    if (!job->attempts || (past->count && past->items[past->count - 1]->number == job->attempts)) return *past;
    const berth_attempt end = {.ended = job->ended,
                               .message = job->rare->message,
                               .exit_code = job->exit_code,
                               .peak_memory = job->rare->peak_memory,
                               .cpu_time = job->rare->cpu_time};
    return followed_by(past, latest(job, job_holds_quota(job) ? (berth_attempt){0} : end, arena), arena);
}

void history_begin_again(berth_job *job) {
    berth_arena *arena = job->state->scratch;
    job_set_history(job, &(berth_history){.attempts = history_describe(job, arena), .shuns = job_history(job)->shuns});
    berth_arena_clear(arena);
}
