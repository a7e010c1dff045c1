/* Writes the log, as text or as JSON lines. */
#include "bus/log.h"
#include "bus/runtime.h"

#include <stdio.h>

static const char *const LEVELS[] = {"debug", "info", "warning", "error", NULL};
static const char *const FORMATS[] = {"text", "json", NULL};

static int choose(const char *variable, const char *value, const char *const *known, berth_error *err) {
    if (!value) value = g_getenv(variable);
    if (!value) return 0;
    g_autofree char *list = g_strjoinv(", ", (char **)known);
    if (!g_strv_contains(known, value))
        return berth_fail(err, "the log cannot be \"%s\" (by option or %s); choose one of %s", value, variable, list);
    g_setenv(variable, value, TRUE);
    return 0;
}

int log_configure(const char *level, const char *format, berth_error *err) {
    return choose("BERTH_LOG_LEVEL", level, LEVELS, err) || choose("BERTH_LOG_FORMAT", format, FORMATS, err) ? -1 : 0;
}

bool log_shows(berth_log_level level) {
    const char *least = g_getenv("BERTH_LOG_LEVEL");
    for (berth_log_level each = BERTH_LOG_DEBUG; each <= BERTH_LOG_ERROR; each++)
        if (!g_strcmp0(least, LEVELS[each])) return level >= each;
    return level >= BERTH_LOG_INFO;
}

bool log_is_json(void) { return !g_strcmp0(g_getenv("BERTH_LOG_FORMAT"), "json"); }

/* With no control characters left, a JSON string has only these two to escape. */
static char *harmless(const char *raw, bool json) {
    g_autofree char *text = g_utf8_make_valid(raw, -1);
    GString *result = g_string_new(NULL);
    for (const char *at = text; *at; at = g_utf8_next_char(at)) {
        const gunichar character = g_utf8_get_char(at);
        if (json && (character == '"' || character == '\\')) g_string_append_c(result, '\\');
        g_string_append_unichar(result, g_unichar_iscntrl(character) ? ' ' : character);
    }
    return g_string_free(result, FALSE);
}

BERTH_PRINTF(3, 0) static void write_line(berth_log_level level, const char *who, const char *format, va_list args) {
    if (!log_shows(level)) return;
    g_autofree char *raw = g_strdup_vprintf(format, args);
    const bool json = log_is_json();
    g_autofree char *source = harmless(who, json), *text = harmless(raw, json);
    if (!json) {
        (void)fprintf(stderr, "%s: %s\n", source, text);
        return;
    }
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stamp = g_date_time_format_iso8601(now);
    (void)fprintf(stderr, "{\"time\":\"%s\",\"level\":\"%s\",\"source\":\"%s\",\"message\":\"%s\"}\n", stamp,
                  LEVELS[MIN(level, BERTH_LOG_ERROR)], source, text);
}

void log_at(berth_log_level level, const char *who, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line(level, who, format, args);
    va_end(args);
}

void berth_log_at(const berth_plugin *self, berth_log_level level, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line(level, self->descriptor->name, format, args);
    va_end(args);
}

void berth_log(const berth_plugin *self, const char *format, ...) {
    va_list args;
    va_start(args, format);
    write_line(BERTH_LOG_INFO, self->descriptor->name, format, args);
    va_end(args);
}
