/* Reads the objects of berth.cfg. Names that they refer to are only noted, since a later file may define them. */
#include "formats/config/config.h"

#include "schemas/codec/codec.h"

static void read_flavor(reader *r, const node *entry) {
    identity id = config_begin_entry(r, entry, "flavor", WORDS("name", "labels", "taints", "tolerations", "executor"));
    berth_flavor *flavor = berth_alloc(r->arena, sizeof *flavor);
    flavor->name = id.name;
    flavor->source = node_source(r, entry);
    flavor->executor = node_name(r, node_get(r, entry, "executor"), NULL);
    flavor->labels = config_labels(r, node_get(r, entry, "labels"));
    flavor->taints = config_taints(r, node_get(r, entry, "taints"));
    flavor->tolerations = config_tolerations(r, node_get(r, entry, "tolerations"));
    catalog_define(r, &id, BERTH_OBJECT_KIND_FLAVOR, flavor);
}

static void read_local_queue(reader *r, const node *entry) {
    identity id = config_begin_entry(r, entry, "local queue", WORDS("name", "namespace", "queue", "stop"));
    berth_local_queue *local = berth_alloc(r->arena, sizeof *local);
    local->name = id.name;
    local->namespace_ = id.namespace_ = node_name(r, node_get(r, entry, "namespace"), "default");
    local->source = node_source(r, entry);
    local->queue = node_need_queue_name(r, entry, "queue");
    local->stop = node_word(r, node_get(r, entry, "stop"), codec_words_stop_policy, 0);
    catalog_require(r, entry, BERTH_OBJECT_KIND_QUEUE, local->queue);
    catalog_define(r, &id, BERTH_OBJECT_KIND_LOCAL_QUEUE, local);
}

static void read_priority_class(reader *r, const node *entry) {
    identity id = config_begin_entry(r, entry, "priority class", WORDS("name", "value"));
    berth_priority_class *class = berth_alloc(r->arena, sizeof *class);
    class->name = id.name;
    class->value = node_priority(r, node_need(r, entry, "value")).value;
    catalog_define(r, &id, BERTH_OBJECT_KIND_PRIORITY_CLASS, class);
}

static void read_policy(reader *r, const node *root) {
    const node *order = node_get(r, root, "order");
    const node *rule = node_get(r, root, "share_rule"), *half_life = node_get(r, root, "half_life");
    if (rule && !order) node_fail(r, rule, "share_rule needs order, as in order = \"fair-sharing\"");
    if (half_life && !order) node_fail(r, half_life, "half_life needs order, as in order = \"history\"");
    if (!order) return;
    berth_policy policy = {.order = node_word(r, order, codec_words_order, BERTH_ORDER_PRIORITY),
                           .share_rule = node_word(r, rule, codec_words_share_rule, 0),
                           .half_life = config_positive_duration(r, half_life, 0)};
    r->subject = "order";
    catalog_define_policy(r, &(identity){.at = order, .name = "", .exclusive = true}, policy);
    r->subject = NULL;
}

static void read_each(reader *r, const node *list, void (*read)(reader *r, const node *entry)) {
    NODE_EACH(r, entry, node_items(r, list)) { read(r, entry); }
    r->subject = NULL;
}

void config_read_objects(reader *r, const node *root) {
    read_policy(r, root);
    read_each(r, node_get(r, root, "flavors"), read_flavor);
    read_each(r, node_get(r, root, "nodes"), config_read_node);
    read_each(r, node_get(r, root, "cohorts"), config_read_cohort);
    read_each(r, node_get(r, root, "queues"), config_read_queue);
    read_each(r, node_get(r, root, "local_queues"), read_local_queue);
    read_each(r, node_get(r, root, "priority_classes"), read_priority_class);
}
