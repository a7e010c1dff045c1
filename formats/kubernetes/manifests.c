/* Finds the objects in a file of manifests and hands each to the reader of its kind. */
#include "formats/kubernetes/kinds.h"

#include "formats/yunikorn/yunikorn.h"

#include <string.h>

typedef enum { UNNAMED, CLUSTER_WIDE, NAMESPACED, GENERATABLE } naming;

typedef struct {
    const char *kind;
    const char *const *versions;
    naming naming;
    void (*read)(reader *r, const manifest *m);
} known_kind;

typedef struct {
    reader r;            /* first, since yaml_read hands back nothing else */
    bool understood;     /* whether it has given an object, or a list that says there is none */
    const char *skipped; /* why the first object that was not read was not, or NULL */
} manifest_file;

static const char *const kueue[] = {"kueue.x-k8s.io/v1beta1", "kueue.x-k8s.io/v1beta2", NULL};

static const known_kind known_kinds[] = {
    {"Workload", kueue, GENERATABLE, manifest_read_workload},
    {"JobKind", WORDS(JOB_KIND_VERSION), UNNAMED, manifest_read_job_kind},
    {"ResourceFlavor", kueue, CLUSTER_WIDE, manifest_read_flavor},
    {"Topology", WORDS("kueue.x-k8s.io/v1alpha1", "kueue.x-k8s.io/v1beta1", "kueue.x-k8s.io/v1beta2"), CLUSTER_WIDE,
     manifest_read_topology},
    {"Cohort", kueue, CLUSTER_WIDE, manifest_read_cohort},
    {"ClusterQueue", kueue, CLUSTER_WIDE, manifest_read_cluster_queue},
    {"LocalQueue", kueue, NAMESPACED, manifest_read_local_queue},
    {"WorkloadPriorityClass", kueue, CLUSTER_WIDE, manifest_read_priority_class},
    {"PriorityClass", WORDS("scheduling.k8s.io/v1"), CLUSTER_WIDE, manifest_read_pod_priority_class},
    {"Namespace", WORDS("v1"), CLUSTER_WIDE, manifest_read_namespace},
    {"Node", WORDS("v1"), CLUSTER_WIDE, manifest_read_node},
    {"Configuration", WORDS("config.kueue.x-k8s.io/v1beta1", "config.kueue.x-k8s.io/v1beta2"), UNNAMED,
     manifest_read_configuration},
};

static const known_kind *find_kind(const char *kind, const char *version) {
    for (const known_kind *known = known_kinds; known < known_kinds + G_N_ELEMENTS(known_kinds); known++)
        if (g_str_equal(known->kind, kind) && manifest_same_group(known->versions[0], version)) return known;
    return NULL;
}

static void read_identity(reader *r, const known_kind *known, manifest *m) {
    m->metadata = datum_need(r, m->root, "metadata");
    const datum *prefix = datum_get(r, m->metadata, "generateName");
    m->generated = known->naming == GENERATABLE && prefix && !datum_get(r, m->metadata, "name");
    m->id.name = datum_need_name(r, m->metadata, m->generated ? "generateName" : "name");
    size_t length = strlen(m->id.name);
    if (m->generated && g_str_has_suffix(m->id.name, "-"))
        m->id.name = berth_format(r->arena, "%.*s", (int)length - 1, m->id.name);
    if (known->naming != CLUSTER_WIDE)
        m->id.namespace_ = datum_name(r, datum_get(r, m->metadata, "namespace"), "default");
    r->subject = berth_format(r->arena, "%s \"%s\"", known->kind, m->id.name);
    datum_warn_unknown(r, m->metadata,
                       WORDS("name", "namespace", "labels", "annotations", "generateName", "uid", "creationTimestamp",
                             "resourceVersion", "generation", "ownerReferences", "finalizers", "managedFields",
                             "deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"));
}

static void read_known(reader *r, const datum *root, const known_kind *known, const char *version) {
    manifest m = {.id = {.at = root, .name = ""}, .root = root, .v1beta1 = g_str_has_suffix(version, "/v1beta1")};
    m.job_kind = manifest_job_kind(r->in, known->kind, version);
    r->subject = known->kind;
    if (known->naming != UNNAMED) {
        read_identity(r, known, &m);
        datum_warn_unknown(r, root,
                           WORDS("apiVersion", "kind", "metadata", "spec", "status", "value", "description",
                                 "globalDefault", "preemptionPolicy"));
    }
    if (!g_strv_contains(known->versions, version)) {
        g_autofree char *versions = g_strjoinv(", ", (char **)known->versions);
        datum_fail(r, root, "apiVersion \"%.64s\" is not supported (supported: %s)", version, versions);
    }
    m.spec = datum_get(r, root, "spec");
    m.status = datum_get(r, root, "status");
    known->read(r, &m);
    r->subject = NULL;
}

bool manifest_read_served(reader *r, const datum *root) {
    const char *version = datum_text(r, datum_need(r, root, "apiVersion"), "");
    const known_kind *known = find_kind(datum_text(r, datum_need(r, root, "kind"), ""), version);
    if (!known || known->naming == UNNAMED || known->naming == GENERATABLE) return false;
    read_known(r, root, known, version);
    return true;
}

static void note_content(manifest_file *file) { file->understood = file->r.in->has_content = true; }

static void read_kueue_settings(reader *r, const datum *root) {
    const char *version = datum_text(r, datum_need(r, root, "apiVersion"), "");
    const known_kind *known = find_kind("Configuration", version);
    if (known)
        read_known(r, root, known, version);
    else
        datum_fail(r, root, "this is not Kueue's Configuration");
}

/* Kueue and YuniKorn keep their own files in ConfigMaps. */
static bool read_wrapped(reader *r, const datum *root, const char *kind) {
    const datum *data = g_str_equal(kind, "ConfigMap") ? datum_get(r, root, "data") : NULL;
    const datum *settings = datum_get(r, data, "controller_manager_config.yaml");
    if (!settings || !settings->text || !strstr(settings->text, "config.kueue.x-k8s.io/"))
        return yunikorn_find(r, root);
    yaml_read_within(r, settings, read_kueue_settings);
    return true;
}

static void skip(manifest_file *file, const datum *root, const char *kind, const char *version) {
    reader *r = &file->r;
    const char *why =
        g_str_equal(kind, "ConfigMap")
            ? "a ConfigMap is read only if it holds YuniKorn's queues.yaml or Kueue's Configuration"
            : berth_format(r->arena, "kind \"%.64s\" of %.64s is not one that Berth reads", kind, version);
    datum_warn(r, root, "%s; it is skipped", why);
    if (!file->skipped) file->skipped = why;
}

/* The API server leaves kind and version out of the items of a JobList and the like, so they are handed down. */
static void read_object(manifest_file *file, const datum *root, const char *kind, const char *version) {
    reader *r = &file->r;
    kind = datum_text(r, datum_get(r, root, "kind"), kind);
    version = datum_text(r, datum_get(r, root, "apiVersion"), version);
    const known_kind *known = find_kind(kind, version);
    const berth_job_kind *row = manifest_job_kind(r->in, kind, version);
    if (row) {
        read_known(r, root, &(known_kind){row->kind, WORDS(row->api_version), GENERATABLE, manifest_read_job}, version);
        note_content(file);
    } else if (known) {
        read_known(r, root, known, version);
        note_content(file);
    } else if (g_str_equal(kind, "List") || (g_str_has_suffix(kind, "List") && datum_get(r, root, "items"))) {
        g_autofree char *item_kind = g_strndup(kind, strlen(kind) - strlen("List"));
        const datum_list items = datum_items(r, datum_get(r, root, "items"));
        file->understood |= !items.count;
        DATUM_EACH(r, item, items) { read_object(file, item, item_kind, *item_kind ? version : ""); }
    } else if (read_wrapped(r, root, kind)) {
        note_content(file);
    } else if (!*kind) {
        datum_fail(r, root, "not a Kubernetes manifest: it has no \"kind\", and it holds no queues of YuniKorn's");
    } else if (!*version) {
        datum_fail(r, root, "not a Kubernetes manifest: it has no \"apiVersion\"");
    } else {
        skip(file, root, kind, version);
    }
}

static void read_document(reader *r, const datum *document) {
    manifest_file *file = (manifest_file *)r;
    datum_list objects = document->kind == DATUM_LIST ? document->children : (datum_list){&document, 1, 0};
    file->understood |= !objects.count;
    DATUM_EACH(r, object, objects) { read_object(file, object, "", ""); }
}

int input_read_manifests(input *in, const char *path, berth_error *err) {
    manifest_file file = {.r = input_reader(in, path, err)};
    yaml_read(&file.r, path, read_document);
    if (!file.understood)
        datum_fail(&file.r, NULL, "nothing was read: %s", file.skipped ? file.skipped : "the file is empty");
    return file.r.failed ? -1 : 0;
}
