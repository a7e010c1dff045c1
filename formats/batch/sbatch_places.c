/* Turns lists of nodes, features and types of GPU into the labels that exec-slurm gives Slurm's nodes. */
#include "base/strings.h"
#include "formats/batch/sbatch.h"

#include <inttypes.h>

enum { MOST_HOSTS = 10000, MOST_BRACKETS = 8 };

/* Adds `done` followed by what `rest` stands for, such as "[01-04,9]-ib". False if that is no list, or too long. */
static bool expand(berth_arena *arena, const char *done, const char *rest, int depth, berth_strings *names) {
    const char *open = strchr(rest, '['), *close = open ? strchr(open, ']') : NULL;
    if (!close) {
        BERTH_PUSH(arena, *names, berth_format(arena, "%s%s", done, rest));
        return !strpbrk(rest, "[]") && names->count <= MOST_HOSTS;
    }
    g_autofree char *inside = g_strndup(open + 1, (size_t)(close - open - 1));
    bool valid = depth < MOST_BRACKETS;
    for (char *ranges = inside; valid && ranges;) {
        char *to = strsep(&ranges, ",");
        const char *from = strsep(&to, "-");
        int64_t number = 0, last = 0;
        valid = batch_read_number(from, 0, INT32_MAX, &number) &&
                batch_read_number(to ? to : from, number, INT32_MAX, &last);
        for (; valid && number <= last; number++) {
            g_autofree char *stem =
                g_strdup_printf("%s%.*s%0*" PRId64, done, (int)(open - rest), rest, (int)strlen(from), number);
            valid = expand(arena, stem, close + 1, depth + 1, names);
        }
    }
    return valid;
}

int sbatch_read_hosts(sbatch *self, const char *value, void *field) {
    enum { LONGEST_ENTRY = 4096 };
    berth_strings *names = field;
    if (strchr(value, '/')) return berth_fail(self->err, "Berth reads no file of nodes; list their names");
    if (names == &self->wanted_nodes) self->wanted_line = self->line;
    names->count = 0;
    for (const char *at = value; *at;) {
        size_t length = 0;
        for (bool inside = false; at[length] && (inside || !strchr(", ", at[length])); length++)
            inside = at[length] == '[' || (inside && at[length] != ']');
        g_autofree char *entry = g_strndup(at, length);
        if (length > LONGEST_ENTRY || (length && !expand(self->arena, "", entry, 0, names)))
            return berth_fail(self->err, "\"%.64s\" is not a list of up to %d nodes, such as n1,gpu[01-04]", entry,
                              MOST_HOSTS);
        at += length + (at[length] != '\0');
    }
    return 0;
}

int sbatch_read_constraint(sbatch *self, const char *value, void *field G_GNUC_UNUSED) {
    self->constraint = value;
    if (!strpbrk(value, "[]()*!") && !(strchr(value, '|') && strpbrk(value, "&,"))) return 0;
    return berth_fail(self->err, "Berth cannot honour \"%.64s\"; join features either with & or with |", value);
}

static void add_test(sbatch *self, berth_selector *term, const char *key, berth_label_operator test,
                     berth_strings values) {
    if (values.count)
        *BERTH_ADD(self->arena, term->requirements) =
            (berth_requirement){.key = key, .operator_ = test, .values = values};
}

static void add_label(sbatch *self, berth_selector *term, const char *key, const char *value) {
    berth_strings values = {0};
    BERTH_PUSH(self->arena, values, value);
    add_test(self, term, key, BERTH_LABEL_OPERATOR_IN, values);
}

/* One way to suit the job: all of these features, and whatever the other options say. */
static void add_term(sbatch *self, const char *features) {
    berth_selector *term = berth_alloc(self->arena, sizeof *term);
    const berth_strings all = strings_split(self->arena, features, "&, ");
    for (uint32_t i = 0; i < all.count; i++) {
        const char *feature = all.items[i], *equals = strchr(feature, '=');
        add_label(self, term, berth_format(self->arena, "%.*s", (int)strcspn(feature, "="), feature),
                  equals ? equals + 1 : "true");
    }
    if (self->gpu_type) add_label(self, term, "gpu-type", self->gpu_type);
    add_test(self, term, "metadata.name", BERTH_LABEL_OPERATOR_IN, self->wanted_nodes);
    add_test(self, term, "metadata.name", BERTH_LABEL_OPERATOR_NOT_IN, self->excluded_nodes);
    if (term->requirements.count) BERTH_PUSH(self->arena, self->pods->affinity, term);
}

void sbatch_place_pods(sbatch *self) {
    const berth_strings choices = strings_split(self->arena, self->constraint ? self->constraint : "", "|");
    for (uint32_t i = 0; i < choices.count; i++) add_term(self, choices.items[i]);
    if (!choices.count) add_term(self, "");
}
