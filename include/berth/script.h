/* How an executor runs the script that a command has kept. In libberth-support. */
#ifndef BERTH_SCRIPT_H
#define BERTH_SCRIPT_H

#include <berth/values.h>

/* The words that come before the path of its file: those of its #! line as Linux reads it, or else /bin/sh. The file
 * then need not be executable. */
BERTH_API berth_strings berth_script_interpreter(const char *script, berth_arena *arena);

#endif
