/* Between trees of nodes and JSON, which is what the Kubernetes API speaks. */
#pragma once

#include "formats/tree/tree.h"

#include <jansson.h>

/* The tree points into `value`, which must outlast it. */
const node *node_from_json(berth_arena *arena, const json_t *value);
/* Unquoted values get the types that kubectl gives them. Fails past the size of a Kubernetes object. */
const char *node_json_text(reader *r, const node *value);
