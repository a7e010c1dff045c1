/* Lines in the host's log that have a level. berth_log writes at BERTH_LOG_INFO. */
#ifndef BERTH_LOG_H
#define BERTH_LOG_H

#include <berth/plugin.h>

typedef enum { BERTH_LOG_DEBUG, BERTH_LOG_INFO, BERTH_LOG_WARNING, BERTH_LOG_ERROR } berth_log_level;

/* The line is dropped if the operator has asked for a higher level. */
BERTH_API void berth_log_at(const berth_plugin *self, berth_log_level level, const char *format, ...)
    BERTH_PRINTF(3, 4);

#endif
