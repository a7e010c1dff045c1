/* Reads MessagePack a token at a time, so that a message is decoded in one pass and no tree of it is built.
 * A token's bytes lie within the input, and a list or a map claims no more items than there are bytes left. */
#pragma once

#include "schemas/codec/msgpack_tags.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    TOKEN_NIL,
    TOKEN_BOOLEAN,
    TOKEN_NATURAL,
    TOKEN_NEGATIVE,
    TOKEN_FLOAT, /* `value` has the bits of a double */
    TOKEN_TEXT,  /* of this and the next two, `value` is the size, and the bytes are the last that were read */
    TOKEN_BYTES,
    TOKEN_EXTENSION,
    TOKEN_LIST, /* of these two, `value` is the count, and the items follow */
    TOKEN_MAP,
    TOKEN_CUT_SHORT,
    TOKEN_INVALID,
} token_kind;

typedef struct {
    token_kind kind;
    uint64_t value;
} token;

typedef struct {
    const uint8_t *at, *end;
} tokens;

/* Reads the rest of a token whose first byte was not that of a fixed form. */
token tokens_read_long(tokens *self, uint8_t tag);
/* Passes over what a token that has just been read contains. Returns what is wrong with that, or NULL. */
const char *tokens_skip(tokens *self, token first);

static inline token tokens_sized(tokens *self, token_kind kind, uint64_t size) {
    if (size > (size_t)(self->end - self->at)) return (token){TOKEN_CUT_SHORT, 0};
    if (kind < TOKEN_LIST) self->at += size;
    return (token){kind, size};
}

__attribute__((always_inline)) static inline token tokens_read(tokens *self) {
    if (self->at == self->end) return (token){TOKEN_CUT_SHORT, 0};
    const uint8_t tag = *self->at++;
    if (tag >= TAG_NIL) return tokens_read_long(self, tag);
    if (tag >= TAG_FIXSTR) return tokens_sized(self, TOKEN_TEXT, tag - TAG_FIXSTR);
    if (tag >= TAG_FIXARRAY) return tokens_sized(self, TOKEN_LIST, tag - TAG_FIXARRAY);
    return tag >= TAG_FIXMAP ? tokens_sized(self, TOKEN_MAP, tag - TAG_FIXMAP) : (token){TOKEN_NATURAL, tag};
}

/* Of the token that has just been read. */
static inline const char *tokens_bytes(const tokens *self, token last) { return (const char *)self->at - last.value; }
