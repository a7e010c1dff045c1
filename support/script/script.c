/* Reads a #! line. All that follows the program is one argument. */
#include <berth/script.h>

#include <glib.h>
#include <string.h>

berth_strings berth_script_interpreter(const char *script, berth_arena *arena) {
    const char *start = g_str_has_prefix(script, "#!") ? script + 2 : "";
    g_autofree char *line = g_strstrip(g_strndup(start, strcspn(start, "\n")));
    const size_t length = strcspn(line, " \t");
    berth_strings words = {0};
    BERTH_PUSH(arena, words, length ? berth_format(arena, "%.*s", (int)length, line) : "/bin/sh");
    if (line[length]) BERTH_PUSH(arena, words, berth_format(arena, "%s", g_strchug(line + length)));
    return words;
}
