/* Errors that carry their text. */
#include <berth/values.h>
#include <glib.h>
#include <printf.h>

BERTH_PRINTF(3, 0) static void fill(berth_error *err, const char *code, const char *format, va_list args) {
    berth_error fresh;
    g_strlcpy(fresh.code, code, sizeof fresh.code);
    g_vsnprintf(fresh.message, sizeof fresh.message, format, args);
    *err = fresh;
}

/* Whether `text` itself is among the arguments. */
static bool quotes(const char *text, const char *format, va_list args) {
    enum { MOST_ARGUMENTS = 32 };
    int types[MOST_ARGUMENTS];
    const size_t count = parse_printf_format(format, MOST_ARGUMENTS, types);
    for (size_t i = 0; i < MIN(count, MOST_ARGUMENTS); i++) {
        const int kind = types[i] & ~PA_FLAG_MASK;
        /* NOLINTBEGIN(bugprone-branch-clone): each takes another type */
        if (kind == PA_STRING || kind == PA_WSTRING || kind == PA_POINTER || types[i] & PA_FLAG_PTR) {
            if (va_arg(args, const char *) == text) return true;
        } else if (kind == PA_DOUBLE) {
            types[i] & PA_FLAG_LONG_DOUBLE ? (void)va_arg(args, long double) : (void)va_arg(args, double);
        } else if (types[i] & PA_FLAG_LONG_LONG) {
            (void)va_arg(args, long long);
        } else {
            types[i] & PA_FLAG_LONG ? (void)va_arg(args, long) : (void)va_arg(args, int);
        }
        /* NOLINTEND(bugprone-branch-clone) */
    }
    return false;
}

int berth_fail(berth_error *err, const char *format, ...) {
    va_list args;
    va_start(args, format);
    const bool wraps = quotes(err->message, format, args) && *err->code;
    va_end(args);
    va_start(args, format);
    fill(err, wraps ? err->code : "invalid", format, args);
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
