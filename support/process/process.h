/* What berth/process.h does, for a program whose output is no secret. */
#pragma once

#include <berth/process.h>

/* It reads `input`, and its standard error is kept. It is killed if the calling thread ends. */
berth_secret_program *program_start(char **arguments, const char *input, berth_time limit, berth_error *err);
/* Whether it has exited by itself, with a status other than 0. */
bool program_has_refused(const berth_secret_program *self);
/* The last line of its standard error, quoted, or NULL. */
const char *program_last_words(const berth_secret_program *self, berth_arena *arena);
/* A program's text as one printable line of bounded length. */
const char *program_quote(const char *text, berth_arena *arena);
