/* Creates the suspended Job of a job from `berth submit`. Unless the submitter is an admin of the host it is created in
 * their name, so that Berth's own rights lend them nothing. Their shell's environment stays out of it. */
#include "executor.h"
#include "job_placement.h"
#include "pod_template.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

/* With the job's id and the host's, a name stays within the 63 characters of a label. */
enum { NAME_LETTERS = 32, LABEL_LETTERS = 63 };

static const char *slug(berth_arena *arena, const char *text, size_t most) {
    g_autoptr(GString) made = g_string_new(NULL);
    for (; *text && made->len < most; text++)
        if (g_ascii_isalnum(*text))
            g_string_append_c(made, g_ascii_tolower(*text));
        else if (made->len && !g_str_has_suffix(made->str, "-"))
            g_string_append_c(made, '-');
    if (g_str_has_suffix(made->str, "-")) g_string_truncate(made, made->len - 1);
    return berth_format(arena, "%s", made->len ? made->str : "job");
}

const char *created_name(const executor *self, const berth_job *job) {
    berth_arena *scratch = berth_scratch(self->plugin);
    return berth_format(scratch, "%s-%s", slug(scratch, berth_job_name(job), NAME_LETTERS),
                        executor_tag(self, berth_job_number(job)));
}

/* Kubernetes wants a limit equal to the request for whatever cannot be overcommitted. */
static void add_requests(json_t *container, const berth_amounts *requests) {
    for (uint32_t i = 0; i < requests->count; i++) {
        const berth_named_amount *each = &requests->items[i];
        json_t *amount = json_sprintf("%" PRId64 "%s", each->value, berth_resource_scale(each->name) > 1 ? "m" : "");
        JOB_PUT(container, amount, "resources", "requests", each->name);
        if (strchr(each->name, '/') || g_str_has_prefix(each->name, "hugepages-"))
            JOB_PUT(container, json_incref(amount), "resources", "limits", each->name);
    }
}

static json_t *term_of(const berth_selector *selector) {
    json_t *labels = json_array(), *fields = json_array();
    for (uint32_t i = 0; i < selector->requirements.count; i++) {
        const berth_requirement *test = selector->requirements.items[i];
        json_t *values = json_array();
        for (uint32_t k = 0; k < test->values.count; k++)
            json_array_append_new(values, json_string(test->values.items[k]));
        json_array_append_new(g_str_equal(test->key, "metadata.name") ? fields : labels,
                              json_pack("{s:s, s:s, s:o}", "key", test->key, "operator",
                                        berth_label_operator_name(test->operator_), "values", values));
    }
    return json_pack("{s:o, s:o}", "matchExpressions", labels, "matchFields", fields);
}

static json_t *from_command(const berth_pod_set *pods, const berth_command *command, berth_arena *arena,
                            berth_error *err) {
    json_auto_t *container = json_pack("{s:s}", "name", "main"), *terms = json_array();
    add_requests(container, &pods->requests);
    json_t *pod = json_pack("{s:s, s:[O]}", "restartPolicy", "Never", "containers", container);
    for (uint32_t i = 0; i < pods->affinity.count; i++) json_array_append_new(terms, term_of(pods->affinity.items[i]));
    if (pods->affinity.count) JOB_PUT(pod, json_incref(terms), PLACEMENT_TERMS);
    json_auto_t *object = json_pack("{s:{s:I, s:I, s:s, s:i, s:{s:o}}}", "spec", "parallelism", (json_int_t)pods->count,
                                    "completions", (json_int_t)MAX(pods->count, command->completions), "completionMode",
                                    "Indexed", "backoffLimit", 0, "template", "spec", pod);
    if (pods->count > 1 && command->completions <= pods->count) job_set_mark(object, TOGETHER_MARK, "true");
    return template_set_command(object, command, arena, err) ? NULL : json_incref(object);
}

/* Of the metadata, only the labels and the user's annotations are kept. */
static json_t *from_manifest(const berth_job_kind *kind, const char *text, berth_error *err) {
    json_auto_t *given = json_loads(text, 0, NULL);
    if (!json_is_object(JSON_AT(given, "spec", "template", "spec"))) {
        berth_fail(err, "its manifest is not that of a Job");
        return NULL;
    }
    JOB_PUT(given, NULL, "spec", "managedBy");
    placement_undo(kind, given);
    const char *const marks[] = {JOB_MARK, ATTEMPT_MARK, STOPPED_MARK, STATUS_MARK, TOGETHER_MARK};
    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++) job_set_mark(given, marks[i], NULL);
    return json_pack("{s:{s:O*, s:O*}, s:O}", "metadata", "labels", JSON_AT(given, "metadata", "labels"), "annotations",
                     JSON_AT(given, "metadata", "annotations"), "spec", JSON_AT(given, "spec"));
}

/* The spec has what the manifest said, and then what the options of `berth submit` added. */
static void apply_spec(json_t *object, const berth_job_spec *spec) {
    const berth_pod_set *pods = spec->pod_sets.items[0];
    json_t *pod = JSON_AT(object, "spec", "template", "spec");
    for (uint32_t i = 0; i < pods->node_selector.count; i++) {
        const berth_label *label = &pods->node_selector.items[i];
        JOB_PUT(pod, json_string(label->value), "nodeSelector", label->name);
    }
    placement_tolerate(pod, &pods->tolerations, (uint32_t)json_array_size(JSON_AT(pod, "tolerations")));
    if (spec->grace.set)
        JOB_PUT(pod, json_integer(berth_add(spec->grace.value, 999) / 1000), "terminationGracePeriodSeconds");
}

/* Otherwise each of Berth's retries would hold all of Kubernetes', on the node that has just failed. */
static void leave_retries_to_berth(json_t *spec) {
    JOB_PUT(spec, json_integer(0), "backoffLimit");
    if (JSON_AT(spec, "backoffLimitPerIndex")) JOB_PUT(spec, json_integer(0), "backoffLimitPerIndex");
    JOB_PUT(spec, json_string("Never"), "template", "spec", "restartPolicy");
}

/* A pod that the cluster takes away has not failed. Kubernetes allows the rule only where containers are not restarted.
 */
static void excuse_disruptions(json_t *spec) {
    if (!JSON_AT(spec, "podFailurePolicy") && !JSON_AT(spec, "podReplacementPolicy") &&
        !g_strcmp0(JSON_TEXT(spec, "template", "spec", "restartPolicy"), "Never"))
        JOB_PUT(spec,
                json_pack("[{s:s, s:[{s:s}]}]", "action", "Ignore", "onPodConditions", "type", "DisruptionTarget"),
                "podFailurePolicy", "rules");
}

static void set_metadata(const executor *self, const berth_job *job, json_t *object) {
    const berth_job_spec *spec = berth_job_wants(job);
    const char *queue = spec->local_queue ? spec->local_queue : spec->queue;
    JOB_PUT(object, json_string("batch/v1"), "apiVersion");
    JOB_PUT(object, json_string("Job"), "kind");
    JOB_PUT(object, json_string(created_name(self, job)), "metadata", "name");
    JOB_PUT(object, NULL, "metadata", "labels", KUEUE_LABEL);
    JOB_PUT(object, json_string(slug(berth_scratch(self->plugin), queue, LABEL_LETTERS)), "metadata", "labels",
            QUEUE_LABEL);
    job_set_mark(object, "berth/name", berth_job_name(job));
    job_set_mark(object, CREATED_MARK, executor_attempt_tag(self, job));
}

static json_t *build(const executor *self, const berth_job *job, const berth_record *record, berth_error *err) {
    berth_arena *scratch = berth_scratch(self->plugin);
    const berth_job_spec *spec = berth_job_wants(job);
    if (spec->pod_sets.count != 1 || record->commands.count != 1) {
        berth_fail(err, "a Job has one kind of pod, and this job has %u; submit each by itself", spec->pod_sets.count);
        return NULL;
    }
    const berth_command *command = record->commands.items[0];
    json_auto_t *object = command->manifest ? from_manifest(self->kinds[0].row, command->manifest, err)
                                            : from_command(spec->pod_sets.items[0], command, scratch, err);
    if (!object || terms_check(self->plugin, record, err)) return NULL;
    set_metadata(self, job, object);
    apply_spec(object, spec);
    template_introduce(object, job, scratch);
    if (gang_prepare(self, job, object, err) || (command->warning && template_allow_warning(object, err))) return NULL;
    limit_ranges_forestall(self->limits, spec->namespace_, object);
    if (berth_job_retries(job)) leave_retries_to_berth(JSON_AT(object, "spec"));
    excuse_disruptions(JSON_AT(object, "spec"));
    JOB_PUT(object, json_true(), "spec", "suspend");
    return json_incref(object);
}

/* The plugin's own user says something about the host's only on the host's machine. */
static bool is_admin(const executor *self, const berth_record *record) {
    return record->uid.set && (!record->uid.value || (berth_state_dir(self->plugin) && record->uid.value == geteuid()));
}

static void give_up(tie *self, const char *why) {
    set_text(&self->rejection, why);
    work_end(self);
}

static void on_record(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    tie *self = context;
    const berth_job *job = berth_find_job(berth_replica(plugin), self->job);
    if (refusal || !job) {
        work_fail(self, refusal ? refusal->message : NULL, refusal && g_str_equal(refusal->code, "not-found"));
        return;
    }
    const berth_record *record = ((const berth_reply_record *)reply)->record;
    const bool admin = is_admin(self->owner, record);
    berth_error err;
    json_auto_t *object = build(self->owner, job, record, &err);
    if (!object || (!admin && (!record->user || !*record->user))) {
        give_up(self, object ? "it has no submitter in whose name to create it" : err.message);
        return;
    }
    berth_arena *scratch = berth_scratch(plugin);
    const char *path = berth_format(scratch, "/apis/batch/v1/namespaces/%s/jobs?fieldValidation=Strict",
                                    api_escape(scratch, berth_job_wants(job)->namespace_));
    work_send(self,
              &(api_request){.method = "POST", .path = path, .body = object, .as_user = admin ? NULL : record->user});
}

static void fetch_record(tie *self, berth_reply_fn *then) {
    work_begin(self);
    berth_request(self->owner->plugin, BERTH_REQUEST_RECORD_FETCH, &(berth_request_record_fetch){.job = self->job},
                  then, self);
}

void create_job(tie *self) { fetch_record(self, on_record); }

/* A job whose record is lost must still be stopped and reported. */
static void on_terms(berth_plugin *plugin, const void *reply, const berth_error *refusal, void *context) {
    tie *self = context;
    if (refusal && g_str_equal(refusal->code, "unavailable")) {
        work_fail(self, refusal->message, false);
        return;
    }
    self->terms = terms_new(plugin, reply ? ((const berth_reply_record *)reply)->record : NULL);
    work_end(self);
}

void create_terms(tie *self) { fetch_record(self, on_terms); }
