/* Lets the readers of manifests read what the API server sends. */
#pragma once

#include "formats/node.h"

#include <jansson.h>

/* The tree borrows the value's texts. */
const node *json_tree(berth_arena *arena, const json_t *value);
