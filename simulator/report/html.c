/* The report as one page that needs no script and no other file. Its size does not depend on the number of jobs. */
#include "simulator/report/chart.h"
#include "simulator/report/file.h"
#include "simulator/report/sheet.h"
#include "simulator/report/tally.h"

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
    "<title>Berth simulation</title>\n<style>\n"
    ":root{color-scheme:light dark;--page:#fff;--ink:#1c2128;--soft:#57606a;--rule:#d8dee4}\n"
    "@media(prefers-color-scheme:dark){:root{--page:#14171c;--ink:#e6edf3;--soft:#9da7b3;--rule:#343b44}}\n"
    "body{font:15px/1.45 system-ui,sans-serif;background:var(--page);color:var(--ink);max-width:1180px;"
    "margin:2em auto;padding:0 1em}\n"
    "h2{font-size:1.15em;margin:1.8em 0 .5em}section{overflow-x:auto}\n"
    "table{border-collapse:collapse;font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.2em .6em;text-align:right;border-bottom:1px solid var(--rule)}\n"
    "thead th{font-size:.8em;color:var(--soft);white-space:nowrap}tbody th{font-weight:400}\n"
    "th:first-child{text-align:left;padding-left:0}\n"
    ".compared tr>:nth-child(2n){border-left:1px solid var(--rule)}\n"
    ".charts{display:grid;grid-template-columns:repeat(2,1fr);gap:1.2em 2em}\n"
    "@media(max-width:800px){.charts{grid-template-columns:1fr}}\n"
    "figure{margin:0;min-width:0}figcaption{font-weight:600;overflow-wrap:anywhere}\n"
    "svg{width:100%}text{font-size:12px;fill:var(--soft)}.grid{stroke:var(--rule)}\n"
    ".legend,.note{font-size:.85em;color:var(--soft);margin:.2em 0}.legend span{margin-right:.8em}\n"
    "i{display:inline-block;width:.8em;height:.8em;margin-right:.3em;background:var(--c)}\n"
    "svg [class^=s]{fill:var(--c)}\n"
    ".s0{--c:#3d85c6}.s1{--c:#e69f00}.s2{--c:#009e73}.s3{--c:#cc79a7}.s4{--c:#56c4e9}.s5{--c:#d55e00}"
    ".s6{--c:#8e6fd8}.s7{--c:#8c959f}\n"
    "</style></head>\n";

static const char foot[] =
    "<h2>Definitions</h2>\n<p class=\"note\">A wait runs from a job's submission to its first start; jobs that never "
    "started are counted apart. Utilisation is over the whole time simulated. Service is the time that jobs ran over "
    "the time that they ran or waited, and fairness is Jain's index of it: 1 if all are served alike. An evicted job "
    "starts again from the beginning, so all of its attempt is lost. Charts over time show averages over equal steps."
    "</p>\n</body></html>\n";

static void write_sheet(FILE *file, const sheet *shown, berth_arena *arena) {
    const uint32_t columns = shown->headings.count;
    fprintf(file, "<h2>%s</h2>\n<section><table><thead><tr>", shown->title);
    for (uint32_t i = 0; i < columns; i++) fprintf(file, "<th>%s</th>", shown->headings.items[i]);
    fputs("</tr></thead><tbody>\n", file);
    for (const char **row = shown->cells.items; row < shown->cells.items + shown->cells.count; row += columns) {
        fprintf(file, "<tr><th>%s</th>", html_text(arena, row[0]));
        for (uint32_t i = 1; i < columns; i++) fprintf(file, "<td>%s</td>", html_text(arena, row[i]));
        fputs("</tr>\n", file);
    }
    fputs("</tbody></table></section>\n", file);
}

static void write_page(FILE *file, const tally *first, const tally *other) {
    json_auto_t *report = report_json(first, other);
    berth_arena *arena = berth_arena_new();
    const sheets all = sheets_of(report, arena);
    fprintf(file, "%s<body%s>\n<h1>Berth simulation</h1>\n", head, other ? " class=\"compared\"" : "");
    for (uint32_t i = 0; i < all.count; i++) {
        write_sheet(file, &all.items[i], arena);
        if (!i) plots_write(file, first, other, report, arena);
    }
    fputs(foot, file);
    berth_arena_free(arena);
}

int report_write_html(const tally *first, const tally *other, const char *path, berth_error *err) {
    return report_write(write_page, first, other, path, err);
}
