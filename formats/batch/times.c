/* Reads a point in time as people write it, and as the --begin of sbatch takes it. */
#include "formats/batch/batch.h"

#include <berth/manifests.h>
#include <glib.h>

enum { SECOND = 1000, ABSENT = -1 };

/* A local time, of which any part may be ABSENT. */
typedef struct {
    int year, month, day, hour, minute, second;
} calendar;

static GMatchInfo *match(const char *pattern, const char *text) {
    g_autoptr(GRegex) regex =
        g_regex_new(pattern, G_REGEX_RAW | G_REGEX_DUPNAMES | G_REGEX_DOLLAR_ENDONLY | G_REGEX_ANCHORED, 0, NULL);
    g_autoptr(GMatchInfo) found = NULL;
    return g_regex_match(regex, text, 0, &found) ? g_steal_pointer(&found) : NULL;
}

static int part(const GMatchInfo *found, const char *name) {
    g_autofree char *digits = g_match_info_fetch_named(found, name);
    return digits && *digits ? (int)g_ascii_strtoll(digits, NULL, 10) : ABSENT;
}

/* Slurm spells its units out, and counts seconds if there is none. */
static bool read_span(const char *text, berth_time *span) {
    static const struct {
        const char *name;
        int64_t seconds;
    } UNITS[] = {{"seconds", 1}, {"minutes", 60}, {"hours", 3600}, {"days", 86400}, {"weeks", 604800}};
    berth_error ignored = {0};
    if (berth_duration_parse(text, span, &ignored) == 0) return true;
    g_autoptr(GMatchInfo) found = match("(?<count>\\d{1,7}) ?(?<unit>[a-z]*)$", text);
    g_autofree char *unit = found ? g_match_info_fetch_named(found, "unit") : NULL;
    for (size_t i = 0; unit && i < G_N_ELEMENTS(UNITS); i++) {
        if (!g_str_has_prefix(UNITS[i].name, unit)) continue;
        *span = part(found, "count") * UNITS[i].seconds * SECOND;
        return true;
    }
    return false;
}

static bool read_relative(const char *text, berth_time now, batch_direction direction, berth_time *time) {
    berth_time span = 0;
    const bool later = g_str_has_prefix(text, "now+"), earlier = g_str_has_prefix(text, "now-");
    if (later || earlier) {
        if (!read_span(text + strlen("now+"), &span)) return false;
    } else if (!g_str_equal(text, "now")) {
        const bool has_unit = text[strspn(text, G_CSET_DIGITS)];
        if (direction == BATCH_AHEAD || !has_unit || !read_span(text, &span)) return false;
    }
    *time = later ? now + span : now - span;
    return true;
}

static const char *spell_out(const char *text) {
    static const char *const HOURS[][2] = {
        {"midnight", "0:00"}, {"elevenses", "11:00"}, {"noon", "12:00"}, {"fika", "15:00"}, {"teatime", "16:00"}};
    for (size_t i = 0; i < G_N_ELEMENTS(HOURS); i++)
        if (g_str_equal(text, HOURS[i][0])) return HOURS[i][1];
    return text;
}

static void set_day(calendar *when, GDateTime *today, int days_on) {
    g_autoptr(GDateTime) day = g_date_time_add_days(today, days_on);
    g_date_time_get_ymd(day, &when->year, &when->month, &when->day);
}

static bool read_calendar(const char *text, GDateTime *today, calendar *when) {
    g_autoptr(GMatchInfo) found =
        match("(?:(?:(?<year>\\d{4})-(?<month>\\d\\d?)-(?<day>\\d\\d?)"
              "|(?<month>\\d\\d)(?<day>\\d\\d)(?<year>\\d\\d)?"
              "|(?<month>\\d\\d?)[/.](?<day>\\d\\d?)(?:[/.](?<year>\\d\\d))?"
              "|(?<word>yesterday|today|tomorrow))(?:$|[-t ](?=\\d)))?"
              "(?:(?<hour>\\d\\d?)(?=:| ?[ap]m)(?::(?<minute>\\d\\d)(?::(?<second>\\d\\d))?)? ?(?<half>[ap]m)?)?$",
              text);
    if (!found || !*text) return false;
    *when = (calendar){part(found, "year"), part(found, "month"),  part(found, "day"),
                       part(found, "hour"), part(found, "minute"), part(found, "second")};
    if (when->year != ABSENT && when->year < 100) when->year += 2000;
    g_autofree char *word = g_match_info_fetch_named(found, "word");
    if (word && *word) set_day(when, today, g_str_equal(word, "tomorrow") - g_str_equal(word, "yesterday"));
    g_autofree char *half = g_match_info_fetch_named(found, "half");
    if (!half || !*half) return true;
    if (when->hour < 1 || when->hour > 12) return false;
    when->hour = when->hour % 12 + (*half == 'p' ? 12 : 0);
    return true;
}

/* `shift` moves the largest part that is absent, by years or by days. False if there is no such time. */
static bool complete(calendar when, GDateTime *today, int shift, berth_time *time) {
    if (when.day == ABSENT) set_day(&when, today, shift);
    if (when.year == ABSENT) when.year = g_date_time_get_year(today) + shift;
    g_autoptr(GDateTime) local = g_date_time_new_local(when.year, when.month, when.day, MAX(when.hour, 0),
                                                       MAX(when.minute, 0), MAX(when.second, 0));
    if (local) *time = g_date_time_to_unix(local) * SECOND;
    return local;
}

/* Today's date without a year means today, though its midnight has passed. */
static bool read_local(const char *text, berth_time now, batch_direction direction, berth_time *time) {
    g_autoptr(GDateTime) today = g_date_time_new_from_unix_local(now / SECOND);
    calendar when;
    if (!today || !read_calendar(spell_out(text), today, &when) || !complete(when, today, 0, time)) return false;
    if (when.month == g_date_time_get_month(today) && when.day == g_date_time_get_day_of_month(today)) return true;
    if (direction == BATCH_AHEAD) return *time >= now || complete(when, today, 1, time);
    return *time <= now || when.day == ABSENT || complete(when, today, -1, time);
}

int batch_parse_time(const char *text, berth_time now, batch_direction direction, berth_time *time, berth_error *err) {
    g_autofree char *lower = g_ascii_strdown(text, -1);
    berth_error ignored = {0};
    if (!read_relative(lower, now, direction, time) && !read_local(lower, now, direction, time) &&
        berth_time_parse(text, time, &ignored))
        return berth_fail(err, "\"%.64s\" is not a time such as %s, 16:00, 2030-01-31 or 2030-01-31T16:00:00Z", text,
                          direction == BATCH_AHEAD ? "now+1h" : "2h (ago)");
    return *time > 0 ? 0 : berth_fail(err, "\"%.64s\" is not after the start of 1970", text);
}
