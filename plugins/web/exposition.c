/* Prometheus's text format, which wants each family in one piece and no series twice. */
#include "web.h"

typedef struct {
    const char *help;
    GTree *samples;      /* from labels, as they are written, to a double */
    berth_strings lines; /* of a histogram, which has these instead */
} family;

struct exposition {
    berth_arena *arena;
    GTree *families; /* by name */
};

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

exposition *exposition_new(berth_arena *arena) {
    exposition *self = berth_alloc(arena, sizeof *self);
    *self = (exposition){.arena = arena, .families = g_tree_new(by_text)};
    return self;
}

static const char *label_text(exposition *self, const char *const *pairs) {
    if (!pairs) return "";
    g_autoptr(GString) text = g_string_new(NULL);
    for (; *pairs; pairs += 2) {
        g_string_append_printf(text, "%s%s=\"", text->len ? "," : "", pairs[0]);
        g_autofree char *value = g_utf8_make_valid(pairs[1] ? pairs[1] : "", -1);
        for (const char *c = value; *c; c++) {
            if (strchr("\\\"\n", *c)) g_string_append_c(text, '\\');
            g_string_append_c(text, *c == '\n' ? 'n' : *c);
        }
        g_string_append_c(text, '"');
    }
    return berth_format(self->arena, "{%s}", text->str);
}

static family *family_of(exposition *self, const char *name, const char *help) {
    family *group = g_tree_lookup(self->families, name);
    if (!group) {
        group = berth_alloc(self->arena, sizeof *group);
        *group = (family){.help = help, .samples = g_tree_new(by_text)};
        g_tree_insert(self->families, (char *)name, group);
    }
    return group;
}

static const char *seconds(exposition *self, int64_t us) {
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    return berth_format(self->arena, "%s",
                        g_ascii_formatd(digits, sizeof digits, "%.15g", (double)us / G_USEC_PER_SEC));
}

void exposition_histogram(exposition *self, const char *name, const char *const *labels, const berth_integers *bounds,
                          const berth_integers *counts, int64_t sum, const char *help) {
    family *group = family_of(self, name, help);
    const char *key = label_text(self, labels);
    int64_t total = 0;
    for (uint32_t i = 0; i < counts->count; i++) {
        total += counts->items[i];
        BERTH_PUSH(self->arena, group->lines,
                   berth_format(self->arena, "_bucket%.*s,le=\"%s\"} %" G_GINT64_FORMAT, (int)strlen(key) - 1, key,
                                i < bounds->count ? seconds(self, bounds->items[i]) : "+Inf", total));
    }
    BERTH_PUSH(self->arena, group->lines, berth_format(self->arena, "_sum%s %s", key, seconds(self, sum)));
    BERTH_PUSH(self->arena, group->lines, berth_format(self->arena, "_count%s %" G_GINT64_FORMAT, key, total));
}

void exposition_add(exposition *self, const char *name, const char *const *labels, double value, const char *help) {
    family *group = family_of(self, name, help);
    const char *key = label_text(self, labels);
    double *sum = g_tree_lookup(group->samples, key);
    if (!sum) g_tree_insert(group->samples, (char *)key, sum = berth_alloc(self->arena, sizeof *sum));
    *sum += value;
}

static gboolean end_family(void *name, void *value, void *text) {
    const family *group = value;
    g_string_append_printf(text, "# HELP %s %s\n# TYPE %s %s\n", (char *)name, group->help, (char *)name,
                           group->lines.count                 ? "histogram"
                           : g_str_has_suffix(name, "_total") ? "counter"
                                                              : "gauge");
    for (uint32_t i = 0; i < group->lines.count; i++)
        g_string_append_printf(text, "%s%s\n", (char *)name, group->lines.items[i]);
    for (GTreeNode *at = g_tree_node_first(group->samples); at; at = g_tree_node_next(at)) {
        char digits[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_append_printf(text, "%s%s %s\n", (char *)name, (char *)g_tree_node_key(at),
                               g_ascii_formatd(digits, sizeof digits, "%.15g", *(double *)g_tree_node_value(at)));
    }
    g_tree_destroy(group->samples);
    return FALSE;
}

const char *exposition_end(exposition *self) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_tree_foreach(self->families, end_family, text);
    g_tree_destroy(self->families);
    return berth_format(self->arena, "%s", text->str);
}
