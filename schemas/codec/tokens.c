/* MessagePack's longer forms, and passing over values. */
#include "schemas/codec/tokens.h"

#include <string.h>

enum { DEEPEST = 32 };

/* By tag, from TAG_NIL: what it is, and how many bytes of number or size follow. */
static const struct {
    uint8_t kind, width;
} forms[TAG_NEGATIVE - TAG_NIL] = {
#define FORM(tag, kind, width) [TAG_##tag - TAG_NIL] = {TOKEN_##kind, width}
    FORM(NIL, NIL, 0),
    FORM(UNUSED, INVALID, 0),
    FORM(FALSE, BOOLEAN, 0),
    FORM(TRUE, BOOLEAN, 0),
    FORM(BIN8, BYTES, 1),
    FORM(BIN16, BYTES, 2),
    FORM(BIN32, BYTES, 4),
    FORM(EXT8, EXTENSION, 1),
    FORM(EXT16, EXTENSION, 2),
    FORM(EXT32, EXTENSION, 4),
    FORM(FLOAT32, FLOAT, 4),
    FORM(FLOAT64, FLOAT, 8),
    FORM(UINT8, NATURAL, 1),
    FORM(UINT16, NATURAL, 2),
    FORM(UINT32, NATURAL, 4),
    FORM(UINT64, NATURAL, 8),
    FORM(INT8, NEGATIVE, 1),
    FORM(INT16, NEGATIVE, 2),
    FORM(INT32, NEGATIVE, 4),
    FORM(INT64, NEGATIVE, 8),
    FORM(FIXEXT1, EXTENSION, 0),
    FORM(FIXEXT2, EXTENSION, 0),
    FORM(FIXEXT4, EXTENSION, 0),
    FORM(FIXEXT8, EXTENSION, 0),
    FORM(FIXEXT16, EXTENSION, 0),
    FORM(STR8, TEXT, 1),
    FORM(STR16, TEXT, 2),
    FORM(STR32, TEXT, 4),
    FORM(ARRAY16, LIST, 2),
    FORM(ARRAY32, LIST, 4),
    FORM(MAP16, MAP, 2),
    FORM(MAP32, MAP, 4),
#undef FORM
};

/* A signed form may hold a number that is not negative. */
static token read_signed(uint64_t bits, unsigned width) {
    const uint64_t sign = UINT64_C(1) << (8 * width - 1);
    return bits & sign ? (token){TOKEN_NEGATIVE, bits | -sign} : (token){TOKEN_NATURAL, bits};
}

static uint64_t widen(uint32_t bits) {
    float narrow = 0;
    uint64_t wide = 0;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &(double){narrow}, sizeof wide);
    return wide;
}

token tokens_read_long(tokens *self, uint8_t tag) {
    if (tag >= TAG_NEGATIVE) return read_signed(tag, 1);
    const token_kind kind = forms[tag - TAG_NIL].kind;
    const unsigned width = forms[tag - TAG_NIL].width;
    if (width > (size_t)(self->end - self->at)) return (token){TOKEN_CUT_SHORT, 0};
    uint64_t value = 0;
    for (unsigned i = 0; i < width; i++) value = value << 8 | self->at[i];
    self->at += width;
    if (kind == TOKEN_NATURAL || tag == TAG_FLOAT64) return (token){kind, value};
    if (tag >= TAG_INT8 && tag <= TAG_INT64) return read_signed(value, 1U << (tag - TAG_INT8));
    if (tag >= TAG_FIXEXT1 && tag <= TAG_FIXEXT16) value = 1U << (tag - TAG_FIXEXT1);
    if (kind == TOKEN_FLOAT) return (token){kind, widen((uint32_t)value)};
    /* An extension has a byte for its type. */
    return width || value ? tokens_sized(self, kind, value + (kind == TOKEN_EXTENSION))
                          : (token){kind, tag == TAG_TRUE};
}

static const char *skip(tokens *self, token first, int depth) {
    if (first.kind == TOKEN_CUT_SHORT) return "is not complete MessagePack";
    if (first.kind == TOKEN_INVALID) return "is not valid MessagePack";
    if (first.kind < TOKEN_LIST) return NULL;
    if (depth == DEEPEST) return "is MessagePack that is nested too deep";
    const char *fault = NULL;
    for (uint64_t left = first.value * (first.kind == TOKEN_MAP ? 2 : 1); left && !fault; left--)
        fault = skip(self, tokens_read(self), depth + 1);
    return fault;
}

const char *tokens_skip(tokens *self, token first) { return skip(self, first, 0); }
