/* Keeps one definition of each object across all files. A replacement takes the place of what it replaces. */
#include "formats/input/catalog.h"

#include "formats/tree/tree.h"
#include "schemas/codec/codec.h"

#include <string.h>

typedef struct {
    const char *source;
    uint32_t index; /* in the list of its kind */
} definition;

typedef struct {
    const char *place;
    berth_object_kind kind;
    const char *name;
} reference;

typedef struct {
    berth_submission *job;
    job_origin origin;
} job_entry;

struct catalog {
    GHashTable *definitions; /* "kind/name" or "kind/namespace/name" to definition */
    GHashTable *owners;      /* "namespace/kind/name" of the jobs whose Workloads were read */
    BERTH_LIST(reference) references;
    BERTH_LIST(job_entry) jobs;
    berth_policy *suggested;
};

catalog *catalog_new(void) {
    catalog *self = g_new0(catalog, 1);
    self->definitions = g_hash_table_new(g_str_hash, g_str_equal);
    self->owners = g_hash_table_new(g_str_hash, g_str_equal);
    return self;
}

void catalog_free(catalog *self) {
    g_hash_table_destroy(self->definitions);
    g_hash_table_destroy(self->owners);
    g_free(self);
}

/* The index that the object takes in its list: `count` if it is new. */
static uint32_t claim(reader *r, const object_identity *id, const char *kind, uint32_t count) {
    GHashTable *definitions = r->in->catalog->definitions;
    const char *key = id->namespace_ ? berth_format(r->arena, "%s/%s/%s", kind, id->namespace_, id->name)
                                     : berth_format(r->arena, "%s/%s", kind, id->name);
    definition *known = g_hash_table_lookup(definitions, key);
    if (!known) {
        known = berth_alloc(r->arena, sizeof *known);
        known->index = count;
        g_hash_table_insert(definitions, (char *)key, known);
    } else if (id->exclusive) {
        datum_fail(r, id->at, "defined twice, first at %s", known->source);
    } else {
        datum_warn(r, id->at, "defined twice; this replaces the one at %s", known->source);
    }
    known->source = datum_source(r, id->at);
    return known->index;
}

#define PUT(r, id, kind, list, value)                                                                                  \
    do {                                                                                                               \
        uint32_t index = claim(r, id, kind, (list).count);                                                             \
        if (index == (list).count) BERTH_PUSH((r)->arena, list, value);                                                \
        (list).items[index] = (value);                                                                                 \
    } while (0)

void catalog_define(reader *r, const object_identity *id, berth_object_kind kind, void *object) {
    berth_config *config = &r->in->config;
    const char *word = codec_words_object_kind[kind];
    switch (kind) {
    case BERTH_OBJECT_KIND_QUEUE: PUT(r, id, word, config->queues, object); break;
    case BERTH_OBJECT_KIND_COHORT: PUT(r, id, word, config->cohorts, object); break;
    case BERTH_OBJECT_KIND_FLAVOR: PUT(r, id, word, config->flavors, object); break;
    case BERTH_OBJECT_KIND_POOL: PUT(r, id, word, config->pools, object); break;
    case BERTH_OBJECT_KIND_TOPOLOGY: PUT(r, id, word, config->topologies, object); break;
    case BERTH_OBJECT_KIND_NODE: PUT(r, id, word, config->nodes, object); break;
    case BERTH_OBJECT_KIND_LOCAL_QUEUE: PUT(r, id, word, config->local_queues, object); break;
    case BERTH_OBJECT_KIND_NAMESPACE: PUT(r, id, word, config->namespaces, object); break;
    case BERTH_OBJECT_KIND_PRIORITY_CLASS: PUT(r, id, word, config->priority_classes, object); break;
    case BERTH_OBJECT_KIND_POD_PRIORITY_CLASS: PUT(r, id, word, config->pod_priority_classes, object); break;
    }
}

const char *catalog_source(reader *r, berth_object_kind kind, const char *name) {
    g_autofree char *key = g_strconcat(codec_words_object_kind[kind], "/", name, NULL);
    const definition *known = g_hash_table_lookup(r->in->catalog->definitions, key);
    return known ? known->source : NULL;
}

void catalog_define_policy(reader *r, const object_identity *id, berth_policy policy) {
    claim(r, id, "policy", 0);
    r->in->config.policy = berth_alloc(r->arena, sizeof policy);
    *r->in->config.policy = policy;
}

void catalog_suggest_order(reader *r, berth_order order) {
    r->in->catalog->suggested = berth_alloc(r->arena, sizeof(berth_policy));
    r->in->catalog->suggested->order = order;
}

void catalog_settle_policy(input *in) {
    if (!in->config.policy) in->config.policy = in->catalog->suggested;
}

void catalog_define_job(reader *r, const object_identity *id, job_origin origin, berth_submission *job) {
    catalog *self = r->in->catalog;
    job_entry entry = {job, origin};
    if (origin.owner)
        g_hash_table_add(self->owners, (char *)berth_format(r->arena, "%s/%s", id->namespace_, origin.owner));
    if (origin.generated)
        BERTH_PUSH(r->arena, self->jobs, entry);
    else
        PUT(r, id, origin.kind, self->jobs, entry);
}

void catalog_require(reader *r, const datum *at, berth_object_kind kind, const char *name) {
    const char *place = berth_format(r->arena, "%s: %s", datum_source(r, at), r->subject ? r->subject : "it");
    BERTH_PUSH(r->arena, r->in->catalog->references, (reference){place, kind, name});
}

static int compare_text(gconstpointer a, gconstpointer b) { return strcmp(*(char *const *)a, *(char *const *)b); }

static int fail_undefined(const input *in, const reference *wanted, berth_error *err) {
    const char *kind = codec_words_object_kind[wanted->kind];
    g_autofree char *prefix = g_strconcat(kind, "/", NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree gpointer *keys = g_hash_table_get_keys_as_array(in->catalog->definitions, NULL);
    for (gpointer *key = keys; *key; key++)
        if (g_str_has_prefix(*key, prefix)) g_ptr_array_add(names, (char *)*key + strlen(prefix));
    g_ptr_array_sort(names, compare_text);
    return berth_fail(err, "%s names %s \"%s\", which is not defined (defined: %s)", wanted->place, kind, wanted->name,
                      name_list(in->arena, &(berth_strings){(const char **)names->pdata, names->len, 0}));
}

int catalog_check_references(input *in, berth_error *err) {
    const catalog *self = in->catalog;
    bool implies_default = false;
    for (uint32_t i = 0; i < self->references.count; i++) {
        const reference *wanted = &self->references.items[i];
        g_autofree char *key = g_strconcat(codec_words_object_kind[wanted->kind], "/", wanted->name, NULL);
        if (g_hash_table_contains(self->definitions, key)) continue;
        if (!g_str_equal(key, "flavor/default")) return fail_undefined(in, wanted, err);
        implies_default = true;
    }
    if (implies_default) BERTH_ADD(in->arena, in->config.flavors)->name = "default";
    return 0;
}

static int compare_uids(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
    return strcmp(((const job_entry *)a)->origin.uid, ((const job_entry *)b)->origin.uid);
}

/* A dump of a cluster holds both a Job and the Workload that Kueue made for it, and they are one job. */
static bool has_workload(const catalog *self, const job_entry *entry) {
    g_autofree char *key = g_strjoin("/", entry->job->spec->namespace_, entry->origin.kind, entry->job->name, NULL);
    return g_hash_table_contains(self->owners, key);
}

void catalog_list_jobs(input *in) {
    catalog *self = in->catalog;
    g_qsort_with_data(self->jobs.items, (gint)self->jobs.count, sizeof(job_entry), compare_uids, NULL); /* stable */
    for (uint32_t i = 0; i < self->jobs.count; i++) {
        const job_entry *entry = &self->jobs.items[i];
        if (entry->job && !has_workload(self, entry)) BERTH_PUSH(in->arena, in->jobs, entry->job);
    }
}
