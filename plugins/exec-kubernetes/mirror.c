/* Lists, then watches from the listing's version. A watch that ends in time is resumed; after any failure all is listed
 * again, since only a whole listing shows that nothing was missed. One request is open at a time, or else the timer. */
#include "mirror.h"

#include <glib.h>

enum { FIRST_PAUSE = 250, LONGEST_PAUSE = 8000, HTTP_NOT_FOUND = 404, HTTP_GONE = 410 };

typedef struct {
    uint64_t listing; /* the last in which it was seen */
    char version[];
} known_object;

struct mirror {
    api *server;
    berth_plugin *plugin;
    mirror_spec spec;  /* without its texts */
    char *kind;        /* for the log */
    char *query;       /* the path and the selectors, ready for more */
    char *other_query; /* the same for the other version of the kind, or NULL */
    bool tried_other, is_absent;
    GHashTable *known; /* by uid */
    uint64_t listing;
    char *version; /* to watch from; NULL when it must list */
    bool is_current;
    berth_timer *next;
    berth_time pause; /* after the next failure */
    int64_t watch_began;
    json_t *error; /* the Status with which the server ended the watch */
    char *problem; /* as last logged */
};

static void set_current(mirror *self, bool is_current) {
    if (self->is_current == is_current) return;
    self->is_current = is_current;
    self->spec.current(self->spec.context, is_current);
}

static void set_version(mirror *self, const char *version) {
    g_free(self->version);
    self->version = g_strdup(version);
}

/* An expired version or page is routine, and so is the end of an optional kind. That the server is away is said for
 * the kinds that it must have. */
static void start_over(mirror *self, const char *doing, long status, const char *failure) {
    const bool routine = status == HTTP_GONE || (self->spec.optional && (!status || status == HTTP_NOT_FOUND));
    if (!routine && g_strcmp0(self->problem, failure) != 0) {
        berth_log_at(self->plugin, BERTH_LOG_WARNING, "cannot %s %s, and will keep trying: %s", doing, self->kind,
                     failure);
        g_free(self->problem);
        self->problem = g_strdup(failure);
    }
    set_version(self, NULL);
    set_current(self, false);
    berth_timer_within(self->next, self->pause);
    self->pause = MIN(2 * self->pause, LONGEST_PAUSE);
}

/* Only a watch that works proves recovery, since Berth may have the right to list and not that to watch. */
static void note_recovery(mirror *self) {
    if (self->problem) berth_log(self->plugin, "watching %s again", self->kind);
    g_free(g_steal_pointer(&self->problem));
    self->pause = FIRST_PAUSE;
}

static void take(mirror *self, json_t *object) {
    const char *uid = JSON_TEXT(object, "metadata", "uid"), *version = JSON_TEXT(object, "metadata", "resourceVersion");
    if (!uid || !version) return;
    const known_object *before = g_hash_table_lookup(self->known, uid);
    bool has_changed = !before || !g_str_equal(before->version, version);
    size_t size = strlen(version) + 1;
    known_object *now = g_malloc(sizeof *now + size);
    now->listing = self->listing;
    g_strlcpy(now->version, version, size);
    g_hash_table_insert(self->known, g_strdup(uid), now);
    if (has_changed) self->spec.changed(self->spec.context, uid, object);
}

static bool on_event(void *context, json_t *event) {
    mirror *self = context;
    json_t *object = json_object_get(event, "object");
    const char *type = JSON_TEXT(event, "type"), *uid = JSON_TEXT(object, "metadata", "uid");
    if (!g_strcmp0(type, "ERROR")) {
        self->error = json_incref(object);
        return false;
    }
    note_recovery(self);
    set_version(self, JSON_TEXT(object, "metadata", "resourceVersion"));
    if (!g_strcmp0(type, "ADDED") || !g_strcmp0(type, "MODIFIED")) take(self, object);
    if (!g_strcmp0(type, "DELETED") && uid && g_hash_table_remove(self->known, uid))
        self->spec.removed(self->spec.context, uid, object);
    return true;
}

static void on_watch_ended(void *context, const api_reply *reply) {
    mirror *self = context;
    json_auto_t *error = g_steal_pointer(&self->error);
    if (reply->stopping) return;
    const char *message = JSON_TEXT(error, "message");
    if (reply->failure) {
        start_over(self, "watch", error ? (long)json_integer_value(json_object_get(error, "code")) : reply->status,
                   message ? message : reply->failure);
        return;
    }
    note_recovery(self);
    berth_timer_within(self->next, FIRST_PAUSE - (g_get_monotonic_time() - self->watch_began) / 1000);
}

static void watch(mirror *self) {
    berth_arena *arena = berth_scratch(self->plugin);
    self->watch_began = g_get_monotonic_time();
    api_watch(self->server,
              berth_format(arena, "%swatch=1&allowWatchBookmarks=true&resourceVersion=%s", self->query,
                           api_escape(arena, self->version)),
              on_event, on_watch_ended, self);
}

static gboolean tell_if_unlisted(void *uid, void *object, void *context) {
    const mirror *self = context;
    if (((const known_object *)object)->listing == self->listing) return FALSE;
    self->spec.removed(self->spec.context, uid, NULL);
    return TRUE;
}

static api_replied on_page;

static void list(mirror *self, const char *rest) {
    berth_arena *arena = berth_scratch(self->plugin);
    const char *path = berth_format(arena, "%slimit=%d&continue=%s", self->query, (int)api_page_size(self->server),
                                    api_escape(arena, rest));
    api_send(self->server, &(api_request){.path = path}, on_page, self);
}

static void note_absence(mirror *self) {
    self->tried_other = self->other_query && !self->tried_other;
    if (self->other_query) {
        char *tried = self->query;
        self->query = self->other_query;
        self->other_query = tried;
    }
    berth_timer_within(self->next, self->tried_other ? 0 : self->pause);
    if (self->tried_other) return;
    self->pause = MIN(2 * self->pause, LONGEST_PAUSE);
    if (!self->is_absent) set_current(self, false);
    self->is_absent = true;
    g_hash_table_foreach_remove(self->known, tell_if_unlisted, self);
    set_current(self, true);
}

static void on_page(void *context, const api_reply *reply) {
    mirror *self = context;
    if (reply->stopping) return;
    const json_t *items = json_object_get(reply->body, "items");
    const char *version = JSON_TEXT(reply->body, "metadata", "resourceVersion");
    if (self->spec.optional && reply->status == HTTP_NOT_FOUND) {
        note_absence(self);
        return;
    }
    self->tried_other = false;
    if (reply->failure || !items || !version) {
        start_over(self, "list", reply->status, reply->failure ? reply->failure : "the answer is not a list");
        return;
    }
    if (self->is_absent) set_current(self, false);
    self->is_absent = false;
    for (size_t i = 0; i < json_array_size(items); i++) take(self, json_array_get(items, i));
    const char *rest = JSON_TEXT(reply->body, "metadata", "continue");
    if (rest && *rest) {
        list(self, rest);
        return;
    }
    g_hash_table_foreach_remove(self->known, tell_if_unlisted, self);
    set_version(self, version);
    watch(self);
    set_current(self, true);
}

static void proceed(void *context) {
    mirror *self = context;
    if (self->version) {
        watch(self);
        return;
    }
    self->listing++;
    list(self, "");
}

static const char *parameter(berth_arena *arena, const char *name, const char *value) {
    return value ? berth_format(arena, "%s=%s&", name, api_escape(arena, value)) : "";
}

static char *query_of(berth_arena *arena, const mirror_spec *spec, const char *path) {
    return g_strconcat(path, "?", parameter(arena, "labelSelector", spec->label_selector),
                       parameter(arena, "fieldSelector", spec->field_selector), NULL);
}

mirror *mirror_new(api *server, const mirror_spec *spec) {
    berth_plugin *plugin = api_plugin(server);
    berth_arena *arena = berth_scratch(plugin);
    mirror *self = g_new(mirror, 1);
    *self = (mirror){.server = server,
                     .plugin = plugin,
                     .spec = {.optional = spec->optional,
                              .changed = spec->changed,
                              .removed = spec->removed,
                              .current = spec->current,
                              .context = spec->context},
                     .kind = g_path_get_basename(spec->path),
                     .query = query_of(arena, spec, spec->path),
                     .other_query = spec->older_path ? query_of(arena, spec, spec->older_path) : NULL,
                     .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .next = berth_timer_new(plugin, proceed, self),
                     .pause = FIRST_PAUSE};
    proceed(self);
    return self;
}

void mirror_free(mirror *self) {
    if (!self) return;
    berth_timer_free(self->next);
    g_hash_table_destroy(self->known);
    g_free(self->kind);
    g_free(self->query);
    g_free(self->other_query);
    g_free(self->version);
    g_free(self->problem);
    g_free(self);
}

bool mirror_is_current(const mirror *self) { return self->is_current; }

bool mirror_is_served(const mirror *self) { return self->is_current && !self->is_absent; }
