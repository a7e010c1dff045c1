/* Reads the objects of berth.cfg. Names that they refer to are only noted, since a later file may define them. */
#include "formats/config/budgets.h"

#include "schemas/codec/codec.h"

static void read_flavor(reader *r, const datum *entry) {
    object_identity id = config_begin_entry(
        r, entry, "flavor", WORDS("name", "labels", "taints", "tolerations", "executor", "levels", "price"));
    berth_flavor *flavor = berth_alloc(r->arena, sizeof *flavor);
    flavor->name = id.name;
    flavor->source = datum_source(r, entry);
    flavor->executor = datum_name(r, datum_get(r, entry, "executor"), NULL);
    flavor->price = config_price(r, datum_get(r, entry, "price"));
    flavor->labels = config_labels(r, datum_get(r, entry, "labels"));
    flavor->taints = config_taints(r, datum_get(r, entry, "taints"));
    flavor->tolerations = config_tolerations(r, datum_get(r, entry, "tolerations"));
    flavor->levels = datum_strings(r, datum_get(r, entry, "levels"));
    catalog_define(r, &id, BERTH_OBJECT_KIND_FLAVOR, flavor);
}

static void read_local_queue(reader *r, const datum *entry) {
    object_identity id = config_begin_entry(r, entry, "local queue", WORDS("name", "namespace", "queue", "stop"));
    berth_local_queue *local = berth_alloc(r->arena, sizeof *local);
    local->name = id.name;
    local->namespace_ = id.namespace_ = datum_name(r, datum_get(r, entry, "namespace"), "default");
    local->source = datum_source(r, entry);
    local->queue = datum_need_queue_name(r, entry, "queue");
    local->stop = datum_word(r, datum_get(r, entry, "stop"), codec_words_stop_policy, 0);
    catalog_require(r, entry, BERTH_OBJECT_KIND_QUEUE, local->queue);
    catalog_define(r, &id, BERTH_OBJECT_KIND_LOCAL_QUEUE, local);
}

static void read_priority_class(reader *r, const datum *entry) {
    object_identity id = config_begin_entry(r, entry, "priority class", WORDS("name", "value"));
    berth_priority_class *class = berth_alloc(r->arena, sizeof *class);
    class->name = id.name;
    class->value = datum_priority(r, datum_need(r, entry, "value")).value;
    catalog_define(r, &id, BERTH_OBJECT_KIND_PRIORITY_CLASS, class);
}

static void read_policy(reader *r, const datum *root) {
    const datum *order = datum_get(r, root, "order");
    const datum *rule = datum_get(r, root, "share_rule"), *half_life = datum_get(r, root, "half_life");
    if (rule && !order) datum_fail(r, rule, "share_rule needs order, as in order = \"fair-sharing\"");
    if (half_life && !order) datum_fail(r, half_life, "half_life needs order, as in order = \"history\"");
    if (!order) return;
    berth_policy policy = {.order = datum_word(r, order, codec_words_order, BERTH_ORDER_PRIORITY),
                           .share_rule = datum_word(r, rule, codec_words_share_rule, 0),
                           .half_life = config_positive_duration(r, half_life, 0)};
    r->subject = "order";
    catalog_define_policy(r, &(object_identity){.at = order, .name = "", .exclusive = true}, policy);
    r->subject = NULL;
}

static void read_each(reader *r, const datum *list, void (*read)(reader *r, const datum *entry)) {
    DATUM_EACH(r, entry, datum_items(r, list)) { read(r, entry); }
    r->subject = NULL;
}

void config_read_objects(reader *r, const datum *root) {
    read_policy(r, root);
    read_each(r, datum_get(r, root, "flavors"), read_flavor);
    read_each(r, datum_get(r, root, "nodes"), config_read_node);
    read_each(r, datum_get(r, root, "cohorts"), config_read_cohort);
    read_each(r, datum_get(r, root, "queues"), config_read_queue);
    read_each(r, datum_get(r, root, "local_queues"), read_local_queue);
    read_each(r, datum_get(r, root, "priority_classes"), read_priority_class);
}
