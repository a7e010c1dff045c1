/* Tells the format of a trace by its first line, and hands it to that format's reader. */
#include "formats/traces/reader.h"

static trace_format format_of_text(const char *text) {
    for (text += strspn(text, " \t\n"); *text == '#'; text += strspn(text, " \t\n")) text += strcspn(text, "\n");
    if (*text == ';' || (g_ascii_isdigit(*text) && strcspn(text, "|,:") >= strcspn(text, ";\n"))) return TRACE_SWF;
    if (g_ascii_isdigit(*text) || g_ascii_strncasecmp(text, "JobID", 5) == 0) return TRACE_AUTO;
    const bool starts_with_key = text[strcspn(text, ":,|;\t\n")] == ':';
    return starts_with_key || *text == '{' || g_str_has_prefix(text, "---") ? TRACE_GENERATOR : TRACE_AUTO;
}

static trace_format format_of_table(const trace_table *rows) {
    if (trace_table_has(rows, "cpu_milli")) return TRACE_ALIBABA;
    if (trace_table_has(rows, "gpu_num")) return TRACE_HELIOS;
    if (trace_table_has(rows, "submit") && trace_table_has(rows, "duration")) return TRACE_CSV;
    if (*rows->separator == '|' || rows->ruler || trace_table_has(rows, "JobID") || trace_table_has(rows, "JobIDRaw") ||
        trace_table_has(rows, "Elapsed"))
        return TRACE_SACCT;
    return trace_table_has(rows, "submit") || trace_table_has(rows, "duration") ? TRACE_CSV : TRACE_AUTO;
}

/* No column's name starts with a digit, and some cell of every row does. */
static bool lacks_header(const char *text) {
    text += strspn(text, " \t\n");
    g_autofree char *line = g_strndup(text, strcspn(text, "\n"));
    return g_regex_match_simple("^\\d.*[|,:]|^[^#].*\\|\\d", line, 0, 0);
}

static trace_format read_table(trace_reader *self, char *text, trace_format format) {
    if (lacks_header(text))
        trace_fail(self, "the table starts with a row, and needs a header that names its columns; run sacct without -n "
                         "(--noheader), or add one");
    trace_table rows = trace_table_open(self, text);
    if (format == TRACE_AUTO) format = format_of_table(&rows);
    switch (format) {
    case TRACE_CSV: trace_read_csv(&rows); break;
    case TRACE_ALIBABA: trace_read_alibaba(&rows); break;
    case TRACE_HELIOS: trace_read_helios(&rows); break;
    case TRACE_SACCT: trace_read_sacct(&rows); break;
    default:
        trace_fail(self, "this is not the first line of a trace that Berth knows; name its format with --format, or "
                         "remove what stands above its header");
    }
    return format;
}

int trace_read(input *in, const char *path, trace_format format, recording *result, berth_error *err) {
    g_autofree char *text = trace_text(path, err);
    if (!text) return -1;
    trace_reader self = trace_begin(in, path, err);
    if (format == TRACE_AUTO) format = format_of_text(text);
    if (*text == '{' && strstr(text, "\"job_id\""))
        trace_fail(&self, "Slurm's JSON is not read; run " TRACE_SACCT_COMMAND);
    else if (format == TRACE_SWF)
        trace_read_swf(&self, text);
    else if (format == TRACE_GENERATOR)
        trace_read_generator(&self, text);
    else
        format = read_table(&self, text, format);
    self.result.foreign = format != TRACE_CSV && format != TRACE_GENERATOR;
    return trace_finish(&self, result);
}
