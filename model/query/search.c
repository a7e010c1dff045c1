/* Finding by a part of a text, and putting in order, for lists of jobs and of nodes. */
#include "model/query/query.h"

const char *search_needle(const char *text, berth_arena *arena) {
    g_autofree char *valid = g_strstrip(g_utf8_make_valid(text ? text : "", -1)), *folded = g_utf8_casefold(valid, -1);
    return *folded ? berth_format(arena, "%s", folded) : NULL;
}

/* Folding allocates, and most names do not need it. */
bool search_has(const char *text, const char *needle) {
    if (!needle) return true;
    if (g_str_is_ascii(text)) return strcasestr(text, needle) != NULL;
    g_autofree char *valid = g_utf8_make_valid(text, -1), *folded = g_utf8_casefold(valid, -1);
    return strstr(folded, needle) != NULL;
}

bool search_has_label(const berth_labels *labels, const char *needle) {
    const bool spans = strchr(needle, '=') != NULL;
    for (uint32_t i = 0; i < labels->count; i++) {
        const berth_label *each = &labels->items[i];
        g_autofree char *pair = spans ? g_strconcat(each->name, "=", each->value, NULL) : NULL;
        if (pair ? search_has(pair, needle) : search_has(each->name, needle) || search_has(each->value, needle))
            return true;
    }
    return false;
}

int sorting_open(sorting *self, const char *const *words, const char *asked, berth_error *err) {
    const bool reversed = asked && *asked == '-';
    const int key = asked ? codec_find_word(words, asked + reversed) : -1;
    if (asked && key < 0) {
        g_autofree char *known = g_strjoinv(", ", (char **)words);
        berth_fail(err, "cannot sort by \"%.64s\" (keys: %s)", asked, known);
        return -1;
    }
    *self = (sorting){key, reversed, g_array_new(FALSE, FALSE, sizeof(sort_entry))};
    return 0;
}

void sorting_add(sorting *self, const void *item, const char *text, int64_t number) {
    const sort_entry entry = {item, text, number, self->entries->len};
    g_array_append_val(self->entries, entry);
}

static int compare(const void *left, const void *right, void *reversed) {
    const sort_entry *a = *(bool *)reversed ? right : left, *b = *(bool *)reversed ? left : right;
    const int by_text = a->text == b->text ? 0 : g_ascii_strcasecmp(a->text, b->text);
    if (by_text) return by_text;
    if (a->number != b->number) return a->number < b->number ? -1 : 1;
    return (a->place > b->place) - (a->place < b->place);
}

void sorting_finish(sorting *self) {
    if (self->key >= 0) g_array_sort_with_data(self->entries, compare, &self->reversed);
}
