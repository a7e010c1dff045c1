/* The tables of a report, as text, for a terminal or a page to lay out. */
#pragma once

#include <berth/values.h>
#include <jansson.h>

typedef struct {
    const char *title;
    berth_strings headings; /* none holds a space */
    berth_strings cells;    /* row by row; the first of a row names it */
} sheet;

typedef BERTH_LIST(sheet) sheets;

/* From what report_json returns, which the cells may point into. Compared runs are A and B, in adjacent columns. */
sheets sheets_of(json_t *report, berth_arena *arena);
/* A span of seconds to two units: "45s", "3m20s", "2d4h". */
const char *sheet_span(berth_arena *arena, double seconds);
