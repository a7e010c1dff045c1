/* Draws stacked steps over time, and stacked bars by category. */
#include "simulator/report/chart.h"

#include "base/terminal.h"
#include "simulator/report/sheet.h"

#include <glib.h>
#include <math.h>

enum { WIDTH = 560, LEFT = 56, RIGHT = 536, TOP = 10, BOTTOM = 200, BAR_LEFT = 130, BAR_PITCH = 24, MOST_TICKS = 5 };

typedef struct {
    FILE *file;
    berth_arena *arena;
    double most, tick; /* of the values */
    double span;
} canvas;

const char *html_text(berth_arena *arena, const char *text) {
    g_autofree char *harmless = terminal_text(text);
    g_autofree char *escaped = g_markup_escape_text(harmless, -1);
    return berth_format(arena, "%s", escaped);
}

/* The least of 1, 2 and 5 times a power of ten that covers the range in MOST_TICKS. */
static double round_tick(double range) {
    const double least = range / MOST_TICKS, power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static double time_tick(double span) {
    const double unit = span > 2 * 86400 ? 86400 : span > 1.5 * 3600 ? 3600 : span > 1.5 * 60 ? 60 : 1;
    return unit * round_tick(span / unit);
}

static const char *brief(berth_arena *arena, double value) {
    return value >= 1e6   ? berth_format(arena, "%gM", value / 1e6)
           : value >= 1e4 ? berth_format(arena, "%gk", value / 1e3)
                          : berth_format(arena, "%g", value);
}

static double height_at(const chart *drawn, uint32_t layers, int index) {
    double sum = 0;
    for (uint32_t i = 0; i < layers; i++) sum += drawn->layers.items[i].values[index];
    return sum;
}

static double x_of(const canvas *on, double time) { return LEFT + (RIGHT - LEFT) * time / on->span; }
static double y_of(const canvas *on, double value) { return BOTTOM - (BOTTOM - TOP) * value / on->most; }
static double bar_of(const canvas *on, double value) { return (RIGHT - BAR_LEFT) * value / on->most; }

static void write_label(const canvas *on, double x, double y, const char *anchor, const char *text) {
    fprintf(on->file, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n", x, y, anchor,
            html_text(on->arena, text));
}

/* Each layer is filled down to the axis, so the highest is drawn first. */
static void write_steps(const canvas *on, const chart *drawn) {
    for (int i = 0; i <= lround(on->most / on->tick); i++) {
        fprintf(on->file, "<path class=\"grid\" d=\"M%d %.1fH%d\"/>", LEFT, y_of(on, i * on->tick), RIGHT);
        write_label(on, LEFT - 6, y_of(on, i * on->tick) + 4, "end", brief(on->arena, i * on->tick));
    }
    const double tick = time_tick(on->span);
    for (int i = 0; i * tick <= on->span; i++)
        write_label(on, x_of(on, i * tick), BOTTOM + 18, "middle", i ? sheet_span(on->arena, i * tick) : "0");
    for (uint32_t layer = drawn->layers.count; layer > 0; layer--) {
        const series *each = &drawn->layers.items[layer - 1];
        fprintf(on->file, "<path class=\"s%d\" d=\"M%d %d", each->colour, LEFT, BOTTOM);
        for (int i = 0; i < drawn->length; i++)
            fprintf(on->file, "V%.1fH%.1f", y_of(on, height_at(drawn, layer, i)),
                    x_of(on, MIN(drawn->span, (i + 1) * drawn->step)));
        fprintf(on->file, "V%dZ\"><title>%s</title></path>\n", BOTTOM, html_text(on->arena, each->name));
    }
}

static void write_bars(const canvas *on, const chart *drawn) {
    enum { LONGEST_NAME = 18 };
    const int bottom = TOP + drawn->length * BAR_PITCH;
    for (int i = 0; i <= lround(on->most / on->tick); i++) {
        const double x = BAR_LEFT + bar_of(on, i * on->tick);
        fprintf(on->file, "<path class=\"grid\" d=\"M%.1f %dV%d\"/>", x, TOP, bottom);
        write_label(on, x, bottom + 18, "middle", brief(on->arena, i * on->tick));
    }
    for (int i = 0; i < drawn->length; i++) {
        const char *name = drawn->categories[i];
        g_autofree char *start = g_utf8_substring(name, 0, MIN(g_utf8_strlen(name, -1), LONGEST_NAME));
        write_label(on, BAR_LEFT - 6, TOP + i * BAR_PITCH + 16, "end",
                    g_str_equal(start, name) ? name : berth_format(on->arena, "%s…", start));
        for (uint32_t layer = 0; layer < drawn->layers.count; layer++) {
            const series *each = &drawn->layers.items[layer];
            fprintf(on->file,
                    "<rect class=\"s%d\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\">"
                    "<title>%s, %s: %.10g</title></rect>\n",
                    each->colour, BAR_LEFT + bar_of(on, height_at(drawn, layer, i)), TOP + i * BAR_PITCH + 3,
                    bar_of(on, each->values[i]), BAR_PITCH - 6, html_text(on->arena, name),
                    html_text(on->arena, each->name), round(each->values[i] * 100) / 100);
        }
    }
}

static void write_chart(const canvas *on, const chart *drawn) {
    const char *title = html_text(on->arena, drawn->title);
    const int bottom = drawn->categories ? TOP + drawn->length * BAR_PITCH : BOTTOM;
    fprintf(on->file,
            "<figure><figcaption>%s</figcaption>\n<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"%s\">\n", title,
            WIDTH, bottom + 26, title);
    (drawn->categories ? write_bars : write_steps)(on, drawn);
    fputs("</svg>\n<p class=\"legend\">", on->file);
    for (uint32_t i = 0; i < drawn->layers.count; i++)
        fprintf(on->file, "<span><i class=\"s%d\"></i>%s</span> ", drawn->layers.items[i].colour,
                html_text(on->arena, drawn->layers.items[i].name));
    fputs("</p></figure>\n", on->file);
}

void charts_write(FILE *file, const chart *charts, int count, berth_arena *arena) {
    canvas on = {.file = file, .arena = arena, .most = 1, .span = 1};
    for (const chart *each = charts; each < charts + count; each++) {
        on.span = MAX(on.span, each->span);
        for (int i = 0; i < each->length; i++) on.most = fmax(on.most, height_at(each, each->layers.count, i));
    }
    on.tick = round_tick(on.most);
    on.most = on.tick * ceil(on.most / on.tick - 1e-9);
    for (int i = 0; i < count; i++) write_chart(&on, &charts[i]);
}
