/* Harmless text, messages on standard error, and the check that results were written. */
#include "base/terminal.h"
#include "base/log.h"

#include <errno.h>
#include <glib.h>
#include <stdio.h>

char *terminal_text(const char *text) {
    GString *safe = g_string_new(NULL);
    while (*text) {
        const gunichar letter = g_utf8_get_char_validated(text, -1);
        if (g_unichar_validate(letter) && g_unichar_isprint(letter)) {
            g_string_append_unichar(safe, letter);
            text = g_utf8_next_char(text);
        } else {
            g_string_append_printf(safe, "\\x%02x", (unsigned char)*text++);
        }
    }
    return g_string_free(safe, false);
}

void terminal_say(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *safe = terminal_text(text);
    if (log_is_json())
        log_at(BERTH_LOG_ERROR, "berth", "%s", safe);
    else
        (void)fprintf(stderr, "berth: %s\n", safe);
}

void terminal_warn(const berth_strings *warnings) {
    for (uint32_t i = 0; i < warnings->count; i++) {
        g_autofree char *safe = terminal_text(warnings->items[i]);
        log_at(BERTH_LOG_WARNING, "berth", "%s", safe);
    }
}

int terminal_flush(berth_error *err) {
    if (fflush(stdout) != 0) return berth_fail(err, "cannot write to standard output: %s", g_strerror(errno));
    return ferror(stdout) ? berth_fail(err, "cannot write to standard output") : 0;
}
