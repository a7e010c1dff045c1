/* Only administrators name partitions and reservations, so their lines can be split at blanks. */
#include "text.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

/* No cluster has more, and a list in a job is a user's. */
enum { MOST_NAMES = 1 << 17 };

/* Adds the names that are `done` followed by what `rest` stands for. */
static void expand(const char *done, const char *rest, berth_strings *names, berth_arena *arena) {
    const char *open = strchr(rest, '['), *close = open ? strchr(open, ']') : NULL;
    if (!close) {
        BERTH_PUSH(arena, *names, berth_format(arena, "%s%s", done, rest));
        return;
    }
    for (const char *at = open + 1; at < close; at += strcspn(at, ",]") + 1) {
        char *end = NULL;
        const int64_t first = g_ascii_strtoll(at, &end, 10);
        const int width = (int)(end - at);
        const int64_t last = *end == '-' ? g_ascii_strtoll(end + 1, NULL, 10) : first;
        for (int64_t number = first; number <= MIN(last, INT64_MAX - 1) && names->count < MOST_NAMES; number++)
            expand(berth_format(arena, "%s%.*s%0*" PRId64, done, (int)(open - rest), rest, width, number), close + 1,
                   names, arena);
    }
}

berth_strings hostlist_expand(const char *text, berth_arena *arena) {
    berth_strings names = {0};
    while (*text) {
        size_t length = 0;
        for (bool inside = false; text[length] && (inside || text[length] != ','); length++)
            inside = text[length] == '[' || (inside && text[length] != ']');
        if (length) expand("", berth_format(arena, "%.*s", (int)length, text), &names, arena);
        text += length + (text[length] == ',');
    }
    return names;
}

berth_strings list_split(const char *text, berth_arena *arena) {
    berth_strings words = {0};
    g_auto(GStrv) all = g_strsplit(text, ",", -1);
    for (char **each = all; *each; each++) BERTH_PUSH(arena, words, berth_format(arena, "%s", *each));
    return words;
}

const char *list_join(const berth_strings *words, berth_arena *arena) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < words->count; i++) g_string_append_printf(text, "%s%s", i ? "," : "", words->items[i]);
    return berth_format(arena, "%s", text->str);
}

bool list_has(const berth_strings *words, const char *word) {
    for (uint32_t i = 0; i < words->count; i++)
        if (g_str_equal(words->items[i], word)) return true;
    return false;
}

row_list rows_read(const char *output, const char *first, berth_arena *arena) {
    row_list rows = {0};
    g_auto(GStrv) lines = g_strsplit(output, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (!g_str_has_prefix(*line, first)) continue;
        berth_labels *row = BERTH_ADD(arena, rows);
        g_auto(GStrv) words = g_strsplit(*line, " ", -1);
        for (char **word = words; *word; word++) {
            const char *equals = strchr(*word, '=');
            if (!equals) continue;
            berth_label cell = {berth_format(arena, "%.*s", (int)(equals - *word), *word),
                                berth_format(arena, "%s", equals + 1)};
            BERTH_PUSH(arena, *row, cell);
        }
    }
    return rows;
}

const char *row_text(const berth_labels *row, const char *key) {
    const char *text = berth_label_of(row, key);
    return text && !g_str_equal(text, "(null)") ? text : "";
}

berth_optional row_number(const berth_labels *row, const char *key) {
    const char *text = row_text(row, key);
    return (berth_optional){g_ascii_isdigit(*text), g_ascii_strtoll(text, NULL, 10)};
}

berth_time span_read(const char *text) {
    if (!g_ascii_isdigit(*text)) return BERTH_NEVER;
    char *rest = NULL;
    int64_t sum = g_ascii_strtoll(text, &rest, 10);
    while (*rest == '-' || *rest == ':') {
        const int64_t unit = *rest == '-' ? 24 : 60;
        sum = berth_add(berth_multiply(sum, unit), g_ascii_strtoll(rest + 1, &rest, 10));
    }
    return berth_multiply(sum, 1000);
}
