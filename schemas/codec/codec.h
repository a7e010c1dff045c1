/* Between message structs and MessagePack, by tables generated from schemas/. */
#pragma once

#include <berth/messages.h>
#include <glib.h>
#include <jansson.h>

/* The largest message that the host accepts from a client, and the most structs that it may stand for: an empty map
 * is one byte, and its struct can have hundreds. */
enum { CODEC_MAX_REQUEST = 16 << 20, CODEC_MAX_MAPS = 1000000 };

typedef enum {
    CODEC_TEXT,
    CODEC_BYTES,
    CODEC_INTEGER,
    CODEC_NATURAL,
    CODEC_OPTIONAL,
    CODEC_ID,
    CODEC_BOOLEAN,
    CODEC_NUMBER,
    CODEC_ENUM,
    CODEC_AMOUNTS,
    CODEC_LABELS,
    CODEC_STRUCT,
    CODEC_EVENT,
} codec_kind;

typedef struct codec_type codec_type;

typedef struct {
    char name[32]; /* padded, so that it is copied and compared in whole words */
    uint32_t length, offset;
    codec_kind kind;
    bool is_list;
    const char *const *words; /* of an enum, ending in NULL */
    const codec_type *type;   /* of a struct */
} codec_field;

/* The size of one item of a list field. */
static inline size_t codec_item_size(const codec_field *field) {
    if (field->kind == CODEC_EVENT) return sizeof(berth_event);
    return field->kind == CODEC_TEXT || field->kind == CODEC_BYTES || field->kind == CODEC_STRUCT ? sizeof(void *)
                                                                                                  : sizeof(int64_t);
}

struct codec_type {
    size_t size;
    uint32_t count;
    /* These three give a bit for each field. */
    uint64_t required;
    uint64_t has_empty_value; /* zero, false or no items can be written; an absent text, id or struct cannot */
    uint64_t (*filled)(const void *value);
    const codec_field *fields;
};

typedef struct {
    const char *name;
    uint32_t length;
    const codec_type *type;
    berth_topic reply;
} codec_topic;

/* For each struct berth_NAME a `codec_NAME`, and for each enum its `codec_words_NAME`. */
#include "codec_tables.h"

/* By berth_topic. */
extern const codec_topic codec_topics[CODEC_TOPICS];

/* BERTH_NO_TOPIC if there is none of that name. */
berth_topic codec_find_topic(const char *name, size_t length);
bool codec_is_event(berth_topic topic);
/* The body of every such topic starts with a pointer to its stamp. */
bool codec_is_round(berth_topic topic);
/* The value of an enum's word, or -1. */
int codec_find_word(const char *const *words, const char *word);

typedef enum {
    CODEC_SPARSE, /* leave out what an absent field would mean anyway */
    CODEC_FULL,   /* write every field that has a value, for readers that know no defaults */
} codec_style;

/* Appends to `out`. */
void codec_encode(GString *out, const codec_type *type, const void *value, codec_style style);
void codec_encode_event(GString *events, const berth_event *event);
/* A message that ends in a required list, whose items have been encoded one by one, so that they need not have lasted:
 * `count` of them are put behind the fields of `head`, which has no items itself. */
void codec_encode_batch(GString *out, const codec_type *type, const void *head, uint32_t count, const GString *items);
/* The result lives in the arena and does not refer to `data`. The error names the field at fault. */
void *codec_decode(berth_arena *arena, const codec_type *type, const void *data, size_t size, berth_error *err);
/* The same, within CODEC_MAX_MAPS. */
void *codec_decode_request(berth_arena *arena, const codec_type *type, const void *data, size_t size, berth_error *err);
void *codec_copy(berth_arena *arena, const codec_type *type, const void *value);
/* False if either is NULL. */
bool codec_same(const codec_type *type, const void *a, const void *b);

/* json.c */

/* Any message or type, with the fields that docs/plugins/messages.md gives it. */
json_t *codec_json(const codec_type *type, const void *value);
/* JSON has no infinity, so that becomes the largest number. */
json_t *codec_json_number(double number);

/* records.c */

typedef BERTH_LIST(void *) record_list;

GTree *records_new(void);
/* Takes over `key`, replaces any record under it, and returns the copy. */
void *records_put(GTree *records, char *key, const codec_type *type, const void *value);
/* NULL if there is none, or the key is NULL. */
void *records_get(GTree *records, const char *key);
/* Appends them all to a list of their struct. */
void records_list(GTree *records, void *list, berth_arena *arena);
/* Takes a record out without freeing it. Returns the arena that holds it, for the caller to free, or NULL. */
berth_arena *records_take(GTree *records, const char *key);
