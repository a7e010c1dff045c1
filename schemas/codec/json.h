/* Messages as JSON. */
#pragma once

#include "model/codec.h"

#include <jansson.h>

/* Any message or type, with the fields that docs/messages.md gives it. */
json_t *codec_json(const codec_type *type, const void *value);
/* JSON has no infinity, so that becomes the largest number. */
json_t *codec_json_number(double number);
