/* YuniKorn's rules for settings that Berth does not use, or can use without them. They are checked so that a file which
 * is tried here and then taken to a cluster brings no surprise; the caller turns the first failure into a warning. */
#include "formats/yunikorn/parts.h"

#include <string.h>

typedef struct {
    int64_t applications; /* 0 is no cap */
    berth_amounts resources;
} caps;

static int64_t read_applications(reader *r, const datum *map) {
    return datum_integer(r, datum_get(r, map, "maxapplications"), 0, INT64_MAX, 0);
}

static void check_applications(reader *r, const yunikorn_queue *queue) {
    int64_t own = read_applications(r, queue->at), most = queue->parent ? read_applications(r, queue->parent->at) : 0;
    if (most && (!own || own > most))
        datum_fail(r, queue->at, "maxapplications must be set, and no higher than its parent's %lld", (long long)most);
}

static void check_acl(reader *r, const datum *value) {
    g_autofree char *text = g_strstrip(g_strdup(datum_text(r, value, "")));
    if (strchr(text, ' ') != strrchr(text, ' '))
        datum_fail(r, value, "%s must be users, then at most one space and groups", value->key);
}

static void check_inherited(reader *r, const yunikorn_queue *queue, const datum *name, const char *key,
                            const caps *own) {
    for (const yunikorn_queue *above = queue->parent; above; above = above->parent) {
        const caps *theirs = g_hash_table_lookup(above->limited, key);
        if (!theirs) continue;
        g_autofree char *whose = g_strdup_printf("the limit for %.64s in \"%s\"", name->text, above->path);
        if (theirs->applications && own->applications > theirs->applications)
            datum_fail(r, name, "maxapplications is more than %s", whose);
        yunikorn_check_within(r, name, "maxresources", &own->resources, whose, &theirs->resources);
    }
}

/* Returns how many names the list has. */
static uint32_t check_names(reader *r, const yunikorn_queue *queue, const datum *list, caps *own) {
    datum_list names = datum_items(r, list);
    DATUM_EACH(r, name, names) {
        g_autofree char *everyone = g_strconcat(list->key, "/*", NULL);
        if (g_hash_table_contains(queue->limited, everyone))
            datum_fail(r, name, "limits: \"*\" must come last among the %s", list->key);
        char *key = g_strconcat(list->key, "/", datum_text(r, name, ""), NULL);
        if (name->text) check_inherited(r, queue, name, key, own);
        g_hash_table_insert(queue->limited, key, own);
    }
    return names.count;
}

static void check_limits(reader *r, const yunikorn_queue *queue) {
    int64_t most = read_applications(r, queue->at);
    uint32_t groups = 0;
    DATUM_EACH(r, limit, datum_items(r, queue->limits)) {
        datum_refuse_unknown(r, limit, WORDS("limit", "users", "groups", "maxresources", "maxapplications"));
        caps *own = berth_alloc(r->arena, sizeof *own);
        *own = (caps){read_applications(r, limit), yunikorn_amounts(r, datum_get(r, limit, "maxresources"))};
        if (!own->applications && !yunikorn_any_positive(&own->resources))
            datum_fail(r, limit, "a limit needs maxresources or maxapplications");
        if (most && own->applications > most)
            datum_fail(r, limit, "a limit's maxapplications is more than the queue's");
        yunikorn_check_within(r, limit, "a limit's maxresources", &own->resources, "the queue's max", &queue->max);
        uint32_t users = check_names(r, queue, datum_get(r, limit, "users"), own);
        uint32_t more = check_names(r, queue, datum_get(r, limit, "groups"), own);
        if (!users && !more) datum_fail(r, limit, "a limit needs users or groups");
        groups += more;
    }
    if (groups == 1 && g_hash_table_contains(queue->limited, "groups/*"))
        datum_fail(r, queue->limits, "limits: \"*\" cannot be the only group");
}

static void check_template(reader *r, const datum *template) {
    datum_refuse_unknown(r, template, WORDS("maxapplications", "properties", "resources"));
    read_applications(r, template);
    const datum *resources = datum_refuse_unknown(r, datum_get(r, template, "resources"), WORDS("guaranteed", "max"));
    yunikorn_amounts(r, datum_get(r, resources, "guaranteed"));
    yunikorn_amounts(r, datum_get(r, resources, "max"));
}

void yunikorn_check_queue(reader *r, const yunikorn_queue *queue) {
    check_applications(r, queue);
    check_acl(r, datum_get(r, queue->at, "submitacl"));
    check_acl(r, datum_get(r, queue->at, "adminacl"));
    check_limits(r, queue);
    check_template(r, datum_get(r, queue->at, "childtemplate"));
}

static void check_word(reader *r, const datum *value, const char *const *words) {
    g_autofree char *folded = g_ascii_strdown(datum_text(r, value, ""), -1);
    if (value)
        datum_word(r, &(datum){.kind = DATUM_SCALAR, .line = value->line, .key = value->key, .text = folded}, words, 0);
}

static void check_placement(reader *r, const datum *rule) {
    for (; rule; rule = datum_get(r, rule, "parent")) {
        datum_refuse_unknown(r, rule, WORDS("name", "create", "value", "parent", "filter"));
        check_word(r, datum_need(r, rule, "name"), WORDS("provided", "user", "fixed", "tag"));
        datum_boolean(r, datum_get(r, rule, "create"), false);
        const datum *filter = datum_refuse_unknown(r, datum_get(r, rule, "filter"), WORDS("type", "users", "groups"));
        check_word(r, datum_get(r, filter, "type"), WORDS("allow", "deny"));
    }
}

/* Keys are searched for one by one, and no valid map of limits has many. */
static bool same(reader *r, const datum *a, const datum *b) {
    if (!a || !b) return a == b;
    if (a->kind != b->kind || a->children.count != b->children.count || g_strcmp0(a->text, b->text) != 0) return false;
    if (a->kind == DATUM_MAP && a->children.count > YUNIKORN_MAX_TYPES) return false;
    for (uint32_t i = 0; i < a->children.count; i++) {
        const datum *own = a->children.items[i];
        if (own->kind == DATUM_NULL) continue;
        if (!same(r, own, a->kind == DATUM_MAP ? datum_get(r, b, own->key) : b->children.items[i])) return false;
    }
    return true;
}

void yunikorn_check_partition(reader *r, const datum *partition, const datum *root) {
    DATUM_EACH(r, rule, datum_items(r, datum_get(r, partition, "placementrules"))) { check_placement(r, rule); }
    const datum *sort =
        datum_refuse_unknown(r, datum_get(r, partition, "nodesortpolicy"), WORDS("type", "resourceweights"));
    datum_word(r, datum_get(r, sort, "type"), WORDS("fair", "binpacking"), 0);
    DATUM_EACH(r, weight, datum_entries(r, datum_get(r, sort, "resourceweights"))) { datum_number(r, weight, 1); }
    const datum *resolver = datum_refuse_unknown(r, datum_get(r, partition, "usergroupresolver"), WORDS("type"));
    check_word(r, datum_get(r, resolver, "type"), WORDS("os", "ldap"));
    const datum *outer = datum_get(r, partition, "limits"), *inner = datum_get(r, root, "limits");
    if (outer && inner && !same(r, outer, inner))
        datum_fail(r, inner, "the limits of the partition and of its root must be identical");
}
