/* Plugins that are Python files. Berth's own Python package loads them, and always in a process of their own. */
#include "host/plugins/hosted.h"

#include <unistd.h>

bool script_is(const char *path) { return g_str_has_suffix(path, ".py"); }

static GStrv command(const char *verb, const char *path, const berth_labels *settings) {
    const char *chosen = g_getenv("BERTH_PYTHON");
    g_autofree char *runner = loader_in_lib("python3/dist-packages/berth/__main__.py");
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, chosen && *chosen ? chosen : "/usr/bin/python3", "-B", runner, verb, path, NULL);
    for (uint32_t i = 0; settings && i < settings->count; i++) {
        g_autofree char *setting = g_strconcat(settings->items[i].name, "=", settings->items[i].value, NULL);
        g_strv_builder_add(words, setting);
    }
    return g_strv_builder_end(words);
}

static int cannot_start(const char *python, const char *cause, berth_error *err) {
    return berth_fail(err, "cannot start %s: %s; BERTH_PYTHON may name another interpreter", python, cause);
}

/* It prints the plugin's kind and name, or else what is wrong. */
const berth_plugin_descriptor *script_open(const char *path, const berth_labels *settings, berth_error *err) {
    static GSList *opened; /* kept for good, as a loaded library is */
    g_auto(GStrv) argv = command(settings ? "check" : "describe", path, settings);
    g_autofree char *said = NULL;
    g_autoptr(GError) error = NULL;
    int status = 0;
    if (!g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &said, NULL, &status, &error)) {
        cannot_start(argv[0], error->message, err);
        return NULL;
    }
    g_auto(GStrv) words = g_strsplit(said, " ", 2);
    const int kind = status || g_strv_length(words) != 2 ? -1 : codec_find_word(codec_words_plugin_kind, words[0]);
    if (kind < 0) {
        berth_fail(err, "%s", *said ? said : "Python ended before it had loaded the file");
        return NULL;
    }
    const berth_plugin_descriptor plugin = {.name = g_intern_string(words[1]), .kind = (berth_plugin_kind)kind};
    opened = g_slist_prepend(opened, g_memdup2(&plugin, sizeof plugin));
    return opened->data;
}

int script_become(const char *path, berth_error *err) {
    g_auto(GStrv) argv = command("run", path, NULL);
    if (access(path, R_OK)) return berth_fail(err, "cannot load %s: %s", path, g_strerror(errno));
    execvp(argv[0], argv);
    return cannot_start(argv[0], g_strerror(errno), err);
}
