/* YuniKorn's queues.yaml. */
#pragma once

#include "formats/input/input.h"
#include "formats/tree/tree.h"

/* Adds the queues of a document that has `partitions` to the reader's input. */
void yunikorn_read(reader *r, const datum *document);
