/* Charts as inline SVG. They take their colours from the page's classes s0 to s7, and escape every name. */
#pragma once

#include <berth/values.h>
#include <stdio.h>

enum { CHART_COLOURS = 8 };

typedef struct {
    const char *name;
    double *values; /* one for each step or category */
    int colour;
} series;

typedef struct {
    const char *title;
    BERTH_LIST(series) layers; /* stacked, the first at the bottom */
    int length;
    double step, span;       /* for a chart over time: seconds for each value, and in all */
    const char **categories; /* for a bar chart; otherwise NULL */
} chart;

/* Draws the charts side by side, on the same scales. */
void charts_write(FILE *file, const chart *charts, int count, berth_arena *arena);
/* Any text, fit for an element or a quoted attribute. */
const char *html_text(berth_arena *arena, const char *text);
