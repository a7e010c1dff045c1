/* A parsed file as a tree, whatever its syntax, and typed access to it with errors that name file and line.
 *
 * An absent value is NULL, which every function accepts. The first error sticks: later calls return their fallback, so
 * a reader is written straight through and looks at `failed` once. Returned text lives in the input's arena. */
#pragma once

#include "formats/input/input.h"
#include "formats/tree/quantity.h"

#include <glib.h>

enum { NODE_MAX_DEPTH = 64 };

typedef enum { NODE_NULL, NODE_SCALAR, NODE_LIST, NODE_MAP } node_kind;

typedef struct node node;
typedef BERTH_LIST(const node *) nodes;

struct node {
    node_kind kind;
    uint32_t line;
    const char *key;  /* in its map; an item of a list has the list's key */
    const char *text; /* of a scalar */
    nodes children;   /* the keys of a map are distinct */
    bool plain;       /* whether a scalar had no quotes, and so may be a number or a boolean */
};

typedef struct {
    input *in;
    berth_arena *arena; /* the input's */
    const char *file;
    const char *subject; /* the object being read, for messages, or NULL */
    berth_error *err;
    bool failed;
    bool verbatim; /* whether the object goes to Kubernetes whole, which honours what Berth would not */
} reader;

/* What the parts of a queue's path, such as root.team:a, are made of. */
#define NODE_PATH_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_:#/@-"

/* A list of words that ends in NULL. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Declares `item` and runs the next statement for each of `list`, until the reader fails. */
#define NODE_EACH(r, item, list)                                                                                       \
    for (node_cursor item##_cursor = {list, 0}; !item##_cursor.index; item##_cursor.index = UINT32_MAX)                \
        for (const node *item; /* NOLINT(bugprone-macro-parentheses): a declaration */                                 \
             ((item) = node_next(r, &item##_cursor));)

typedef struct {
    nodes list;
    uint32_t index;
} node_cursor;

static inline const node *node_next(const reader *r, node_cursor *cursor) {
    return !r->failed && cursor->index < cursor->list.count ? cursor->list.items[cursor->index++] : NULL;
}

/* "file:line" */
const char *node_source(reader *r, const node *at);
void node_fail(reader *r, const node *at, const char *format, ...) BERTH_PRINTF(3, 4);
void node_warn(reader *r, const node *at, const char *format, ...) BERTH_PRINTF(3, 4);

/* A null value counts as absent. */
const node *node_get(reader *r, const node *map, const char *key);
/* Follows keys: node_path(r, job, WORDS("spec", "template")). */
const node *node_path(reader *r, const node *map, const char *const *keys);
/* Fails if the map is there and the key is not. */
const node *node_need(reader *r, const node *map, const char *key);
nodes node_items(reader *r, const node *list);
nodes node_items_up_to(reader *r, const node *list, uint32_t most);
nodes node_entries(reader *r, const node *map);

/* Both report each key that is not `known`, and return the map. */
const node *node_warn_unknown(reader *r, const node *map, const char *const *known);
const node *node_refuse_unknown(reader *r, const node *map, const char *const *known);
/* Fails if both are given: a list, and a key that stands for its only entry. */
void node_refuse_together(reader *r, const node *list, const node *single);
/* Warns that the setting is not honoured, unless it is absent, empty or false. */
void node_unsupported(reader *r, const node *setting, const char *consequence);

const char *node_text(reader *r, const node *value, const char *fallback);
/* Letters, digits, '-', '_' and '.'. Empty text gives the fallback. */
const char *node_name(reader *r, const node *value, const char *fallback);
/* A name, or the path of a YuniKorn queue, which may be longer and have more signs. */
const char *node_queue_name(reader *r, const node *value, const char *fallback);
/* The name under a key that must be there. Never NULL. */
const char *node_need_name(reader *r, const node *map, const char *key);
const char *node_need_queue_name(reader *r, const node *map, const char *key);
/* The index of the value among the words. Empty text gives the fallback. */
int node_word(reader *r, const node *value, const char *const *words, int fallback);
/* Not set unless the text spells true or false. */
berth_optional node_truth(const char *text);
bool node_boolean(reader *r, const node *value, bool fallback);
int64_t node_integer(reader *r, const node *value, int64_t least, int64_t most, int64_t fallback);
/* A 32-bit integer, if present. */
berth_optional node_priority(reader *r, const node *value);
berth_time node_duration(reader *r, const node *value, berth_time fallback);
/* These three give 0 for an absent value. */
berth_time node_time(reader *r, const node *value);
quantity_exact node_quantity(reader *r, const node *value);
/* Kubernetes allows memory in thousandths of a byte, so it is no error. node_amount warns by itself. */
void node_warn_millibytes(reader *r, const node *value, const char *resource);
berth_amount node_amount(reader *r, const node *value, const char *resource);
/* A quantity as a number. */
double node_number(reader *r, const node *value, double fallback);
/* Checks a resource's name and returns a lasting copy. */
const char *node_resource(reader *r, const node *at, const char *name);
berth_strings node_strings(reader *r, const node *list);
berth_labels node_labels(reader *r, const node *map);
