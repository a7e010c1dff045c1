/* Reads a text file, with whichever line ends an editor gave it. */
#pragma once

#include <berth/values.h>
#include <glib.h>

/* What messages call the file. */
const char *text_file_name(const char *path);
/* The contents as UTF-8 without a byte order mark, a NUL or a CRLF, for g_free. "-" is standard input. */
char *text_file_read(const char *path, size_t max_mebibytes, berth_error *err);
/* Does that to bytes that were read some other way. The text is then `bytes->str`, up to its NUL. */
int text_file_clean(const char *path, GString *bytes, berth_error *err);
/* Where a line starts, or the end of the text, and the reverse. The first line is 1. */
const char *text_file_line(const char *text, uint32_t number);
uint32_t text_file_line_number(const char *text, const char *at);
