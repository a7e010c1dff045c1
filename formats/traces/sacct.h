/* What the reader of sacct makes of single cells. */
#pragma once

#include "formats/traces/reader.h"

/* Of a whole job. */
typedef struct {
    int64_t machines, cpus, memory, gpus;
} allocation;

/* Whether the cell has a value, and not a word such as Unknown. */
bool sacct_knows(const trace_table *rows, const char *column);
const char *sacct_first_known(const trace_table *rows, const char *const *columns);
/* [HH:]MM:SS or D-HH[:MM[:SS]], of a cell that is known. It may be above TRACE_MAX_SPAN. */
berth_time sacct_span(trace_table *rows, const char *column);
allocation sacct_allocation(trace_table *rows);
