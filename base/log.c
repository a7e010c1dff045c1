/* Writes the log, as text or as JSON lines. */
#include "base/log.h"

#include <glib.h>
#include <jansson.h>
#include <stdio.h>

static const char *const LEVELS[] = {"debug", "info", "warning", "error", NULL};
static const char *const FORMATS[] = {"text", "json", NULL};

/* The choice goes into the variable, where libberth and plugins' processes find it. */
static int choose(const char *option, const char *given, const char *variable, const char *const *known,
                  berth_error *err) {
    const char *value = given ? given : g_getenv(variable);
    if (!given && (!value || !*value)) return 0;
    g_autofree char *list = g_strjoinv(", ", (char **)known);
    if (!g_strv_contains(known, value))
        return berth_fail(err, "%s must be one of %s, not \"%s\"", given ? option : variable, list, value);
    g_setenv(variable, value, TRUE);
    return 0;
}

int log_configure(const char *level, const char *format, berth_error *err) {
    if (choose("--log-format", format, "BERTH_LOG_FORMAT", FORMATS, err)) return -1;
    return choose("--log-level", level, "BERTH_LOG_LEVEL", LEVELS, err);
}

static bool is_shown(berth_log_level level) {
    const char *least = g_getenv("BERTH_LOG_LEVEL");
    for (berth_log_level each = BERTH_LOG_DEBUG; each <= BERTH_LOG_ERROR; each++)
        if (!g_strcmp0(least, LEVELS[each])) return level >= each;
    return level >= BERTH_LOG_INFO;
}

bool log_is_json(void) { return !g_strcmp0(g_getenv("BERTH_LOG_FORMAT"), "json"); }

/* Valid UTF-8 on one line, with nothing that a terminal would obey. */
static char *harmless(const char *raw) {
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    GString *result = g_string_new(NULL);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        const gunichar character = g_utf8_get_char(at);
        g_string_append_unichar(result, g_unichar_iscntrl(character) ? ' ' : character);
    }
    return g_string_free(result, FALSE);
}

static void write_json(const char *level, const char *source, const char *text) {
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format_iso8601(now);
    json_t *entry = json_pack("{ss ss ss ss}", "time", stamp, "level", level, "source", source, "message", text);
    g_autofree char *line = json_dumps(entry, JSON_COMPACT);
    if (line) (void)fprintf(stderr, "%s\n", line);
    json_decref(entry);
}

void log_at_v(berth_log_level level, const char *who, const char *format, va_list args) {
    if (!is_shown(level)) return;
    g_autofree char *raw = g_strdup_vprintf(format, args);
    g_autofree char *source = harmless(who), *text = harmless(raw);
    const char *level_name = LEVELS[MIN(level, BERTH_LOG_ERROR)];
    if (log_is_json())
        write_json(level_name, source, text);
    else if (level == BERTH_LOG_INFO)
        (void)fprintf(stderr, "%s: %s\n", source, text);
    else
        (void)fprintf(stderr, "%s: %s: %s\n", source, level_name, text);
}

void log_at(berth_log_level level, const char *who, const char *format, ...) {
    va_list args;
    va_start(args, format);
    log_at_v(level, who, format, args);
    va_end(args);
}
