/* YuniKorn's queues.yaml. */
#pragma once

#include "formats/input/input.h"
#include "formats/tree/tree.h"

/* Adds the queues of a document that has `partitions` to the reader's input. */
void yunikorn_read(reader *r, const datum *document);
/* The same for a document that is one, or holds one at any depth. False if it does neither. */
bool yunikorn_find(reader *r, const datum *document);
