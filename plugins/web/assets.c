/* The dashboard's files, which the build copies into the plugin, so that nothing is read from disk. */
#include "web.h"

/* Pairs of a path and a text, ending in NULL. */
extern const char *const web_files[];

static const berth_label types[] = {{".html", "text/html; charset=utf-8"},
                                    {".css", "text/css; charset=utf-8"},
                                    {".js", "text/javascript; charset=utf-8"},
                                    {".svg", "image/svg+xml"}};

bool asset_give(exchange *asked, const char *path) {
    const char *const *file = web_files;
    while (*file && !g_str_equal(*file, g_str_equal(path, "/") ? "/index.html" : path)) file += 2;
    for (size_t i = 0; *file && i < G_N_ELEMENTS(types); i++)
        if (g_str_has_suffix(*file, types[i].name)) exchange_give(asked, types[i].value, file[1]);
    return asked->status != 0;
}
