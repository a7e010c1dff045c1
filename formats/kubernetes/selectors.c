/* Reads the Kubernetes types that match one thing with another: taints, tolerations and selectors. */
#include "formats/kubernetes/kinds.h"

#include "schemas/codec/codec.h"

const char *const manifest_effects[] = {"NoSchedule", "NoExecute", "PreferNoSchedule", NULL};

static const char *read_effect(reader *r, const datum *value) {
    int index = datum_word(r, value, manifest_effects, -1);
    return index < 0 ? NULL : manifest_effects[index];
}

berth_taint_list manifest_taints(reader *r, const datum *list) {
    berth_taint_list taints = {0};
    DATUM_EACH(r, item, datum_items(r, list)) {
        datum_warn_unknown(r, item, WORDS("key", "value", "effect", "timeAdded"));
        berth_taint *taint = BERTH_ADD(r->arena, taints);
        taint->key = datum_text(r, datum_need(r, item, "key"), "");
        taint->value = datum_text(r, datum_get(r, item, "value"), NULL);
        taint->effect = read_effect(r, datum_get(r, item, "effect"));
        if (!taint->effect) datum_fail(r, item, "taint \"%.64s\" has no effect", taint->key);
    }
    return taints;
}

berth_toleration_list manifest_tolerations(reader *r, const datum *list) {
    berth_toleration_list tolerations = {0};
    DATUM_EACH(r, item, datum_items(r, list)) {
        datum_warn_unknown(r, item, WORDS("key", "operator", "value", "effect", "tolerationSeconds"));
        berth_toleration *toleration = BERTH_ADD(r->arena, tolerations);
        const char *key = datum_text(r, datum_get(r, item, "key"), "");
        toleration->key = *key ? key : NULL;
        toleration->operator_ = datum_word(r, datum_get(r, item, "operator"), codec_words_toleration_operator,
                                           BERTH_TOLERATION_OPERATOR_EQUAL);
        toleration->value = datum_text(r, datum_get(r, item, "value"), NULL);
        toleration->effect = read_effect(r, datum_get(r, item, "effect"));
    }
    return tolerations;
}

static void read_requirement(reader *r, const datum *map, berth_requirement *test) {
    datum_warn_unknown(r, map, WORDS("key", "operator", "values"));
    test->key = datum_text(r, datum_need(r, map, "key"), "");
    test->operator_ =
        datum_word(r, datum_need(r, map, "operator"), codec_words_label_operator, BERTH_LABEL_OPERATOR_IN);
    test->values = datum_strings(r, datum_get(r, map, "values"));
    bool compares = test->operator_ == BERTH_LABEL_OPERATOR_GT || test->operator_ == BERTH_LABEL_OPERATOR_LT;
    if (compares && test->values.count != 1) datum_fail(r, map, "the operators Gt and Lt take exactly one value");
}

berth_selector *manifest_selector(reader *r, const datum *map) {
    berth_selector *selector = berth_alloc(r->arena, sizeof *selector);
    berth_labels labels = datum_labels(r, datum_get(r, map, "matchLabels"));
    for (uint32_t i = 0; i < labels.count; i++) {
        berth_requirement *test = BERTH_ADD(r->arena, selector->requirements);
        test->key = labels.items[i].name;
        test->operator_ = BERTH_LABEL_OPERATOR_IN;
        BERTH_PUSH(r->arena, test->values, labels.items[i].value);
    }
    DATUM_EACH(r, item, datum_items(r, datum_get(r, map, "matchExpressions"))) {
        read_requirement(r, item, BERTH_ADD(r->arena, selector->requirements));
    }
    DATUM_EACH(r, item, datum_items(r, datum_get(r, map, "matchFields"))) {
        datum_word(r, datum_get(r, item, "key"), WORDS("metadata.name"), 0);
        read_requirement(r, item, BERTH_ADD(r->arena, selector->requirements));
    }
    return selector;
}
