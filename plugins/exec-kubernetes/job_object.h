/* What a Job says, and what Berth writes on it. Here a Job is an object of any kind in the table of kinds. */
#pragma once

#include "api.h"

#include <berth/manifests.h>

#define QUEUE_LABEL "berth/queue"
#define KUEUE_LABEL "kueue.x-k8s.io/queue-name"
/* On a Job, the id of its job in Berth. On a pod, a label with that and the host's id. */
#define JOB_MARK "berth/job"
/* The attempt that the Job was last resumed or suspended for. */
#define ATTEMPT_MARK "berth/attempt"
/* Why that attempt was suspended. */
#define STOPPED_MARK "berth/stopped"
/* Its value once the job has ended in Berth, on a kind that cannot be made to fail. */
#define STOPPED_FOR_GOOD "for-good"
/* The user's own values of the fields that an admission changes. */
#define ORIGINAL_MARK "berth/original"
/* On a Job that Berth creates: the job's latest attempt then, and whether each attempt must run all of its pods. */
#define CREATED_MARK "berth/created"
#define TOGETHER_MARK "berth/together"
/* For people: why it waits, or where it runs. */
#define STATUS_MARK "berth/status"

/* Whether the kind is batch/v1 Job, whose controller Berth knows more of than the table says. */
bool job_is_batch(const berth_job_kind *kind);
bool job_is_labelled(const json_t *object);
bool job_is_suspended(const berth_job_kind *kind, const json_t *object);
/* The condition of that type if it is true, else NULL. */
const json_t *job_condition(const json_t *object, const char *type);
bool job_has_finished(const berth_job_kind *kind, const json_t *object);
/* Whether its outcome is settled, though pods may still be ending. */
bool job_is_decided(const berth_job_kind *kind, const json_t *object);
/* Whether its controller has seen that it is suspended, and counts no pod. */
bool job_is_at_rest(const berth_job_kind *kind, const json_t *object);
/* Whether that many pods of a batch/v1 Job are ready or have succeeded. */
bool job_has_started(const json_t *object, int64_t pods);
/* A new list of the pod templates within the object, one for each pod set and in their order. A kind that takes a
 * patch has them only while it is admitted. */
json_t *job_templates(const berth_job_kind *kind, const json_t *object);
/* Whether `object` is an earlier version of `other`. */
bool job_is_older(const json_t *object, const json_t *other);
/* A time as Kubernetes writes it, cut to the second. 0 for NULL. */
berth_time job_time(const char *text);

const char *job_mark(const json_t *object, const char *key);
/* NULL removes it. */
void job_set_mark(json_t *object, const char *key, const char *text);
/* Takes over the value. Makes the maps on the way, unless the value is NULL, which removes the last key. */
void job_put(json_t *object, const char *const *keys, json_t *value);
#define JOB_PUT(object, value, ...) job_put(object, (const char *const[]){__VA_ARGS__, NULL}, value)
/* The same, for a path of the table of kinds. Nothing is put at NULL. */
void job_put_at(json_t *object, const char *path, json_t *value);
/* The merge patch from one map to another. It is empty if they are equal. */
json_t *job_patch(const json_t *from, const json_t *to);

/* What the Job asks for, as its user wrote it. The result lives in the arena. */
berth_submission *job_read(const berth_job_kind *kind, const json_t *object, berth_arena *arena, berth_error *err);
