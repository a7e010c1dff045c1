/* Gathers the events that concern a plugin which knows only admitted jobs. model/core/excerpt.c chooses and folds them.
 */
#include "host/hub/excerpts.h"
#include "model/core/core.h"

void excerpts_start(excerpts *self) {
    if (!self->entries) self->entries = g_string_new(NULL);
}

void excerpts_clear(excerpts *self) {
    if (self->entries) g_string_free(self->entries, TRUE);
}

void excerpts_note(excerpts *self, const berth_state *state, const berth_event *event) {
    berth_excerpt_entry entry;
    if (!self->entries || !excerpt_describe(state, event, &entry)) return;
    codec_encode(self->entries, &codec_excerpt_entry, &entry, CODEC_SPARSE);
    self->count++;
}

GBytes *excerpts_cut(excerpts *self, int64_t seq, bool even_empty) {
    if (!self->entries || !(self->count || (even_empty && self->seq < seq))) return NULL;
    GString *bytes = g_string_sized_new(self->entries->len + 256);
    codec_encode_batch(bytes, &codec_state_excerpt, &(berth_state_excerpt){.after = self->seq, .seq = seq}, self->count,
                       self->entries);
    g_string_truncate(self->entries, 0);
    self->count = 0;
    self->seq = seq;
    return g_string_free_to_bytes(bytes);
}
