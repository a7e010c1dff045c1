/* A parsed file as a tree of data, whatever its syntax, and typed access to it with errors that name file and line.
 *
 * An absent value is NULL, which every function accepts. The first error sticks: later calls return their fallback, so
 * a reader is written straight through and looks at `failed` once. Returned text lives in the reader's arena. */
#pragma once

#include "formats/tree/quantity.h"
#include "formats/tree/text_file.h"

#include <glib.h>
#include <jansson.h>

enum { DATUM_MAX_DEPTH = 64 };

typedef enum { DATUM_NULL, DATUM_SCALAR, DATUM_LIST, DATUM_MAP } datum_kind;

typedef struct datum datum;
typedef BERTH_LIST(const datum *) datum_list;

struct datum {
    datum_kind kind;
    uint32_t line;
    const char *key;     /* in its map; an item of a list has the list's key */
    const char *text;    /* of a scalar */
    datum_list children; /* the keys of a map are distinct */
    bool plain;          /* whether a scalar had no quotes, and so may be a number or a boolean */
    bool literal;        /* whether it followed a |, and so has its lines as the file has them */
};

typedef struct reader {
    struct input *in; /* what the file adds to, or NULL; this module does not look into it */
    berth_arena *arena;
    berth_strings *warnings; /* NULL to drop them */
    const char *file;        /* NULL for what comes from none */
    const char *subject;     /* the object being read, for messages, or NULL */
    berth_error *err;
    bool failed;
    bool verbatim; /* whether the object goes to Kubernetes whole, which honours what Berth would not */
} reader;

/* What the parts of a queue's path, such as root.team:a, are made of. */
#define DATUM_PATH_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_:#/@-"

/* A list of words that ends in NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Declares `item` and runs the next statement for each of `list`, until the reader fails. */
#define DATUM_EACH(r, item, list)                                                                                      \
    for (datum_cursor item##_cursor = {list, 0}; !item##_cursor.index; item##_cursor.index = UINT32_MAX)               \
        for (const datum *item; /* NOLINT(bugprone-macro-parentheses): a declaration */                                \
             ((item) = datum_next(r, &item##_cursor));)

typedef struct {
    datum_list list;
    uint32_t index;
} datum_cursor;

static inline const datum *datum_next(const reader *r, datum_cursor *cursor) {
    return !r->failed && cursor->index < cursor->list.count ? cursor->list.items[cursor->index++] : NULL;
}

/* "file:line", or NULL without a file. */
const char *datum_source(reader *r, const datum *at);
void datum_fail(reader *r, const datum *at, const char *format, ...) BERTH_PRINTF(3, 4);
void datum_warn(reader *r, const datum *at, const char *format, ...) BERTH_PRINTF(3, 4);

/* A null value counts as absent. */
const datum *datum_get(reader *r, const datum *map, const char *key);
/* Follows keys: datum_path(r, job, WORDS("spec", "template")). */
const datum *datum_path(reader *r, const datum *map, const char *const *keys);
/* Fails if the map is there and the key is not. */
const datum *datum_need(reader *r, const datum *map, const char *key);
datum_list datum_items(reader *r, const datum *list);
datum_list datum_items_up_to(reader *r, const datum *list, uint32_t most);
datum_list datum_entries(reader *r, const datum *map);

/* Both report each key that is not `known`, and return the map. */
const datum *datum_warn_unknown(reader *r, const datum *map, const char *const *known);
const datum *datum_refuse_unknown(reader *r, const datum *map, const char *const *known);
/* Fails if both are given: a list, and a key that stands for its only entry. */
void datum_refuse_together(reader *r, const datum *list, const datum *single);
/* Warns that the setting is not honoured, unless it is absent, empty or false. */
void datum_unsupported(reader *r, const datum *setting, const char *consequence);

const char *datum_text(reader *r, const datum *value, const char *fallback);
/* Letters, digits, '-', '_' and '.'. Empty text gives the fallback. */
const char *datum_name(reader *r, const datum *value, const char *fallback);
/* A name, or the path of a YuniKorn queue, which may be longer and have more signs. */
const char *datum_queue_name(reader *r, const datum *value, const char *fallback);
/* The name under a key that must be there. Never NULL. */
const char *datum_need_name(reader *r, const datum *map, const char *key);
const char *datum_need_queue_name(reader *r, const datum *map, const char *key);
/* The index of the value among the words. Empty text gives the fallback. */
int datum_word(reader *r, const datum *value, const char *const *words, int fallback);
/* Not set unless the text spells true or false. */
berth_optional datum_truth(const char *text);
bool datum_boolean(reader *r, const datum *value, bool fallback);
int64_t datum_integer(reader *r, const datum *value, int64_t least, int64_t most, int64_t fallback);
/* A 32-bit integer, if present. */
berth_optional datum_priority(reader *r, const datum *value);
berth_time datum_duration(reader *r, const datum *value, berth_time fallback);
/* These three give 0 for an absent value. */
berth_time datum_time(reader *r, const datum *value);
quantity_exact datum_quantity(reader *r, const datum *value);
/* Kubernetes allows memory in thousandths of a byte, so it is no error. datum_amount warns by itself. */
void datum_warn_millibytes(reader *r, const datum *value, const char *resource);
berth_amount datum_amount(reader *r, const datum *value, const char *resource);
/* A text such as "cpu=2,memory=1Gi". */
berth_amounts datum_amounts(reader *r, const datum *value);
/* A quantity as a number. */
double datum_number(reader *r, const datum *value, double fallback);
/* Checks a resource's name and returns a lasting copy. */
const char *datum_resource(reader *r, const datum *at, const char *name);
berth_strings datum_strings(reader *r, const datum *list);
berth_labels datum_labels(reader *r, const datum *map);

/* Calls `visit` for each document that is not empty, with aliases and merge keys resolved, until the reader fails.
 * The tree lasts only for that call. */
void yaml_read(reader *r, const char *path, void (*visit)(reader *r, const datum *document));
/* The same, for what has been read of the reader's file. */
void yaml_read_text(reader *r, const char *text, void (*visit)(reader *r, const datum *document));
/* The same, for a file that is the text of a value, as in a ConfigMap. */
void yaml_read_within(reader *r, const datum *value, void (*visit)(reader *r, const datum *document));

/* The tree points into `value`, which must outlast it. */
const datum *datum_from_json(berth_arena *arena, const json_t *value);
/* Unquoted values get the types that kubectl gives them. Fails past the size of a Kubernetes object. */
const char *datum_json_text(reader *r, const datum *value);

/* The names that an error offers in place of one that is not defined: "a, b and 3 more", or "none". */
const char *name_list(berth_arena *arena, const berth_strings *names);
