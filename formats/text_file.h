/* Reads a text file, with whichever line ends an editor gave it. */
#pragma once

#include <berth/values.h>

/* What messages call the file. */
const char *text_file_name(const char *path);
/* The contents as UTF-8 without a byte order mark, a NUL or a CRLF, for g_free. "-" is standard input. */
char *text_file_read(const char *path, size_t max_mebibytes, berth_error *err);
