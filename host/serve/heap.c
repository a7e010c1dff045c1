/* A round reaches a job of each queue, and those lie far apart. In a large state most of its time would go to missing
 * the processor's table of pages, and a fork's to copying the kernel's. So all but the start of the heap is given huge
 * pages, where the system leaves that to the program. A small host never reaches them, and stays small. */
#include "host/serve/heap.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    /* Left to itself, malloc grows a thread's heap by a page at a time, each with a system call that stalls the page
     * faults of all threads. What is reserved takes no memory until it is used. */
    HEAP_STEP = 64 << 20,
    SMALL_HEAP = 32 << 20,
    HUGE_PAGE = 2 << 20,
};

static char *heap_end(void) {
    char *end = sbrk(0);
    return end - (uintptr_t)end % HUGE_PAGE;
}

heap heap_open(void) {
    mallopt(M_TOP_PAD, HEAP_STEP);
    return (heap){heap_end() + SMALL_HEAP};
}

void heap_tend(heap *self) {
    char *end = heap_end();
    if (end <= self->advised) return;
    madvise(self->advised, (size_t)(end - self->advised), MADV_HUGEPAGE);
    self->advised = end;
}
