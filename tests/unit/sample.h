/* Messages in which every field has a value, made from the codec's tables, so that tests cover later fields too. */
#pragma once

#include "schemas/codec/codec.h"

/* The values are random, and never the default. */
void *sample_of(const codec_type *type);
void sample_field(const codec_field *field, void *message);
/* Fails with both as JSON if they differ. */
void assert_same(const codec_type *type, const void *got, const void *wanted);
