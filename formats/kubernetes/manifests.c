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

static const char *const kueue[] = {"kueue.x-k8s.io/v1beta1", "kueue.x-k8s.io/v1beta2", NULL};

static const known_kind known_kinds[] = {
    {"Workload", kueue, GENERATABLE, manifest_read_workload},
    {"Job", WORDS("batch/v1"), GENERATABLE, manifest_read_job},
    {"ResourceFlavor", kueue, CLUSTER_WIDE, manifest_read_flavor},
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

/* Another project's kind may have the same name, as Volcano's Job does, so the API group must match as well. */
static const known_kind *find_kind(const char *kind, const char *version) {
    for (const known_kind *known = known_kinds; known < known_kinds + G_N_ELEMENTS(known_kinds); known++) {
        size_t group = strcspn(known->versions[0], "/");
        if (g_str_equal(known->kind, kind) && strncmp(known->versions[0], version, group + 1) == 0) return known;
    }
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

/* The API server leaves kind and version out of the items of a JobList and the like, so they are handed down. */
static void read_object(reader *r, const datum *root, const char *kind, const char *version) {
    kind = datum_text(r, datum_get(r, root, "kind"), kind);
    version = datum_text(r, datum_get(r, root, "apiVersion"), version);
    if (!*kind || (!*version && !g_str_equal(kind, "List"))) {
        datum_fail(r, root, "not a Kubernetes manifest: it has no \"%s\"", *kind ? "apiVersion" : "kind");
        return;
    }
    const known_kind *known = find_kind(kind, version);
    if (known) {
        read_known(r, root, known, version);
    } else if (g_str_equal(kind, "List") || (g_str_has_suffix(kind, "List") && datum_get(r, root, "items"))) {
        g_autofree char *item_kind = g_strndup(kind, strlen(kind) - strlen("List"));
        DATUM_EACH(r, item, datum_items(r, datum_get(r, root, "items"))) {
            read_object(r, item, item_kind, *item_kind ? version : "");
        }
    } else {
        datum_warn(r, root, "kind \"%.64s\" of %.64s is not one that Berth reads, and is skipped", kind, version);
    }
}

static void read_document(reader *r, const datum *document) {
    if (document->kind == DATUM_MAP && datum_get(r, document, "partitions") && !datum_get(r, document, "kind")) {
        yunikorn_read(r, document);
        return;
    }
    datum_list objects = document->kind == DATUM_LIST ? document->children : (datum_list){&document, 1, 0};
    DATUM_EACH(r, object, objects) { read_object(r, object, "", ""); }
}

int input_read_manifests(input *in, const char *path, berth_error *err) {
    reader r = input_reader(in, path, err);
    yaml_read(&r, path, read_document);
    return r.failed ? -1 : 0;
}
