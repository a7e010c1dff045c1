/* Reads the objects that become jobs: Kueue's Workload and batch/v1 Job. */
#include "formats/kubernetes/kubernetes.h"
#include "formats/tree/json_tree.h"

static const node *label(reader *r, const manifest *m, const char *key) {
    return node_path(r, m->metadata, WORDS("labels", key));
}

static void limit_time(reader *r, const node *seconds, berth_job_spec *spec) {
    berth_time limit = node_integer(r, seconds, 1, INT32_MAX, 0) * 1000;
    if (limit && (!spec->time_limit || limit < spec->time_limit)) spec->time_limit = limit;
}

static berth_submission *new_job(reader *r, const manifest *m) {
    berth_submission *job = berth_alloc(r->arena, sizeof *job);
    job->name = m->id.name;
    job->source = node_source(r, m->root);
    job->queued = node_time(r, node_get(r, m->metadata, "creationTimestamp"));
    job->spec = berth_alloc(r->arena, sizeof *job->spec);
    job->spec->namespace_ = m->id.namespace_;
    job->spec->duration = node_duration(r, manifest_annotation(r, m, "berth/duration"), 0);
    job->spec->non_preemptible = !node_boolean(r, manifest_annotation(r, m, "berth/preemptible"), true);
    job->spec->checkpoints = node_boolean(r, manifest_annotation(r, m, "berth/checkpoints"), false);
    job->spec->block_wait = node_duration(r, manifest_annotation(r, m, "berth/wait-for-block"), 0);
    manifest_job_topology(r, m, job->spec);
    return job;
}

static job_origin origin_of(reader *r, const manifest *m, const char *kind) {
    return (job_origin){
        .kind = kind, .uid = node_text(r, node_get(r, m->metadata, "uid"), ""), .generated = m->generated};
}

static void read_pod_set(reader *r, const node *map, const node *reclaimable, berth_submission *job) {
    node_warn_unknown(r, map, WORDS("name", "count", "minCount", "template", "topologyRequest"));
    const char *name = node_name(r, node_get(r, map, "name"), "main");
    for (uint32_t i = 0; i < job->spec->pod_sets.count; i++)
        if (g_str_equal(job->spec->pod_sets.items[i]->name, name))
            node_fail(r, map, "two pod sets are named \"%s\"", name);
    berth_pod_set *set = manifest_add_pod_set(r, node_need(r, map, "template"), job);
    set->name = name;
    set->count = manifest_count(r, node_get(r, map, "count"), 1);
    set->min_count = node_integer(r, node_get(r, map, "minCount"), MIN(1, set->count), set->count, 0);
    int64_t finished = manifest_count(r, node_get(r, manifest_find(r, reclaimable, "name", name), "count"), 0);
    set->finished = MIN(finished, set->count);
    manifest_topology_request(r, node_get(r, map, "topologyRequest"), job->spec);
}

static void read_priority(reader *r, const manifest *m, berth_submission *job) {
    job->priority = node_priority(r, node_get(r, m->spec, "priority"));
    if (job->priority.set) return;
    const node *reference = node_get(r, m->spec, "priorityClassRef");
    const node *name = m->v1beta1 ? node_get(r, m->spec, "priorityClassName") : node_get(r, reference, "name");
    bool of_pods = m->v1beta1
                       ? !manifest_says(r, m->spec, "priorityClassSource", "kueue.x-k8s.io/workloadpriorityclass")
                       : manifest_says(r, reference, "kind", "PriorityClass");
    *(of_pods ? &job->pod_priority_class : &job->priority_class) = node_name(r, name, NULL);
}

void manifest_read_workload(reader *r, const manifest *m) {
    const node *spec = node_need(r, m->root, "spec");
    node_warn_unknown(r, spec,
                      m->v1beta1 ? WORDS("podSets", "queueName", "priority", "active", "maximumExecutionTimeSeconds",
                                         "priorityClassName", "priorityClassSource")
                                 : WORDS("podSets", "queueName", "priority", "active", "maximumExecutionTimeSeconds",
                                         "priorityClassRef"));
    berth_submission *job = new_job(r, m);
    job->spec->local_queue = node_queue_name(r, node_get(r, spec, "queueName"), "");
    const node *reclaimable = node_get(r, m->status, "reclaimablePods");
    node_items_up_to(r, reclaimable, MANIFEST_MAX_ENTRIES);
    NODE_EACH(r, item, node_items_up_to(r, node_need(r, spec, "podSets"), MANIFEST_MAX_ENTRIES)) {
        read_pod_set(r, item, reclaimable, job);
    }
    if (!job->spec->pod_sets.count) node_fail(r, spec, "podSets is empty");
    read_priority(r, m, job);
    limit_time(r, node_get(r, spec, "maximumExecutionTimeSeconds"), job->spec);
    job_origin origin = origin_of(r, m, "Workload");
    const node *owner = manifest_find(r, node_get(r, m->metadata, "ownerReferences"), "kind", "Job");
    origin.owner = node_text(r, node_get(r, owner, "name"), NULL);
    catalog_define_job(r, &m->id, origin, manifest_standing(r, m, job) ? job : NULL);
}

static void read_parallelism(reader *r, const manifest *m, berth_pod_set *set, berth_command *command) {
    int64_t parallelism = manifest_count(r, node_get(r, m->spec, "parallelism"), 1);
    int64_t completions = manifest_count(r, node_get(r, m->spec, "completions"), parallelism);
    int64_t least = node_integer(r, manifest_annotation(r, m, "kueue.x-k8s.io/job-min-parallelism"), 1, parallelism, 0);
    set->count = MIN(parallelism, completions);
    set->min_count = MIN(least, set->count);
    if (node_get(r, m->spec, "completions")) command->completions = completions;
    if (!set->count) node_fail(r, m->spec, "it would run no pods, since parallelism or completions is 0");
}

static void warn_retries(reader *r, const node *spec) {
    const char *consequence = "a job ends when all of its pods have succeeded or one has failed";
    const node *retries = node_get(r, spec, "backoffLimit");
    if (manifest_count(r, retries, 0)) node_unsupported(r, retries, consequence);
    node_unsupported(r, node_get(r, spec, "backoffLimitPerIndex"), consequence);
    node_unsupported(r, node_get(r, spec, "podFailurePolicy"), consequence);
    node_unsupported(r, node_get(r, spec, "successPolicy"), consequence);
}

berth_submission *manifest_job(reader *r, const manifest *m) {
    const node *spec = node_need(r, m->root, "spec");
    node_warn_unknown(r, spec,
                      WORDS("template", "parallelism", "completions", "activeDeadlineSeconds", "suspend", "selector",
                            "manualSelector", "completionMode", "backoffLimit", "backoffLimitPerIndex", "managedBy",
                            "maxFailedIndexes", "podFailurePolicy", "successPolicy", "podReplacementPolicy",
                            "ttlSecondsAfterFinished"));
    if (!r->verbatim) warn_retries(r, spec);
    const node *manager = node_get(r, spec, "managedBy");
    if (r->verbatim && manager && !manifest_says(r, spec, "managedBy", "kubernetes.io/job-controller"))
        node_fail(r, manager, "managedBy names another controller, which Berth cannot follow; remove it");
    manifest_warn_not_running(r, m);
    berth_submission *job = new_job(r, m);
    const char *queue = node_queue_name(r, label(r, m, "berth/queue"), NULL);
    job->spec->local_queue = node_queue_name(r, label(r, m, "kueue.x-k8s.io/queue-name"), queue ? NULL : "default");
    if (!job->spec->local_queue) job->spec->queue = queue;

    const node *template = node_need(r, spec, "template");
    berth_pod_set *set = manifest_add_pod_set(r, template, job);
    set->name = "main";
    read_parallelism(r, m, set, job->commands.items[0]);
    job->priority_class = node_name(r, label(r, m, "kueue.x-k8s.io/priority-class"), NULL);
    job->pod_priority_class = node_name(r, node_path(r, template, WORDS("spec", "priorityClassName")), "");
    limit_time(r, label(r, m, "kueue.x-k8s.io/max-exec-time-seconds"), job->spec);
    limit_time(r, node_get(r, spec, "activeDeadlineSeconds"), job->spec);
    return job;
}

void manifest_read_job(reader *r, const manifest *m) {
    const nodes containers = node_items(r, node_path(r, m->spec, WORDS("template", "spec", "containers")));
    r->verbatim = r->in->keeps_manifests && containers.count && node_get(r, containers.items[0], "image");
    berth_submission *job = manifest_job(r, m);
    if (r->verbatim) job->commands.items[0]->manifest = node_json_text(r, m->root);
    r->verbatim = false;
    bool ended = manifest_condition(r, m, "Complete", true) || manifest_condition(r, m, "Failed", true);
    catalog_define_job(r, &m->id, origin_of(r, m, "Job"), ended ? NULL : job);
}
