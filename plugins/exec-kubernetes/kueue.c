/* An object that came from the cluster says so in its `source`, so that a deletion is noticed even after a restart.
 * Any other object is a file's, and is neither replaced nor deleted. Changes go to the host together; if it refuses
 * them they go one by one, so that a bad object holds back no other. */
#include "kueue.h"

#include "mirror.h"

#include <berth/manifests.h>
#include <glib.h>

#define SOURCE "kubernetes:"
#define KUEUE(kind, resource, object_kind)                                                                             \
    { kind, "/apis/kueue.x-k8s.io/v1beta2/" resource, "/apis/kueue.x-k8s.io/v1beta1/" resource, NULL, object_kind }

enum { GATHER_MS = 100, AGAIN_MS = 2000 };

/* Those with a version are Kubernetes' own, and are followed only while it has the first. */
static const struct {
    const char *kind, *path, *older_path, *version;
    berth_object_kind object_kind;
} kinds[] = {
    KUEUE("ClusterQueue", "clusterqueues", BERTH_OBJECT_KIND_QUEUE),
    KUEUE("LocalQueue", "localqueues", BERTH_OBJECT_KIND_LOCAL_QUEUE),
    KUEUE("Cohort", "cohorts", BERTH_OBJECT_KIND_COHORT),
    KUEUE("ResourceFlavor", "resourceflavors", BERTH_OBJECT_KIND_FLAVOR),
    KUEUE("Topology", "topologies", BERTH_OBJECT_KIND_TOPOLOGY),
    KUEUE("WorkloadPriorityClass", "workloadpriorityclasses", BERTH_OBJECT_KIND_PRIORITY_CLASS),
    {"Namespace", "/api/v1/namespaces", NULL, "v1", BERTH_OBJECT_KIND_NAMESPACE},
    {"PriorityClass", "/apis/scheduling.k8s.io/v1/priorityclasses", NULL, "scheduling.k8s.io/v1",
     BERTH_OBJECT_KIND_POD_PRIORITY_CLASS},
};
enum { KINDS = G_N_ELEMENTS(kinds) };

typedef enum { CHANGED, SENT, SUSPECT, APPLIED, REFUSED } progress;

typedef struct {
    json_t *object; /* without what changes by itself */
    progress progress;
} entry;

typedef struct {
    kueue *owner;
    size_t index;
    mirror *watch;
    GHashTable *entries; /* by source */
    GHashTable *sources; /* by uid */
} follower;

struct kueue {
    api *server;
    berth_plugin *plugin;
    follower followers[KINDS];
    berth_timer *next;
    GHashTable *problems; /* by source, as last logged */
    GHashTable *tried;    /* the sources whose deletion was asked for in this pass */
    char *deleting;       /* the source that the open request deletes */
    guint sent;           /* how many objects it applies */
};

static void entry_free(void *data) {
    json_decref(((entry *)data)->object);
    g_free(data);
}

static char *source_of(size_t kind, const char *namespace_, const char *name) {
    return g_strconcat(SOURCE, kinds[kind].kind, "/", namespace_ ? namespace_ : "", namespace_ ? "/" : "", name, NULL);
}

static void complain(kueue *self, const char *source, const char *what, const char *why) {
    if (!g_strcmp0(g_hash_table_lookup(self->problems, source), why)) return;
    g_hash_table_insert(self->problems, g_strdup(source), g_strdup(why));
    berth_log_at(self->plugin, BERTH_LOG_WARNING, "%s %s: %s", source, what, why);
}

static void move_entries(kueue *self, progress from, progress to, const char *refusal) {
    for (follower *each = self->followers; each < self->followers + KINDS; each++) {
        GHashTableIter all;
        g_hash_table_iter_init(&all, each->entries);
        for (void *source, *data; g_hash_table_iter_next(&all, &source, &data);) {
            if (((entry *)data)->progress != from) continue;
            ((entry *)data)->progress = to;
            if (to == APPLIED) g_hash_table_remove(self->problems, source);
            if (to == REFUSED) complain(self, source, "is skipped", refusal);
        }
    }
}

void kueue_tend(kueue *self) { berth_timer_within(self->next, GATHER_MS); }

/* What was refused may have been so because of another object, as in a cycle of cohorts. */
static void note_change(kueue *self) {
    move_entries(self, REFUSED, SUSPECT, NULL);
    kueue_tend(self);
}

static void on_changed(void *context, const char *uid, json_t *object) {
    follower *self = context;
    const json_t *metadata = JSON_AT(object, "metadata");
    const char *name = JSON_TEXT(metadata, "name"), *version = kinds[self->index].version;
    /* Berth has these built in. As classes they would let any user ask for such a priority. */
    if (!name ||
        (kinds[self->index].object_kind == BERTH_OBJECT_KIND_POD_PRIORITY_CLASS && g_str_has_prefix(name, "system-")))
        return;
    json_auto_t *kept =
        json_pack("{s:s, s:s*, s:{s:s, s:O*, s:O*, s:O*}, s:O*, s:O*, s:O*}", "kind", kinds[self->index].kind,
                  "apiVersion", version ? version : JSON_TEXT(object, "apiVersion"), "metadata", "name", name,
                  "namespace", JSON_AT(metadata, "namespace"), "labels", JSON_AT(metadata, "labels"), "annotations",
                  JSON_AT(metadata, "annotations"), "spec", JSON_AT(object, "spec"), "value", JSON_AT(object, "value"),
                  "globalDefault", JSON_AT(object, "globalDefault"));
    char *source = source_of(self->index, JSON_TEXT(metadata, "namespace"), name);
    g_hash_table_insert(self->sources, g_strdup(uid), source);
    const entry *known = g_hash_table_lookup(self->entries, source);
    if (known && json_equal(known->object, kept)) return;
    const entry fresh = {json_incref(kept), CHANGED};
    g_hash_table_insert(self->entries, g_strdup(source), g_memdup2(&fresh, sizeof fresh));
    note_change(self->owner);
}

static gboolean is_same(void *uid G_GNUC_UNUSED, void *source, void *wanted) { return g_str_equal(source, wanted); }

/* A listing tells of an object that was made anew before it tells that the old one is gone. */
static void on_removed(void *context, const char *uid, json_t *last G_GNUC_UNUSED) {
    follower *self = context;
    g_autofree char *source = g_strdup(g_hash_table_lookup(self->sources, uid));
    g_hash_table_remove(self->sources, uid);
    if (!source || g_hash_table_find(self->sources, is_same, source)) return;
    g_hash_table_remove(self->entries, source);
    g_hash_table_remove(self->owner->problems, source);
    note_change(self->owner);
}

static void on_current(void *context, bool is_current G_GNUC_UNUSED) { kueue_tend(((follower *)context)->owner); }

static void follow(follower *self) {
    self->watch = mirror_new(self->owner->server, &(mirror_spec){.path = kinds[self->index].path,
                                                                 .older_path = kinds[self->index].older_path,
                                                                 .optional = true,
                                                                 .changed = on_changed,
                                                                 .removed = on_removed,
                                                                 .current = on_current,
                                                                 .context = self});
}

/* One of the objects that Berth has. */
typedef struct {
    size_t kind;
    berth_object object;
    const char *source;
} held;

static void add_held(GHashTable *all, berth_object object, const char *source) {
    size_t kind = 0;
    while (kinds[kind].object_kind != object.kind) kind++;
    const held each = {kind, object, source};
    g_hash_table_insert(all, source_of(kind, object.namespace_, object.name), g_memdup2(&each, sizeof each));
}

#define ADD_HELD(list, KIND, space)                                                                                    \
    for (uint32_t i = 0; i < config.list.count; i++)                                                                   \
    add_held(                                                                                                          \
        all,                                                                                                           \
        (berth_object){.kind = BERTH_OBJECT_KIND_##KIND, .name = config.list.items[i]->name, .namespace_ = (space)},   \
        config.list.items[i]->source)

/* By the source that each would have if it came from the cluster. */
static GHashTable *all_held(const kueue *self) {
    const berth_config config = berth_state_config(berth_replica(self->plugin), berth_scratch(self->plugin));
    GHashTable *all = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    ADD_HELD(queues, QUEUE, NULL);
    ADD_HELD(local_queues, LOCAL_QUEUE, config.local_queues.items[i]->namespace_);
    ADD_HELD(cohorts, COHORT, NULL);
    ADD_HELD(flavors, FLAVOR, NULL);
    ADD_HELD(topologies, TOPOLOGY, NULL);
    ADD_HELD(priority_classes, PRIORITY_CLASS, NULL);
    ADD_HELD(namespaces, NAMESPACE, NULL);
    ADD_HELD(pod_priority_classes, POD_PRIORITY_CLASS, NULL);
    return all;
}

static bool is_unwanted(const follower *self) {
    const mirror *queues = self->owner->followers[0].watch;
    return kinds[self->index].version && mirror_is_current(queues) && !mirror_is_served(queues);
}

static void on_applied(berth_plugin *plugin G_GNUC_UNUSED, const void *reply G_GNUC_UNUSED, const berth_error *refusal,
                       void *context) {
    kueue *self = context;
    const bool away = refusal && g_str_equal(refusal->code, "unavailable");
    const progress outcome = !refusal ? APPLIED : away ? CHANGED : self->sent > 1 ? SUSPECT : REFUSED;
    move_entries(self, SENT, outcome, refusal ? refusal->message : NULL);
    self->sent = 0;
    berth_timer_within(self->next, away ? AGAIN_MS : refusal ? 0 : GATHER_MS);
}

static void add_entry(kueue *self, const char *source, entry *each, berth_config *config) {
    berth_strings warnings = {0};
    berth_error err;
    const bool failed =
        berth_manifest_config(each->object, source, berth_scratch(self->plugin), config, &warnings, &err);
    if (failed) complain(self, source, "is skipped", err.message);
    for (uint32_t i = 0; each->progress == CHANGED && i < warnings.count; i++)
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "%s", warnings.items[i]);
    each->progress = failed ? REFUSED : SENT;
    self->sent += !failed;
}

/* Sends all that have changed, or one suspect. */
static bool apply(kueue *self, GHashTable *present, progress wanted) {
    berth_config config = {0};
    for (follower *from = self->followers; from < self->followers + KINDS; from++) {
        GHashTableIter all;
        g_hash_table_iter_init(&all, from->entries);
        for (void *source, *data; !is_unwanted(from) && g_hash_table_iter_next(&all, &source, &data);) {
            entry *each = data;
            const held *known = g_hash_table_lookup(present, source);
            if (!known && each->progress == APPLIED) each->progress = CHANGED;
            if (known && g_strcmp0(known->source, source) != 0)
                complain(self, source, "is skipped, since Berth has its own",
                         known->source ? known->source : "from a file");
            else if (each->progress == wanted && (wanted == CHANGED || !self->sent))
                add_entry(self, source, each, &config);
        }
    }
    if (!self->sent) return false;
    for (uint32_t i = 0; i < config.flavors.count; i++)
        if (!config.flavors.items[i]->executor) config.flavors.items[i]->executor = "kubernetes";
    berth_request(self->plugin, BERTH_REQUEST_CONFIG_APPLY, &(berth_request_config_apply){.config = &config},
                  on_applied, self);
    return true;
}

static void on_deleted(berth_plugin *plugin G_GNUC_UNUSED, const void *reply G_GNUC_UNUSED, const berth_error *refusal,
                       void *context) {
    kueue *self = context;
    if (!refusal) g_hash_table_remove(self->problems, self->deleting);
    if (refusal && g_str_equal(refusal->code, "conflict"))
        complain(self, self->deleting, "is kept for now", refusal->message);
    g_hash_table_add(self->tried, g_steal_pointer(&self->deleting));
    berth_timer_within(self->next, 0);
}

static bool delete_one(kueue *self, GHashTable *present) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, present);
    for (void *source, *data; g_hash_table_iter_next(&all, &source, &data);) {
        held *each = data;
        const follower *from = &self->followers[each->kind];
        const bool gone = is_unwanted(from) || (from->watch && mirror_is_current(from->watch) &&
                                                !g_hash_table_contains(from->entries, source));
        if (!gone || g_strcmp0(each->source, source) != 0 || g_hash_table_contains(self->tried, source)) continue;
        berth_object *object = &each->object;
        self->deleting = g_strdup(source);
        berth_request(self->plugin, BERTH_REQUEST_CONFIG_DELETE,
                      &(berth_request_config_delete){.objects = {&object, 1, 0}}, on_deleted, self);
        return true;
    }
    return false;
}

static void reconcile(void *context) {
    kueue *self = context;
    if (self->sent || self->deleting) return;
    for (follower *each = self->followers; each < self->followers + KINDS; each++)
        if (!each->watch && mirror_is_served(self->followers[0].watch)) follow(each);
    g_autoptr(GHashTable) present = all_held(self);
    if (apply(self, present, CHANGED) || delete_one(self, present) || apply(self, present, SUSPECT)) return;
    if (g_hash_table_size(self->tried)) berth_timer_within(self->next, AGAIN_MS);
    g_hash_table_remove_all(self->tried);
}

kueue *kueue_start(api *server) {
    kueue *self = g_new(kueue, 1);
    *self = (kueue){.server = server,
                    .plugin = api_plugin(server),
                    .next = berth_timer_new(api_plugin(server), reconcile, self),
                    .problems = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                    .tried = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    for (size_t i = 0; i < KINDS; i++) {
        self->followers[i] = (follower){.owner = self,
                                        .index = i,
                                        .entries = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, entry_free),
                                        .sources = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
        if (!kinds[i].version) follow(&self->followers[i]);
    }
    return self;
}

void kueue_stop(kueue *self) {
    if (!self) return;
    for (follower *each = self->followers; each < self->followers + KINDS; each++) {
        mirror_free(each->watch);
        g_hash_table_destroy(each->entries);
        g_hash_table_destroy(each->sources);
    }
    berth_timer_free(self->next);
    g_hash_table_destroy(self->problems);
    g_hash_table_destroy(self->tried);
    g_free(self->deleting);
    g_free(self);
}
