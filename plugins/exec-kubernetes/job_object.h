/* What a batch/v1 Job says, and what Berth writes on it. */
#pragma once

#include "api.h"

#define QUEUE_LABEL "berth/queue"
#define KUEUE_LABEL "kueue.x-k8s.io/queue-name"
/* On a Job, the id of its job in Berth. On a pod, a label with that and the host's id. */
#define JOB_MARK "berth/job"
/* The attempt that the Job was last resumed or suspended for. */
#define ATTEMPT_MARK "berth/attempt"
/* Why that attempt was suspended. */
#define STOPPED_MARK "berth/stopped"
/* The user's own values of the fields that an admission changes. */
#define ORIGINAL_MARK "berth/original"
/* For people: why it waits, or where it runs. */
#define STATUS_MARK "berth/status"

bool job_is_labelled(const json_t *object);
bool job_is_suspended(const json_t *object);
/* The condition of that type if it is true, else NULL. */
const json_t *job_condition(const json_t *object, const char *type);
bool job_has_finished(const json_t *object);
/* Whether its outcome is settled, though pods may still be ending. */
bool job_is_decided(const json_t *object);
/* Whether the Job controller has seen that it is suspended, and counts no pod. */
bool job_is_at_rest(const json_t *object);
/* Whether that many pods are ready or have succeeded. */
bool job_has_started(const json_t *object, int64_t pods);
/* Whether `object` is an earlier version of `other`. */
bool job_is_older(const json_t *object, const json_t *other);

const char *job_mark(const json_t *object, const char *key);
/* NULL removes it. */
void job_set_mark(json_t *object, const char *key, const char *text);
/* Takes over the value. Makes the maps on the way, unless the value is NULL, which removes the last key. */
void job_put(json_t *object, const char *const *keys, json_t *value);
#define JOB_PUT(object, value, ...) job_put(object, (const char *const[]){__VA_ARGS__, NULL}, value)
/* The merge patch from one map to another. It is empty if they are equal. */
json_t *job_patch(const json_t *from, const json_t *to);

/* What the Job asks for, as its user wrote it. The result lives in the arena. */
berth_submission *job_read(const json_t *object, berth_arena *arena, berth_error *err);
