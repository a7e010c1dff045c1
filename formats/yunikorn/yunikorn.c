/* Reads YuniKorn's queues.yaml: one partition's parents become cohorts and its leaves queues, all named by path.
 * A broken rule refuses the file, as it does in YuniKorn, unless it is about a setting that Berth does not use. */
#include "formats/yunikorn/parts.h"

#include <string.h>

enum { MAX_NAME = 64, MAX_QUEUES = 50000 };

static const char *lower(reader *r, const char *text) {
    g_autofree char *folded = g_ascii_strdown(text, -1);
    return berth_format(r->arena, "%s", folded);
}

static const char *read_name(reader *r, const datum *map) {
    const datum *value = datum_need(r, map, "name");
    const char *name = datum_text(r, value, "");
    size_t length = strspn(name, DATUM_PATH_LETTERS);
    if (!length || name[length] || length > MAX_NAME)
        datum_fail(r, value, "\"%.80s\" is not a queue's name (1 to %d letters, digits and _ : # / @ -, with no dots)",
                   name, MAX_NAME);
    return lower(r, name);
}

static void enter(yunikorn_file *file, const yunikorn_queue *queue) {
    file->r->subject = file->advisor.subject = berth_format(file->r->arena, "queue \"%s\"", queue->path);
}

static void define(yunikorn_file *file, yunikorn_queue *queue, const datum *place, bool is_leaf) {
    reader *r = file->r;
    berth_queue_spec *spec = berth_alloc(r->arena, sizeof *spec);
    *spec = (berth_queue_spec){.name = queue->path,
                               .parent = queue->parent ? queue->parent->path : NULL,
                               .source = datum_source(r, place),
                               .weight = 1,
                               .elastic = true,
                               .strategy = BERTH_STRATEGY_BEST_EFFORT_FIFO,
                               .reclaim = is_leaf ? file->reclaim : BERTH_PREEMPTION_NEVER};
    if (!g_str_has_suffix(queue->path, ".root")) {
        if (yunikorn_any_positive(&queue->guaranteed)) spec->guaranteed = queue->guaranteed;
        if (yunikorn_any_positive(&queue->max)) spec->max = queue->max;
    } else if (queue->guaranteed.count || queue->max.count) {
        datum_warn(r, place, "the resources of a queue named root are ignored, as they are in YuniKorn");
    }
    if (is_leaf) spec->access = yunikorn_read_access(r, queue);
    spec->limits = yunikorn_read_limits(r, queue);
    yunikorn_read_properties(file, queue, spec, is_leaf);
    if (++file->queues > MAX_QUEUES) datum_fail(r, place, "more than %d queues", MAX_QUEUES);
    catalog_define(r, &(object_identity){.at = place, .name = spec->name},
                   is_leaf ? BERTH_OBJECT_KIND_QUEUE : BERTH_OBJECT_KIND_COHORT, spec);
}

static berth_amounts read_queue(yunikorn_file *file, yunikorn_queue *queue, const datum *children);

/* Returns the sum of their guarantees. */
static berth_amounts read_children(yunikorn_file *file, const yunikorn_queue *parent, const datum *list) {
    reader *r = file->r;
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    berth_amounts sum = {0};
    DATUM_EACH(r, item, datum_items(r, list)) {
        const char *name = read_name(r, item);
        if (!g_hash_table_add(names, (char *)name))
            datum_fail(r, item, "two of its queues are named \"%s\" (letter case is ignored)", name);
        yunikorn_queue child = {.parent = parent,
                                .at = item,
                                .limits = datum_get(r, item, "limits"),
                                .path = berth_format(r->arena, "%s.%s", parent->path, name)};
        berth_amounts part = read_queue(file, &child, datum_get(r, item, "queues"));
        yunikorn_add(r->arena, &sum, &part);
        enter(file, parent);
    }
    return sum;
}

/* Returns what the queue counts for among its parent's guarantees. */
static berth_amounts read_queue(yunikorn_file *file, yunikorn_queue *queue, const datum *children) {
    reader *r = file->r;
    enter(file, queue);
    datum_refuse_unknown(r, queue->at,
                         WORDS("name", "queues", "parent", "resources", "maxapplications", "submitacl", "adminacl",
                               "properties", "childtemplate", "limits"));
    yunikorn_read_resources(file, queue);
    bool declared = datum_boolean(r, datum_get(r, queue->at, "parent"), false);
    bool childless = !datum_items(r, children).count;
    define(file, queue, queue->at ? queue->at : children, queue->parent && childless && !declared);
    if (!queue->parent && childless)
        datum_warn(r, queue->at, "it has no queues below it, and jobs run only in leaves, so list some");
    yunikorn_warn_queue(file, queue);
    g_autoptr(GHashTable) limited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    queue->limited = limited;
    yunikorn_check_queue(&file->advisor, queue);
    berth_amounts sum = read_children(file, queue, children);
    yunikorn_check_children(r, queue, &sum);
    return yunikorn_any_positive(&queue->guaranteed) ? queue->guaranteed : sum;
}

/* NULL if the list is to be put below a root. */
static const datum *find_root(reader *r, const datum *list) {
    datum_list top = datum_items(r, list);
    const char *name = top.count == 1 ? datum_text(r, datum_get(r, top.items[0], "name"), "") : "";
    if (g_ascii_strcasecmp(name, "root") != 0) return NULL;
    if (!g_str_equal(name, "root")) datum_fail(r, top.items[0], "the root must be spelled \"root\", not \"%s\"", name);
    return top.items[0];
}

static void read_partition(yunikorn_file *file, const datum *partition) {
    reader *r = file->r;
    const datum *preemption =
        datum_refuse_unknown(r, datum_get(r, partition, "preemption"), WORDS("enabled", "quotapreemptionenabled"));
    bool preempts = datum_boolean(r, datum_get(r, preemption, "enabled"), true);
    file->reclaim = preempts ? BERTH_PREEMPTION_ANY : BERTH_PREEMPTION_NEVER;
    const datum *list = datum_need(r, partition, "queues");
    yunikorn_queue root = {.at = find_root(r, list), .path = "root"};
    root.limits = datum_get(r, root.at, "limits");
    if (!root.limits) root.limits = datum_get(r, partition, "limits");
    yunikorn_warn_partition(file, partition);
    yunikorn_check_partition(&file->advisor, partition, root.at);
    read_queue(file, &root, root.at ? datum_get(r, root.at, "queues") : list);
}

static const char *partition_name(reader *r, const datum *partition) {
    const char *name = datum_text(r, datum_get(r, partition, "name"), "");
    return *name ? lower(r, name) : "default";
}

static const datum *choose_partition(reader *r, const datum *list) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const datum *chosen = NULL;
    DATUM_EACH(r, partition, datum_items(r, list)) {
        datum_refuse_unknown(r, partition,
                             WORDS("name", "queues", "placementrules", "limits", "preemption", "nodesortpolicy",
                                   "usergroupresolver", "statedumpfilepath", "users"));
        const char *name = partition_name(r, partition);
        if (!g_hash_table_add(names, (char *)name))
            datum_fail(r, partition, "two partitions are named \"%.64s\" (letter case is ignored)", name);
        if (!chosen || g_str_equal(name, "default")) chosen = partition;
    }
    if (!chosen) datum_fail(r, list, "partitions is empty");
    DATUM_EACH(r, partition, datum_items(r, list)) {
        if (partition != chosen)
            datum_warn(r, partition, "partition \"%.64s\" is not honoured: only one is used, which is \"%.64s\"",
                       partition_name(r, partition), partition_name(r, chosen));
    }
    return chosen;
}

void yunikorn_read(reader *r, const datum *document) {
    datum_refuse_unknown(r, document, WORDS("partitions", "checksum"));
    const datum *partition = choose_partition(r, datum_get(r, document, "partitions"));
    g_autoptr(GHashTable) warned = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) types = g_hash_table_new(g_str_hash, g_str_equal);
    berth_error advice;
    yunikorn_file file = {.r = r, .advisor = *r, .warned = warned, .types = types};
    file.advisor.err = &advice;
    read_partition(&file, partition);
    r->subject = NULL;
    if (r->failed) return;
    if (file.advisor.failed)
        BERTH_PUSH(
            r->arena, r->in->warnings,
            berth_format(r->arena, "%s (a rule of YuniKorn's, for a setting that Berth does not use)", advice.message));
    catalog_require(r, partition, BERTH_OBJECT_KIND_FLAVOR, "default");
    catalog_suggest_order(r, BERTH_ORDER_GUARANTEE);
}
