/* How the serving host asks for memory. */
#pragma once

typedef struct {
    char *advised; /* the end of what has been given huge pages, or where they begin */
} heap;

/* Call it before any thread starts. */
heap heap_open(void);
/* Call it often: it costs nothing unless the heap has grown. */
void heap_tend(heap *self);
