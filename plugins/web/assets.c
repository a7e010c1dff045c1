/* The dashboard's files, which the assembler copies into the plugin, so that nothing is read from disk. */
#include "web.h"

#define EMBED(symbol, file)                                                                                            \
    __asm__(".pushsection .rodata\n" #symbol ": .incbin \"plugins/web/assets/" file "\"\n.byte 0\n.popsection");       \
    extern __attribute__((visibility("hidden"))) const char(symbol)[]

EMBED(asset_page, "index.html");
EMBED(asset_icon, "icon.svg");
EMBED(asset_style, "dashboard.css");
EMBED(asset_dashboard, "dashboard.js");
EMBED(asset_dom, "dom.js");
EMBED(asset_format, "format.js");
EMBED(asset_view, "view.js");
EMBED(asset_jobs, "jobs.js");
EMBED(asset_queues, "queues.js");
EMBED(asset_fleet, "fleet.js");
EMBED(asset_nodes, "nodes.js");
EMBED(asset_cost, "cost.js");
EMBED(asset_plugins, "plugins.js");

#define SCRIPT "text/javascript; charset=utf-8"

static const asset assets[] = {
    {"/", "text/html; charset=utf-8", asset_page},
    {"/icon.svg", "image/svg+xml", asset_icon},
    {"/dashboard.css", "text/css; charset=utf-8", asset_style},
    {"/dashboard.js", SCRIPT, asset_dashboard},
    {"/dom.js", SCRIPT, asset_dom},
    {"/format.js", SCRIPT, asset_format},
    {"/view.js", SCRIPT, asset_view},
    {"/jobs.js", SCRIPT, asset_jobs},
    {"/queues.js", SCRIPT, asset_queues},
    {"/fleet.js", SCRIPT, asset_fleet},
    {"/nodes.js", SCRIPT, asset_nodes},
    {"/cost.js", SCRIPT, asset_cost},
    {"/plugins.js", SCRIPT, asset_plugins},
};

const asset *asset_find(const char *path) {
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++)
        if (g_str_equal(path, assets[i].path)) return &assets[i];
    return NULL;
}
