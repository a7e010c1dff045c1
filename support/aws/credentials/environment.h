/* Reads AWS's environment variables as its own tools do. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* NULL if unset or empty. */
static inline const char *aws_variable(const char *name) {
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

static inline bool aws_flag(const char *name) {
    const char *value = aws_variable(name);
    return value && g_ascii_strcasecmp(value, "true") == 0;
}
