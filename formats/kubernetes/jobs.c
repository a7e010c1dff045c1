/* Reads the objects that become jobs: Kueue's Workload, and the kinds in the table of job_kinds.c. */
#include "formats/batch/batch.h"
#include "formats/kubernetes/kinds.h"

static const datum *label(reader *r, const manifest *m, const char *key) {
    return datum_path(r, m->metadata, WORDS("labels", key));
}

static void limit_time(reader *r, const datum *seconds, berth_job_spec *spec) {
    berth_time limit = datum_integer(r, seconds, 1, INT32_MAX, 0) * 1000;
    if (limit && (!spec->time_limit || limit < spec->time_limit)) spec->time_limit = limit;
}

/* Tools keep whole documents in annotations, and a job is not refused for those. */
static berth_labels read_annotations(reader *r, const manifest *m) {
    enum { MOST = 64, MOST_BYTES = 16 << 10, LONGEST = 1024 };
    berth_labels kept = {0};
    size_t bytes = 0;
    DATUM_EACH(r, each, datum_entries(r, datum_get(r, m->metadata, "annotations"))) {
        const size_t size = each->text ? strlen(each->key) + strlen(each->text) : SIZE_MAX;
        if (size > LONGEST || bytes + size > MOST_BYTES || kept.count == MOST ||
            g_str_equal(each->key, "kubectl.kubernetes.io/last-applied-configuration"))
            continue;
        bytes += size;
        BERTH_PUSH(r->arena, kept, (berth_label){berth_format(r->arena, "%s", each->key), datum_text(r, each, "")});
    }
    return kept;
}

static void read_retry(reader *r, const manifest *m, berth_submission *job) {
    const datum *most = manifest_annotation(r, m, "berth/retries"),
                *codes = manifest_annotation(r, m, "berth/retry-on");
    if (codes && !most) datum_fail(r, codes, "berth/retry-on needs berth/retries");
    const int64_t retries = datum_integer(r, most, 0, BATCH_MAX_RETRIES, 0);
    if (!retries) return;
    job->retry = berth_alloc(r->arena, sizeof *job->retry);
    job->retry->most = retries;
    berth_error why = {0};
    if (codes && batch_parse_exit_codes(datum_text(r, codes, ""), r->arena, &job->retry->exit_codes, &why))
        datum_fail(r, codes, "berth/retry-on: %s", why.message);
}

/* A time has its zone, so that a file means the same wherever and whenever it is read. */
static void read_conditions(reader *r, const manifest *m, berth_submission *job) {
    static const char *const AFTER[] = {[BERTH_ENDING_SUCCESS] = "berth/after",
                                        [BERTH_ENDING_FAILURE] = "berth/after-failure",
                                        [BERTH_ENDING_ANY] = "berth/after-any"};
    const datum *array = manifest_annotation(r, m, "berth/array");
    berth_error why = {0};
    if (array && batch_parse_array(datum_text(r, array, ""), r->arena, &job->array, &why))
        datum_fail(r, array, "berth/array: %s", why.message);
    for (size_t on = 0; on < G_N_ELEMENTS(AFTER); on++) {
        const datum *after = manifest_annotation(r, m, AFTER[on]);
        const uint32_t before = job->after.count;
        batch_add_dependencies(datum_text(r, after, ""), (berth_ending)on, true, r->arena, job);
        if (after && job->after.count == before) datum_fail(r, after, "%s names no job", AFTER[on]);
    }
    job->begin = datum_time(r, manifest_annotation(r, m, "berth/begin"));
    read_retry(r, m, job);
}

static berth_submission *new_job(reader *r, const manifest *m) {
    berth_submission *job = berth_alloc(r->arena, sizeof *job);
    job->name = m->id.name;
    job->source = datum_source(r, m->root);
    job->labels = datum_labels(r, datum_get(r, m->metadata, "labels"));
    job->annotations = read_annotations(r, m);
    job->queued = datum_time(r, datum_get(r, m->metadata, "creationTimestamp"));
    job->spec = berth_alloc(r->arena, sizeof *job->spec);
    job->spec->namespace_ = m->id.namespace_;
    job->spec->duration = datum_duration(r, manifest_annotation(r, m, "berth/duration"), 0);
    job->spec->non_preemptible = !datum_boolean(r, manifest_annotation(r, m, "berth/preemptible"), true);
    job->spec->checkpoints = datum_boolean(r, manifest_annotation(r, m, "berth/checkpoints"), false);
    job->spec->block_wait = datum_duration(r, manifest_annotation(r, m, "berth/wait-for-block"), 0);
    manifest_job_topology(r, m, job->spec);
    read_conditions(r, m, job);
    return job;
}

static job_origin origin_of(reader *r, const manifest *m, const char *kind) {
    return (job_origin){
        .kind = kind, .uid = datum_text(r, datum_get(r, m->metadata, "uid"), ""), .generated = m->generated};
}

static void refuse_twin(reader *r, const datum *at, const berth_submission *job, const char *name) {
    for (uint32_t i = 0; i < job->spec->pod_sets.count; i++)
        if (g_str_equal(job->spec->pod_sets.items[i]->name, name))
            datum_fail(r, at, "two pod sets are named \"%s\"", name);
}

/* KIND/NAME of the job that owns the object, or NULL. */
static const char *owner_of(reader *r, const manifest *m) {
    DATUM_EACH(r, owner, datum_items(r, datum_get(r, m->metadata, "ownerReferences"))) {
        const char *kind = datum_text(r, datum_get(r, owner, "kind"), "");
        if (manifest_job_kind(r->in, kind, datum_text(r, datum_get(r, owner, "apiVersion"), "batch/v1")))
            return berth_format(r->arena, "%s/%s", kind, datum_text(r, datum_get(r, owner, "name"), ""));
    }
    return NULL;
}

static void read_pod_set(reader *r, const datum *map, const datum *reclaimable, berth_submission *job) {
    datum_warn_unknown(r, map, WORDS("name", "count", "minCount", "template", "topologyRequest"));
    const char *name = datum_name(r, datum_get(r, map, "name"), "main");
    refuse_twin(r, map, job, name);
    berth_pod_set *set = manifest_add_pod_set(r, datum_need(r, map, "template"), job);
    set->name = name;
    set->count = manifest_count(r, datum_get(r, map, "count"), 1);
    set->min_count = datum_integer(r, datum_get(r, map, "minCount"), MIN(1, set->count), set->count, 0);
    int64_t finished = manifest_count(r, datum_get(r, manifest_find(r, reclaimable, "name", name), "count"), 0);
    set->finished = MIN(finished, set->count);
    manifest_topology_request(r, datum_get(r, map, "topologyRequest"), job->spec);
}

/* Kubernetes has two classes built in. They are given as numbers, so the bound on a submitter's priority applies. */
static void resolve_built_in_class(berth_submission *job) {
    if (job->priority_class) return;
    if (!g_strcmp0(job->pod_priority_class, "system-cluster-critical"))
        job->priority = (berth_optional){true, 2000000000};
    if (!g_strcmp0(job->pod_priority_class, "system-node-critical")) job->priority = (berth_optional){true, 2000001000};
}

static void read_priority(reader *r, const manifest *m, berth_submission *job) {
    job->priority = datum_priority(r, datum_get(r, m->spec, "priority"));
    if (job->priority.set) return;
    const datum *reference = datum_get(r, m->spec, "priorityClassRef");
    const datum *name = m->v1beta1 ? datum_get(r, m->spec, "priorityClassName") : datum_get(r, reference, "name");
    bool of_pods = m->v1beta1
                       ? !manifest_says(r, m->spec, "priorityClassSource", "kueue.x-k8s.io/workloadpriorityclass")
                       : manifest_says(r, reference, "kind", "PriorityClass");
    *(of_pods ? &job->pod_priority_class : &job->priority_class) = datum_name(r, name, NULL);
    resolve_built_in_class(job);
}

void manifest_read_workload(reader *r, const manifest *m) {
    const datum *spec = datum_need(r, m->root, "spec");
    datum_warn_unknown(r, spec,
                       m->v1beta1 ? WORDS("podSets", "queueName", "priority", "active", "maximumExecutionTimeSeconds",
                                          "priorityClassName", "priorityClassSource")
                                  : WORDS("podSets", "queueName", "priority", "active", "maximumExecutionTimeSeconds",
                                          "priorityClassRef"));
    berth_submission *job = new_job(r, m);
    job->spec->local_queue = datum_queue_name(r, datum_get(r, spec, "queueName"), "");
    const datum *reclaimable = datum_get(r, m->status, "reclaimablePods");
    datum_items_up_to(r, reclaimable, MANIFEST_MAX_ENTRIES);
    DATUM_EACH(r, item, datum_items_up_to(r, datum_need(r, spec, "podSets"), MANIFEST_MAX_ENTRIES)) {
        read_pod_set(r, item, reclaimable, job);
    }
    if (!job->spec->pod_sets.count) datum_fail(r, spec, "podSets is empty");
    read_priority(r, m, job);
    limit_time(r, datum_get(r, spec, "maximumExecutionTimeSeconds"), job->spec);
    job_origin origin = origin_of(r, m, "Workload");
    origin.owner = owner_of(r, m);
    catalog_define_job(r, &m->id, origin, manifest_standing(r, m, job) ? job : NULL);
}

/* Only a Job can run with fewer pods than it asks for. */
static void read_count(reader *r, const manifest *m, const berth_pod_source *source, const datum *role,
                       berth_pod_set *set, berth_command *command) {
    const datum *wanted = manifest_at(r, role, source->completions, false);
    int64_t replicas = manifest_count(r, manifest_at(r, role, source->replicas, source->resources), 1);
    int64_t parallelism = manifest_count(r, manifest_at(r, role, source->parallelism, false), 1);
    int64_t completions = manifest_count(r, wanted, parallelism);
    set->count = replicas * MIN(parallelism, completions);
    if (wanted) command->completions = replicas * completions;
    if (set->count > INT32_MAX) datum_fail(r, role, "it has more than %d pods", INT32_MAX);
    if (m->job_kind != manifest_batch_job) return;
    int64_t least =
        datum_integer(r, manifest_annotation(r, m, "kueue.x-k8s.io/job-min-parallelism"), 1, parallelism, 0);
    set->min_count = MIN(least, set->count);
    if (!set->count) datum_fail(r, m->spec, "it would run no pods, since parallelism or completions is 0");
}

static const datum *holding(reader *r, datum_kind kind, const char *key, const datum *child) {
    datum *made = berth_alloc(r->arena, sizeof *made), *keyed = berth_alloc(r->arena, sizeof *keyed);
    *keyed = *child;
    keyed->key = key;
    *made = (datum){.kind = kind, .line = child->line};
    BERTH_PUSH(r->arena, made->children, keyed);
    return made;
}

static const datum *template_of(reader *r, const berth_pod_source *source, const datum *role) {
    if (!source->resources) return manifest_at(r, role, source->template_, !source->optional);
    const datum *resources = manifest_at(r, role, source->resources, true);
    if (!resources) return NULL;
    const datum *containers = holding(r, DATUM_LIST, "containers", holding(r, DATUM_MAP, "resources", resources));
    return holding(r, DATUM_MAP, "spec", holding(r, DATUM_MAP, "containers", containers));
}

static void add_role(reader *r, const manifest *m, const berth_pod_source *source, const datum *role,
                     datum_list *templates, berth_submission *job) {
    const datum *template = template_of(r, source, role);
    if (!template) return;
    const char *name = source->name ? source->name : "main";
    if (source->each) {
        const datum key = {.kind = DATUM_SCALAR, .line = role->line, .key = "a pod set's name", .text = role->key};
        const char *given = datum_name(r, source->name ? manifest_at(r, role, source->name, true) : &key, "");
        g_autofree char *lower = g_ascii_strdown(given, -1);
        name = berth_format(r->arena, "%s", lower);
    }
    refuse_twin(r, role, job, name);
    if (templates->count == MANIFEST_MAX_ENTRIES)
        datum_fail(r, role, "it has more than %d pod sets", MANIFEST_MAX_ENTRIES);
    berth_pod_set *set = manifest_add_pod_set(r, template, job);
    set->name = name;
    read_count(r, m, source, role, set, job->commands.items[templates->count]);
    BERTH_PUSH(r->arena, *templates, template);
}

/* Adds the pod sets, and returns their templates. */
static datum_list read_roles(reader *r, const manifest *m, berth_submission *job) {
    datum_list templates = {0};
    for (uint32_t i = 0; i < m->job_kind->pod_count; i++) {
        const berth_pod_source *source = &m->job_kind->pods[i];
        const datum *roles = manifest_at(r, m->root, source->each, false);
        if (!source->each) add_role(r, m, source, m->root, &templates, job);
        DATUM_EACH(r, role, source->name ? datum_items(r, roles) : datum_entries(r, roles)) {
            add_role(r, m, source, role, &templates, job);
        }
    }
    int64_t pods = 0;
    for (uint32_t i = 0; !r->failed && i < templates.count; i++) pods += job->spec->pod_sets.items[i]->count;
    if (!pods) datum_fail(r, m->spec, "it would run no pods");
    return templates;
}

static void warn_retries(reader *r, const datum *spec) {
    const char *consequence = "a job ends when all of its pods have succeeded or one has failed";
    const datum *retries = datum_get(r, spec, "backoffLimit");
    if (manifest_count(r, retries, 0)) datum_unsupported(r, retries, consequence);
    datum_unsupported(r, datum_get(r, spec, "backoffLimitPerIndex"), consequence);
    datum_unsupported(r, datum_get(r, spec, "podFailurePolicy"), consequence);
    datum_unsupported(r, datum_get(r, spec, "successPolicy"), consequence);
}

/* Other programs use a label `queue` too. YuniKorn ignores case, and puts a name that is no path below the root. */
static const char *yunikorn_queue(reader *r, const datum *template) {
    static const char KEY[] = "yunikorn.apache.org/queue";
    const datum *labels = datum_path(r, template, WORDS("metadata", "labels"));
    const datum *value = datum_get(r, labels, KEY);
    if (!value) value = datum_path(r, template, WORDS("metadata", "annotations", KEY));
    const bool sure = value || datum_get(r, labels, "applicationId") ||
                      manifest_says(r, datum_get(r, template, "spec"), "schedulerName", "yunikorn");
    if (!value) value = datum_get(r, labels, "queue");
    g_autofree char *name = g_ascii_strdown(datum_text(r, value, ""), -1);
    const bool is_path = g_str_has_prefix(name, "root.");
    if (!value || !*name || !(sure || is_path)) return NULL;
    datum path = *value;
    path.text = berth_format(r->arena, "%s%s", is_path ? "" : "root.", name);
    return datum_queue_name(r, &path, NULL);
}

static void warn_of_job(reader *r, const datum *spec) {
    datum_warn_unknown(r, spec,
                       WORDS("template", "parallelism", "completions", "activeDeadlineSeconds", "suspend", "selector",
                             "manualSelector", "completionMode", "backoffLimit", "backoffLimitPerIndex", "managedBy",
                             "maxFailedIndexes", "podFailurePolicy", "successPolicy", "podReplacementPolicy",
                             "ttlSecondsAfterFinished"));
    if (!r->verbatim) warn_retries(r, spec);
}

berth_submission *manifest_job(reader *r, const manifest *m) {
    const berth_job_kind *kind = m->job_kind;
    const datum *spec = datum_need(r, m->root, "spec");
    if (kind == manifest_batch_job) warn_of_job(r, spec);
    const datum *manager = manifest_at(r, m->root, kind->managed_by, false);
    if (r->verbatim && manager && g_strcmp0(manager->text, kind->controller) != 0)
        datum_fail(r, manager, "managedBy names another controller, which Berth cannot follow; remove it");
    manifest_warn_not_running(r, m);
    berth_submission *job = new_job(r, m);
    const datum_list templates = read_roles(r, m, job);
    const datum *template = templates.count ? templates.items[0] : NULL;
    const char *queue = datum_queue_name(r, label(r, m, "berth/queue"), NULL);
    if (!queue) queue = yunikorn_queue(r, template);
    job->spec->local_queue = datum_queue_name(r, label(r, m, "kueue.x-k8s.io/queue-name"), queue ? NULL : "default");
    if (!job->spec->local_queue) job->spec->queue = queue;

    job->priority_class = datum_name(r, label(r, m, "kueue.x-k8s.io/priority-class"), NULL);
    job->pod_priority_class = "";
    DATUM_EACH(r, each, templates) {
        if (!*job->pod_priority_class)
            job->pod_priority_class = datum_name(r, datum_path(r, each, WORDS("spec", "priorityClassName")), "");
    }
    resolve_built_in_class(job);
    limit_time(r, label(r, m, "kueue.x-k8s.io/max-exec-time-seconds"), job->spec);
    limit_time(r, manifest_at(r, m->root, kind->deadline, false), job->spec);
    if (!r->verbatim) limit_time(r, datum_path(r, template, WORDS("spec", "activeDeadlineSeconds")), job->spec);
    return job;
}

static bool has_ended(reader *r, const manifest *m) {
    const char *text = m->status ? datum_json_text(r, m->status) : NULL;
    if (!text) return false;
    json_auto_t *object = json_pack("{s:o*}", "status", json_loads(text, 0, NULL));
    return berth_manifest_test(object, m->job_kind->succeeded) || berth_manifest_test(object, m->job_kind->failed);
}

/* What another job made, as a JobSet makes Jobs, is a part of that one. */
void manifest_read_job(reader *r, const manifest *m) {
    const datum_list containers = datum_items(r, datum_path(r, m->spec, WORDS("template", "spec", "containers")));
    if (r->in->keeps_manifests && m->job_kind != manifest_batch_job)
        datum_fail(r, m->root, "only a Job can be submitted; create it with kubectl, and Berth will queue it");
    r->verbatim = r->in->keeps_manifests && containers.count && datum_get(r, containers.items[0], "image");
    berth_submission *job = manifest_job(r, m);
    if (r->verbatim && !r->failed) job->commands.items[0]->manifest = datum_json_text(r, m->root);
    r->verbatim = false;
    const bool counts = !has_ended(r, m) && !owner_of(r, m);
    catalog_define_job(r, &m->id, origin_of(r, m, m->job_kind->kind), counts ? job : NULL);
}
