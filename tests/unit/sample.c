/* Fills messages with random values. */
#include "tests/unit/sample.h"
#include "tests/unit/unit.h"

static const char *word(void) { return berth_format(unit_arena, "w%d", (int)unit_roll(1, 1000000)); }

static void fill(const codec_field *field, void *at) {
    const int64_t number = unit_roll(1, 1000000);
    switch (field->kind) {
    case CODEC_TEXT:
    case CODEC_BYTES: *(const char **)at = word(); break;
    case CODEC_INTEGER: *(int64_t *)at = -number; break;
    case CODEC_NATURAL:
    case CODEC_ID: *(int64_t *)at = number; break;
    case CODEC_OPTIONAL: *(berth_optional *)at = (berth_optional){true, number}; break;
    case CODEC_BOOLEAN: *(bool *)at = true; break;
    case CODEC_NUMBER: *(double *)at = (double)number / 7; break;
    case CODEC_ENUM: *(int *)at = (int)g_strv_length((char **)field->words) - 1; break;
    case CODEC_AMOUNTS: BERTH_PUSH(unit_arena, *(berth_amounts *)at, (berth_named_amount){word(), number}); break;
    case CODEC_LABELS: BERTH_PUSH(unit_arena, *(berth_labels *)at, (berth_label){word(), word()}); break;
    case CODEC_STRUCT: *(void **)at = sample_of(field->type); break;
    case CODEC_EVENT: *(berth_event *)at = (berth_event){BERTH_EVENT_JOB_HELD, sample_of(&codec_event_job_held)}; break;
    }
}

void sample_field(const codec_field *field, void *message) {
    void *at = (char *)message + field->offset;
    if (field->is_list) {
        record_list *list = at;
        at = berth_alloc(unit_arena, codec_item_size(field));
        *list = (record_list){at, 1, 0};
    }
    fill(field, at);
}

void *sample_of(const codec_type *type) {
    void *message = berth_alloc(unit_arena, type->size);
    for (uint32_t i = 0; i < type->count; i++) sample_field(&type->fields[i], message);
    return message;
}

void assert_same(const codec_type *type, const void *got, const void *wanted) {
    if (codec_same(type, got, wanted)) return;
    fail_msg("got    %s\nwanted %s", json_dumps(codec_json(type, got), 0), json_dumps(codec_json(type, wanted), 0));
}
