/* Errors that carry their text. */
#include <berth/values.h>
#include <glib.h>

BERTH_PRINTF(3, 0) static void fill(berth_error *err, const char *code, const char *format, va_list args) {
    berth_error fresh;
    g_strlcpy(fresh.code, code, sizeof fresh.code);
    g_vsnprintf(fresh.message, sizeof fresh.message, format, args);
    *err = fresh;
}

int berth_fail(berth_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fill(err, "invalid", format, args);
    va_end(args);
    return -1;
}

int berth_fail_as(berth_error *err, const char *code, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fill(err, code, format, args);
    va_end(args);
    return -1;
}
