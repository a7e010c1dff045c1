/* Reads the cells of a table as numbers, spans and dates, in the forms that programs and spreadsheets write. */
#include "formats/traces/reader.h"

#include <inttypes.h>
#include <math.h>

/* A smaller number is a date that a spreadsheet has turned into a count of days. */
enum { LAST_SPREADSHEET_DAY = 100000 };

bool trace_is_unknown(const char *text) {
    const char *const *word =
        WORDS("Unknown", "None", "N/A", "(null)", "UNLIMITED", "INFINITE", "Partition_Limit", "Partition+", "INVALID");
    while (*word && g_ascii_strcasecmp(*word, text) != 0) word++;
    return *word;
}

void trace_cell_refuse(trace_table *self, const char *column, const char *expected) {
    const char *text = trace_cell(self, column);
    if (trace_cell_is_cut(self, column))
        trace_fail(self->from, "%s is cut short, to \"%.64s\"; run sacct with -P, or widen it as in -o %s%%100", column,
                   text, column);
    trace_fail(self->from, "%s must be %s, not \"%.64s\"", column, expected, text ? text : "");
}

/* Spreadsheets that put ";" between cells write three thousand as 3.000. */
static bool may_group_thousands(const trace_table *self, const char *text) {
    const size_t whole = strspn(text, G_CSET_DIGITS);
    return *self->separator == ';' && whole >= 1 && whole <= 3 && *text != '0' && text[whole] == '.' &&
           strspn(text + whole + 1, G_CSET_DIGITS) == 3 && !text[whole + 4];
}

static const char *numeral(trace_table *self, const char *column) {
    const char *text = trace_cell(self, column);
    if (text && may_group_thousands(self, text + (*text == '-')))
        trace_fail(self->from, "%s: the point in \"%s\" may mark thousands or decimals; remove it, or add a 0", column,
                   text);
    return text;
}

/* NAN unless all of the cell is a number. */
static double number_of(trace_table *self, const char *column) {
    const char *text = numeral(self, column);
    char *end = NULL;
    const double number = text ? g_ascii_strtod(text, &end) : NAN;
    return end && !*end ? number : NAN;
}

/* Data frames write the integers of a column with gaps as 8.0. */
int64_t trace_cell_integer(trace_table *self, const char *column, int64_t least, int64_t most, int64_t fallback) {
    const char *text = trace_cell(self, column);
    if (!text && fallback != TRACE_NEEDED) return fallback;
    const double number = number_of(self, column);
    if (number >= (double)least && number <= (double)most && number == floor(number)) return (int64_t)number;
    trace_cell_refuse(self, column,
                      berth_format(self->from->base.arena, "a whole number from %" PRId64 " to %" PRId64, least, most));
    return least;
}

berth_amount trace_cell_amount(trace_table *self, const char *column) {
    const char *text = numeral(self, column);
    berth_amount amount = 0;
    berth_error why;
    if (text && quantity_parse_strictly(column, text, &amount, &why))
        trace_fail(self->from, "%s: %s", column, why.message);
    return amount;
}

berth_time trace_cell_span(trace_table *self, const char *column, berth_time fallback) {
    const char *text = trace_cell(self, column);
    if (!text && fallback != TRACE_NEEDED) return fallback;
    const double milliseconds = number_of(self, column) * TRACE_SECOND;
    if (milliseconds >= 0 && milliseconds <= (double)TRACE_MAX_SPAN) return llround(milliseconds);
    berth_time span = 0;
    if (text && berth_duration_parse(text, &span, &(berth_error){0}) == 0 && span <= TRACE_MAX_SPAN) return span;
    trace_cell_refuse(self, column, "a number of seconds or a span such as 1h30m, from 0 to 100 years");
    return 0;
}

/* With the year first, neither slashes nor a lack of seconds leaves a doubt. */
static GDateTime *parse_date(const char *text) {
    g_autofree char *whole = g_strconcat(text, strlen(text) == strlen("2026-01-31T09:00") ? ":00" : "", NULL);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    return g_date_time_new_from_iso8601(g_strdelimit(whole, "/", '-'), utc);
}

berth_time trace_cell_date(trace_table *self, const char *column) {
    const char *text = trace_cell(self, column);
    g_autoptr(GDateTime) date = text ? parse_date(text) : NULL;
    const double seconds = date ? (double)g_date_time_to_unix(date) : number_of(self, column);
    if (seconds > LAST_SPREADSHEET_DAY && seconds * TRACE_SECOND <= 2.0 * TRACE_MAX_SPAN)
        return llround(seconds * TRACE_SECOND);
    trace_cell_refuse(self, column, "a time such as 2026-01-31T09:00:00, or seconds since 1970");
    return 0;
}
