/* Reads the Kubernetes types that match one thing with another: taints, tolerations and selectors. */
#include "formats/kubernetes/kubernetes.h"

#include "schemas/codec/codec.h"

const char *const manifest_effects[] = {"NoSchedule", "NoExecute", "PreferNoSchedule", NULL};

static const char *read_effect(reader *r, const node *value) {
    int index = node_word(r, value, manifest_effects, -1);
    return index < 0 ? NULL : manifest_effects[index];
}

berth_taint_list manifest_taints(reader *r, const node *list) {
    berth_taint_list taints = {0};
    NODE_EACH(r, item, node_items(r, list)) {
        node_warn_unknown(r, item, WORDS("key", "value", "effect", "timeAdded"));
        berth_taint *taint = BERTH_ADD(r->arena, taints);
        taint->key = node_text(r, node_need(r, item, "key"), "");
        taint->value = node_text(r, node_get(r, item, "value"), NULL);
        taint->effect = read_effect(r, node_get(r, item, "effect"));
        if (!taint->effect) node_fail(r, item, "taint \"%.64s\" has no effect", taint->key);
    }
    return taints;
}

berth_toleration_list manifest_tolerations(reader *r, const node *list) {
    berth_toleration_list tolerations = {0};
    NODE_EACH(r, item, node_items(r, list)) {
        node_warn_unknown(r, item, WORDS("key", "operator", "value", "effect", "tolerationSeconds"));
        berth_toleration *toleration = BERTH_ADD(r->arena, tolerations);
        const char *key = node_text(r, node_get(r, item, "key"), "");
        toleration->key = *key ? key : NULL;
        toleration->operator_ = node_word(r, node_get(r, item, "operator"), codec_words_toleration_operator,
                                          BERTH_TOLERATION_OPERATOR_EQUAL);
        toleration->value = node_text(r, node_get(r, item, "value"), NULL);
        toleration->effect = read_effect(r, node_get(r, item, "effect"));
    }
    return tolerations;
}

static void read_requirement(reader *r, const node *map, berth_requirement *test) {
    node_warn_unknown(r, map, WORDS("key", "operator", "values"));
    test->key = node_text(r, node_need(r, map, "key"), "");
    test->operator_ = node_word(r, node_need(r, map, "operator"), codec_words_label_operator, BERTH_LABEL_OPERATOR_IN);
    test->values = node_strings(r, node_get(r, map, "values"));
    bool compares = test->operator_ == BERTH_LABEL_OPERATOR_GT || test->operator_ == BERTH_LABEL_OPERATOR_LT;
    if (compares && test->values.count != 1) node_fail(r, map, "the operators Gt and Lt take exactly one value");
}

berth_selector *manifest_selector(reader *r, const node *map) {
    berth_selector *selector = berth_alloc(r->arena, sizeof *selector);
    berth_labels labels = node_labels(r, node_get(r, map, "matchLabels"));
    for (uint32_t i = 0; i < labels.count; i++) {
        berth_requirement *test = BERTH_ADD(r->arena, selector->requirements);
        test->key = labels.items[i].name;
        test->operator_ = BERTH_LABEL_OPERATOR_IN;
        BERTH_PUSH(r->arena, test->values, labels.items[i].value);
    }
    NODE_EACH(r, item, node_items(r, node_get(r, map, "matchExpressions"))) {
        read_requirement(r, item, BERTH_ADD(r->arena, selector->requirements));
    }
    return selector;
}
