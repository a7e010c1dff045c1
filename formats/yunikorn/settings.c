/* The settings of queues.yaml beside its tree and resources: reads those that Berth honours, and warns of each of the
 * others once, where it first makes a difference. */
#include "formats/yunikorn/parts.h"

static void warn_once(yunikorn_file *file, const datum *setting, const char *consequence) {
    if (!setting || g_hash_table_contains(file->warned, setting->key)) return;
    uint32_t before = file->r->in->warnings.count;
    datum_unsupported(file->r, setting, consequence);
    if (file->r->in->warnings.count > before) g_hash_table_add(file->warned, (char *)setting->key);
}

/* NULL for a setting that says what Berth does anyway. */
static const datum *unless(const datum *setting, const char *text) {
    return setting && setting->text && g_str_equal(setting->text, text) ? NULL : setting;
}

void yunikorn_warn_partition(yunikorn_file *file, const datum *partition) {
    reader *r = file->r;
    warn_once(file, datum_get(r, partition, "placementrules"),
              "a job names its leaf by path, and no queue is created for it");
    warn_once(file, datum_get(r, partition, "nodesortpolicy"),
              "the placer's setting \"policy\" chooses nodes (\"best-fit\" for binpacking, \"spread\" for fair)");
    warn_once(file, datum_get(r, partition, "usergroupresolver"), "groups are those of the host's machine");
    /* Only older versions have this, and statedumpfilepath, which changes no decision. */
    warn_once(file, datum_get(r, partition, "users"), "write them as \"limits\"");
    const datum *shrinks = datum_path(r, partition, WORDS("preemption", "quotapreemptionenabled"));
    if (datum_boolean(r, shrinks, false)) warn_once(file, shrinks, "lowering a max evicts nothing");
}

void yunikorn_warn_queue(yunikorn_file *file, const yunikorn_queue *queue) {
    reader *r = file->r;
    warn_once(file, datum_get(r, queue->at, "childtemplate"), "no queue is created for a job");
}

/* A bad value gives the default, which is the first word. */
static int read_word(reader *r, const datum *value, const char *const *words, bool any_case) {
    const char *text = datum_text(r, value, *words);
    for (int i = 0; words[i]; i++)
        if (any_case ? g_ascii_strcasecmp(text, words[i]) == 0 : g_str_equal(text, words[i])) return i;
    datum_warn(r, value, "%s: \"%.64s\" is not one of its values, and is read as %s", value->key, text, *words);
    return 0;
}

static int64_t read_offset(reader *r, const datum *value) {
    gint64 offset = 0;
    const char *text = datum_text(r, value, "0");
    if (g_ascii_string_to_signed(text, 10, INT32_MIN, INT32_MAX, &offset, NULL)) return offset;
    datum_warn(r, value, "%s: \"%.64s\" is not a 32-bit integer, and is read as 0", value->key, text);
    return 0;
}

static void warn_properties(yunikorn_file *file, const datum *map) {
    enum { FAIR = 1 };
    reader *r = file->r;
    const datum *sort = datum_get(r, map, "application.sort.policy");
    if (read_word(r, sort, WORDS("fifo", "fair", "stateaware"), false) == FAIR)
        warn_once(file, sort, "the jobs of a leaf go by priority and then by age");
    warn_once(file, datum_get(r, map, "preemption.delay"), "a guarantee is reclaimed at once");
    warn_once(file, datum_get(r, map, "quota.preemption.delay"), "lowering a max evicts nothing");
    const char *retried = "a job that does not fit is tried again when room is freed";
    warn_once(file, unless(datum_get(r, map, "application.unschedasks.backoff"), "0"), retried);
    warn_once(file, datum_get(r, map, "application.unschedasks.backoff.delay"), retried);
}

/* A fence keeps a queue's victims within it, which around a leaf leaves none. */
static void read_preemption(yunikorn_file *file, yunikorn_queue *queue, const datum *policy, berth_queue_spec *spec,
                            bool is_leaf) {
    enum { FENCE = 1, DISABLED };
    static const berth_time CENTURY = (berth_time)36525 * 24 * 3600 * 1000;
    const int word = read_word(file->r, policy, WORDS("default", "fence", "disabled"), true);
    queue->never_victim = word == DISABLED || (queue->parent && queue->parent->never_victim);
    if (is_leaf && queue->never_victim) spec->min_runtime = CENTURY;
    if (word != FENCE || !queue->parent) return;
    if (is_leaf)
        spec->reclaim = BERTH_PREEMPTION_NEVER;
    else
        warn_once(file, policy, "below a fenced parent, a guarantee is reclaimed from any queue that is above its own");
}

void yunikorn_read_properties(yunikorn_file *file, yunikorn_queue *queue, berth_queue_spec *spec, bool is_leaf) {
    reader *r = file->r;
    const datum *map = datum_warn_unknown(r, datum_get(r, queue->at, "properties"),
                                          WORDS("priority.policy", "priority.offset", "application.sort.priority",
                                                "application.sort.policy", "preemption.policy", "preemption.delay",
                                                "quota.preemption.delay", "application.unschedasks.backoff",
                                                "application.unschedasks.backoff.delay"));
    warn_properties(file, map);
    read_preemption(file, queue, datum_get(r, map, "preemption.policy"), spec, is_leaf);
    spec->priority_fence = read_word(r, datum_get(r, map, "priority.policy"), WORDS("default", "fence"), true);
    spec->priority_offset = read_offset(r, datum_get(r, map, "priority.offset"));
    const datum *sort = datum_get(r, map, "application.sort.priority");
    queue->share_first =
        sort ? read_word(r, sort, WORDS("enabled", "disabled"), true) : queue->parent && queue->parent->share_first;
    spec->share_before_priority = queue->share_first;
    if (is_leaf && queue->share_first && g_hash_table_add(file->warned, (char *)"application.sort.priority"))
        datum_warn(r, queue->at, "application.sort.priority is not honoured inside a leaf: its jobs go by priority");
}

/* Adds a list, "USERS GROUPS" with commas within each. False if it lets everyone in. */
static bool add_acl(reader *r, const char *text, berth_access *access) {
    g_auto(GStrv) halves = g_strsplit(text, " ", 2);
    for (guint i = 0; i < g_strv_length(halves); i++) {
        const berth_strings names = strings_split(r->arena, halves[i], ", ");
        berth_strings *list = i ? &access->groups : &access->users;
        if (strings_have(&names, "*")) return false;
        for (uint32_t k = 0; k < names.count; k++) BERTH_PUSH(r->arena, *list, names.items[k]);
    }
    return true;
}

berth_access *yunikorn_read_access(reader *r, const yunikorn_queue *leaf) {
    berth_access *access = NULL;
    for (const yunikorn_queue *queue = leaf; queue; queue = queue->parent)
        for (const char *const *key = WORDS("submitacl", "adminacl"); *key; key++) {
            const char *text = datum_text(r, datum_get(r, queue->at, *key), "");
            if (!*text) continue;
            if (!access) access = berth_alloc(r->arena, sizeof *access);
            if (!add_acl(r, text, access)) return NULL;
        }
    return access;
}
