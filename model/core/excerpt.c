/* An excerpt's events are folded as any others are. A job that is admitted is first made from its entry, and stands in
 * no line. Such a state lists its jobs in the order in which it came to know them. */
#include "model/core/excerpt.h"

#include <inttypes.h>

static berth_job *subject(const berth_state *state, const berth_event *event) {
    return berth_find_job(state, ((const berth_event_job_held *)event->body)->job);
}

/* Copies are admitted one after another, so the job before it in its queue often saves sending its spec. */
static void introduce(const berth_job *job, berth_excerpt_entry *entry) {
    const berth_job *before = job->running_index ? job->queue->running.items[job->running_index - 1] : NULL;
    entry->name = berth_job_name(job);
    entry->user = berth_job_user(job);
    entry->origin = berth_job_origin(job);
    entry->priority = job->priority;
    entry->queued = job->queued;
    entry->tags = (berth_tags *)job->rare->tags;
    entry->task = (berth_task *)berth_job_task(job);
    if (before && before->shape == job->shape)
        entry->like = before->id;
    else
        entry->spec = (berth_job_spec *)berth_job_wants(job);
}

bool excerpt_describe(const berth_state *state, const berth_event *event, berth_excerpt_entry *entry) {
    *entry = (berth_excerpt_entry){.event = *event};
    switch (event->topic) {
    case BERTH_EVENT_PLUGIN_JOINED:
    case BERTH_EVENT_PLUGIN_LEFT:
    case BERTH_EVENT_PLUGIN_APPOINTED:
    case BERTH_EVENT_PLUGIN_CHANGED:
    case BERTH_EVENT_JOB_SUBMITTED: return false;
    case BERTH_EVENT_JOB_ADMITTED: introduce(subject(state, event), entry); return true;
    /* An executor may have kept something of the job, such as its output. */
    case BERTH_EVENT_JOB_FORGOTTEN:
    case BERTH_EVENT_JOB_STARTED:
    case BERTH_EVENT_JOB_REQUEUED: return true;
    case BERTH_EVENT_JOB_FINISHED: return subject(state, event)->attempts;
    default: return !event_is_about_a_job(event->topic) || job_holds_quota(subject(state, event));
    }
}

static int learn(berth_state *state, const berth_excerpt_entry *entry, berth_error *err) {
    const berth_job_id id = ((const berth_event_job_admitted *)entry->event.body)->job;
    const berth_job *like = berth_find_job(state, entry->like);
    if (berth_find_job(state, id) || !(like || entry->spec) || !entry->name || !entry->user)
        return berth_fail(err, "the excerpt's record of job %" PRId64 " is damaged", id);
    berth_job *job =
        like ? job_of_shape(state, id, entry->name, like->shape) : job_new(state, id, entry->name, entry->spec);
    job->user = g_string_chunk_insert_const(state->names, entry->user);
    JOB_SET_RARE_TEXT(job, origin, entry->origin);
    job->priority = entry->priority;
    job->queued = entry->queued;
    job_set_tags(job, entry->tags);
    if (entry->task) job_rare(job)->task = *entry->task;
    return 0;
}

int excerpt_apply(berth_state *state, const berth_excerpt_entry *entry, berth_error *err) {
    const berth_event *event = &entry->event;
    if (event->topic == BERTH_EVENT_JOB_FORGOTTEN) return 1;
    if (event->topic == BERTH_EVENT_JOB_FINISHED && !subject(state, event)) return 0;
    if (event->topic == BERTH_EVENT_JOB_ADMITTED && learn(state, entry, err)) return -1;
    state->seq = MAX(state->seq, ((const berth_event_header *)event->body)->seq - 1);
    return state_apply(state, event, err) ? -1 : 1;
}

void excerpt_forget(berth_state *state, const berth_event *event) {
    if (event->topic == BERTH_EVENT_JOB_REQUEUED || event->topic == BERTH_EVENT_JOB_FINISHED)
        job_free(subject(state, event));
}
