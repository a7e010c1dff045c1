/* Text for people. Whatever comes from users passes through terminal_text, so it cannot drive a terminal. */
#pragma once

#include <berth/values.h>

/* Valid UTF-8 on one line, with whatever is not printable written as an escape. For g_free. */
char *terminal_text(const char *text);

/* Writes "berth: ..." to standard error. */
void terminal_say(const char *format, ...) BERTH_PRINTF(1, 2);
void terminal_warn(const berth_strings *warnings);

/* Fails if anything written to standard output so far was lost. */
int terminal_flush(berth_error *err);
