/* The dashboard's files, which the assembler copies into the plugin, so that nothing is read from disk. */
#include "web.h"

#define EMBED(symbol, file)                                                                                            \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"plugins/web/assets/" file "\"\n.byte 0\n.popsection");       \
    extern __attribute__((visibility("hidden"))) const char(symbol)[]

EMBED(asset_page, "index.html");
EMBED(asset_style, "dashboard.css");
EMBED(asset_script, "dashboard.js");

static const asset assets[] = {
    {"/", "text/html; charset=utf-8", asset_page},
    {"/dashboard.css", "text/css; charset=utf-8", asset_style},
    {"/dashboard.js", "text/javascript; charset=utf-8", asset_script},
};

const asset *asset_find(const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++)
        if (g_str_equal(path, assets[i].path)) return &assets[i];
    return NULL;
}
