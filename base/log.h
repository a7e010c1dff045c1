/* The log on standard error. Its level and format are kept in the environment, which plugins' processes inherit. */
#pragma once

#include <berth/values.h>

#include <stdarg.h>

/* Either may be NULL, which leaves it as it is. Call it before any thread starts. */
int log_configure(const char *level, const char *format, berth_error *err);
bool log_is_json(void);
/* Writes one line, with control characters made harmless. */
void log_at(berth_log_level level, const char *who, const char *format, ...) BERTH_PRINTF(3, 4);
void log_at_v(berth_log_level level, const char *who, const char *format, va_list args) BERTH_PRINTF(3, 0);
