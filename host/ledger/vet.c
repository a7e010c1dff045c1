/* Checks a submission against the limits and the state, and fills in its queue, priority and executor. */
#include "host/ledger/rules.h"

#include <inttypes.h>

enum {
    MAX_NAME = 253,
    MAX_POD_SETS = 32,
    MAX_PODS = 100000,
    MAX_RESOURCES = 64,
    MAX_TAGS = 64, /* labels, and as many annotations */
    MAX_TAG_NAME = 317,
    MAX_LABEL = 253,
    MAX_TAG_BYTES = 16 << 10, /* of all labels, and of all annotations */
    MAX_JOBS_PER_REQUEST = 100000,
    MAX_BYTES_PER_REQUEST = 256 << 20, /* once every copy is written out */
};

static int check_requests(const berth_pod_set *pods, berth_amounts *totals, berth_arena *arena, berth_error *err) {
    if (pods->requests.count > MAX_RESOURCES)
        return berth_fail_as(err, "limit", "a pod may ask for at most %d resources", MAX_RESOURCES);
    for (uint32_t i = 0; i < pods->requests.count; i++) {
        const berth_named_amount *each = &pods->requests.items[i];
        if (berth_amount_of(&pods->requests, each->name) != &each->value)
            return berth_fail(err, "%s is asked for twice", each->name);
        if (berth_resource_is_gpu(each->name) && each->value > BERTH_DEVICE && each->value % BERTH_DEVICE)
            return berth_fail(err, "a pod asks for %s %s, but can have either whole GPUs or a share of one",
                              berth_amount_text(arena, each->name, each->value), each->name);
        if (!berth_amount_of(totals, each->name)) BERTH_PUSH(arena, *totals, (berth_named_amount){each->name, 0});
        berth_amount *total = (berth_amount *)berth_amount_of(totals, each->name);
        *total = berth_add(*total, berth_multiply(each->value, pods->count));
        if (*total == INT64_MAX) return berth_fail(err, "the %s of all its pods overflows a 64-bit amount", each->name);
    }
    return 0;
}

static int check_pod_sets(const ledger *self, const berth_job_spec *spec, berth_error *err) {
    berth_amounts totals = {0};
    int64_t pods = 0;
    if (spec->pod_sets.count < 1 || spec->pod_sets.count > MAX_POD_SETS)
        return berth_fail(err, "a job has 1 to %d pod sets, not %u", MAX_POD_SETS, spec->pod_sets.count);
    for (uint32_t i = 0; i < spec->pod_sets.count; i++) {
        const berth_pod_set *set = spec->pod_sets.items[i];
        pods = berth_add(pods, set->count);
        if (pods > MAX_PODS) return berth_fail_as(err, "limit", "a job may have at most %d pods", MAX_PODS);
        if (set->min_count > set->count)
            return berth_fail(err, "pod set \"%s\" has a minimum of %" PRId64 " pods, but only %" PRId64, set->name,
                              set->min_count, set->count);
        if (check_requests(set, &totals, self->scratch, err)) return -1;
    }
    return spec->grace.value < 0 ? berth_fail(err, "the grace period must not be negative") : 0;
}

static int check_tags(const char *what, const berth_labels *tags, size_t longest, berth_error *err) {
    size_t bytes = 0;
    if (tags->count > MAX_TAGS) return berth_fail_as(err, "limit", "a job may have at most %d %ss", MAX_TAGS, what);
    for (uint32_t i = 0; i < tags->count; i++) {
        const berth_label *each = &tags->items[i];
        const size_t length = strlen(each->name);
        if (!length || length > MAX_TAG_NAME ||
            strspn(each->name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./") != length)
            return berth_fail(err, "bad %s name \"%.80s\": use 1 to %d letters, digits and -_./", what, each->name,
                              MAX_TAG_NAME);
        if (berth_label_of(tags, each->name) != each->value)
            return berth_fail(err, "%s \"%s\" is given twice", what, each->name);
        if (strlen(each->value) > longest)
            return berth_fail_as(err, "limit", "%s \"%s\" may have at most %zu bytes", what, each->name, longest);
        bytes += length + strlen(each->value);
    }
    if (bytes <= MAX_TAG_BYTES) return 0;
    return berth_fail_as(err, "limit", "a job's %ss may have at most %d KiB in all", what, MAX_TAG_BYTES >> 10);
}

/* Only the host fills these in. */
static void clear_steering(berth_job_spec *spec) {
    spec->owner = NULL;
    spec->throttled = 0;
    spec->flavor_scores = (berth_amounts){0};
    for (uint32_t i = 0; i < spec->pod_sets.count; i++)
        spec->pod_sets.items[i]->node_filter = spec->pod_sets.items[i]->node_preference = NULL;
}

/* A name in `queue` means a local queue if there is one. */
static int resolve_queue(const ledger *self, berth_job_spec *spec, berth_error *err) {
    const char *name = spec->local_queue ? spec->local_queue : spec->queue;
    if (!name) return berth_fail(err, "it names no queue");
    const berth_local_queue *local = state_object(self->state, BERTH_OBJECT_KIND_LOCAL_QUEUE, spec->namespace_, name);
    const berth_queue *by_path = local ? NULL : berth_find_queue(self->state, name);
    if (by_path && by_path->spec->elastic) {
        spec->queue = name;
        spec->local_queue = NULL;
    }
    if (local) spec->local_queue = name;
    if (spec->local_queue) spec->queue = NULL;
    bool stopped = false;
    if (spec_queue(self->state, spec, &stopped)) return 0;
    if (local)
        return berth_fail_as(err, "not-found", "local queue \"%s\" stands for queue \"%s\", which is not defined", name,
                             local->queue ? local->queue : "");
    return berth_fail_as(err, "not-found", "there is no %s \"%s\" in namespace \"%s\" (queues: %s)",
                         spec->local_queue ? "local queue" : "queue, and no local queue,", name, spec->namespace_,
                         ledger_known(self, BERTH_OBJECT_KIND_QUEUE));
}

static const berth_priority_class *default_class(const ledger *self) {
    berth_priority_class_list classes = {0};
    const berth_priority_class *lowest = NULL;
    records_list(self->state->objects[BERTH_OBJECT_KIND_POD_PRIORITY_CLASS], &classes, self->scratch);
    for (uint32_t i = 0; i < classes.count; i++)
        if (classes.items[i]->is_default && (!lowest || classes.items[i]->value < lowest->value))
            lowest = classes.items[i];
    return lowest;
}

int vet_priority(const char *what, int64_t priority, berth_error *err) {
    if (priority >= INT32_MIN && priority <= INT32_MAX) return 0;
    return berth_fail(err, "%s must be from %d to %d, not %" PRId64, what, INT32_MIN, INT32_MAX, priority);
}

/* Leaves in the submission only the class that the priority comes from, if any. */
static int resolve_priority(const ledger *self, berth_submission *job, berth_error *err) {
    berth_object_kind kind =
        job->priority_class ? BERTH_OBJECT_KIND_PRIORITY_CLASS : BERTH_OBJECT_KIND_POD_PRIORITY_CLASS;
    const char *name = job->priority_class ? job->priority_class : job->pod_priority_class;
    job->priority_class = job->pod_priority_class = NULL;
    if (job->priority.set || !name) return vet_priority("a priority", job->priority.value, err);
    const berth_priority_class *own = state_object(self->state, kind, NULL, name), *found = own;
    if (!found) found = state_object(self->state, BERTH_OBJECT_KIND_POD_PRIORITY_CLASS, NULL, name);
    if (!*name) found = g_tree_nnodes(self->state->objects[kind]) ? default_class(self) : NULL;
    if (!found && *name)
        return berth_fail_as(err, "not-found", "priority class \"%s\" is not defined (defined: %s)", name,
                             ledger_known(self, kind));
    if (!found) return 0;
    *(found == own && kind == BERTH_OBJECT_KIND_PRIORITY_CLASS ? &job->priority_class : &job->pod_priority_class) =
        found->name;
    job->priority.value = found->value;
    return 0;
}

static void add_default_cpu(const ledger *self, const berth_job_spec *spec) {
    bool stopped = false;
    const berth_queue *queue = spec_queue(self->state, spec, &stopped);
    for (uint32_t i = 0; queue && i < spec->pod_sets.count; i++) {
        berth_pod_set *pods = spec->pod_sets.items[i];
        if (berth_amount_of(&pods->requests, "cpu") || !feasible_with_cpu(queue, pods)) continue;
        berth_amounts all = {0};
        BERTH_PUSH(self->scratch, all, (berth_named_amount){"cpu", berth_resource_scale("cpu")});
        for (uint32_t k = 0; k < pods->requests.count; k++) BERTH_PUSH(self->scratch, all, pods->requests.items[k]);
        pods->requests = all;
    }
}

static const char *place_of(const ledger *self, const berth_submission *job) {
    return job->source ? berth_format(self->scratch, "%s: job \"%s\": ", job->source, job->name) : "";
}

static int complete(const ledger *self, berth_submission *job, const submitter *from, berth_strings *warnings,
                    berth_error *err) {
    const bool trusted = from->trusted;
    if (job->imported && (!trusted || executor_needs_of(self, self->settings->executor).command ||
                          !berth_find_queue(self->state, job->imported->queue))) {
        BERTH_PUSH(self->scratch, *warnings,
                   berth_format(self->scratch, "%sits admission is not honoured here, so it is queued afresh",
                                place_of(self, job)));
        job->imported = NULL;
    }
    if (job->imported && job->imported->pod_sets.count != job->spec->pod_sets.count)
        return berth_fail(err, "its admission does not list each of its pod sets");
    if (job->imported && import_check(self, job, err)) return -1;
    if (!trusted) job->not_before = 0;
    if (!trusted) job->queued = from->origin ? MIN(job->queued, self->now) : 0;
    if (resolve_queue(self, job->spec, err)) {
        if (!trusted) return -1;
        if (job->imported) {
            job->spec->queue = job->imported->queue;
            job->spec->local_queue = NULL;
        } else {
            BERTH_PUSH(self->scratch, *warnings,
                       berth_format(self->scratch, "%s%s", place_of(self, job), err->message));
        }
    }
    if (job->default_cpu) add_default_cpu(self, job->spec);
    return resolve_priority(self, job, err);
}

static int check_size(const ledger *self, const berth_request_job_submit *request, berth_error *err) {
    int64_t jobs = 0, bytes = 0, shared = 0;
    for (uint32_t i = 0; i < request->environment.count; i++)
        shared += (int64_t)strlen(request->environment.items[i]) + 2;
    for (uint32_t i = 0; i < request->submissions.count; i++) {
        const berth_submission *job = request->submissions.items[i];
        codec_encode(g_string_truncate(self->state->bytes, 0), &codec_job_spec, job->spec, CODEC_SPARSE);
        if (job->after.count)
            codec_encode(self->state->bytes, &codec_conditions, &(berth_conditions){.after = job->after}, CODEC_SPARSE);
        if (job->labels.count || job->annotations.count)
            codec_encode(self->state->bytes, &codec_tags,
                         &(berth_tags){.labels = job->labels, .annotations = job->annotations}, CODEC_SPARSE);
        jobs = berth_add(jobs, submission_copies(job));
        bytes = berth_add(bytes + shared, berth_multiply(submission_copies(job), (int64_t)self->state->bytes->len));
        if (jobs > MAX_JOBS_PER_REQUEST)
            return berth_fail_as(err, "limit", "one request may submit at most %d jobs", MAX_JOBS_PER_REQUEST);
        if (bytes > MAX_BYTES_PER_REQUEST)
            return berth_fail_as(err, "limit",
                                 "the jobs of one request may take at most %d MiB; submit fewer at a time",
                                 MAX_BYTES_PER_REQUEST >> 20);
    }
    if (self->state->live_jobs + jobs > self->settings->max_jobs)
        return berth_fail_as(err, "limit", "%" PRId64 " jobs already wait or run, and max_jobs is %" PRId64,
                             self->state->live_jobs, self->settings->max_jobs);
    if (request->key && strlen(request->key) > 1024)
        return berth_fail_as(err, "limit", "a key may have at most 1024 bytes");
    return jobs ? 0 : berth_fail(err, "there are no jobs to submit");
}

static int vet_job(const ledger *self, berth_submission *job, const submitter *from, bool ignore_image,
                   berth_strings *warnings, berth_error *err) {
    if (!job->name) job->name = "job";
    if (strlen(job->name) > MAX_NAME)
        return berth_fail_as(err, "limit", "a job's name may have at most %d bytes", MAX_NAME);
    if (job->refusal) return berth_fail_as(err, "denied", "%s%s", place_of(self, job), job->refusal);
    clear_steering(job->spec);
    if (check_tags("label", &job->labels, MAX_LABEL, err) ||
        check_tags("annotation", &job->annotations, MAX_TAG_BYTES, err) || check_pod_sets(self, job->spec, err) ||
        complete(self, job, from, warnings, err) || conditions_check(self, job, from, warnings, err) ||
        (!from->origin && executor_choose(self, job, ignore_image, err)))
        return berth_fail(err, "%s%s", place_of(self, job), err->message);
    return 0;
}

static int check_account(const ledger *self, const berth_submission *job, const submitter *from, berth_error *err) {
    const char *executor = job->spec->executor ? job->spec->executor : self->settings->executor;
    if (!from->cannot_run || !executor_needs_of(self, executor).command) return 0;
    return berth_fail_as(err, "denied", "%s", from->cannot_run);
}

int vet_request(const ledger *self, const berth_request_job_submit *request, const submitter *from,
                berth_strings *warnings, berth_error *err) {
    for (uint32_t i = 0; i < request->submissions.count; i++) {
        berth_submission *job = request->submissions.items[i];
        if (vet_job(self, job, from, request->ignore_image, warnings, err) || entitlement_check(self, job, from, err) ||
            check_account(self, job, from, err))
            return -1;
    }
    if (check_size(self, request, err)) return -1;
    const berth_submission *hopeless = conditions_resolve(self, &request->submissions, from->user, err);
    if (!hopeless && from->hears_refusals) hopeless = feasible_check(self, &request->submissions, err);
    if (!hopeless && (from->hears_refusals || from->origin))
        hopeless = limits_check(self, &request->submissions, from, err);
    return hopeless ? berth_fail(err, "%s%s", place_of(self, hopeless), err->message) : 0;
}

int64_t submitted_jobs(const berth_request_job_submit *request) {
    int64_t total = 0;
    for (uint32_t i = 0; i < request->submissions.count; i++) total += submission_copies(request->submissions.items[i]);
    return total;
}
