/* Finds plugins' files and opens them. */
#include "base/version.h"
#include "host/plugins/hosted.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

char *loader_in_lib(const char *path) {
    g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *folder = g_path_get_dirname(program ? program : ".");
    g_autofree char *file = g_build_filename("../lib", path, NULL);
    return g_canonicalize_filename(file, folder);
}

char *loader_built_in(const char *name) {
    g_autofree char *path = g_strdup_printf("berth/%s.so", name);
    return loader_in_lib(path);
}

bool loader_is_built_in(const char *name) {
    g_autofree char *path = loader_built_in(name);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

char *loader_find(const char *file) {
    if (!strchr(file, '/') && !g_file_test(file, G_FILE_TEST_IS_REGULAR) && loader_is_built_in(file))
        return loader_built_in(file);
    return g_canonicalize_filename(file, NULL);
}

GList *loader_installed(void) {
    g_autofree char *folder = loader_in_lib("berth");
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    GList *names = NULL;
    for (const char *file = NULL; files && (file = g_dir_read_name(files));) {
        if (!g_str_has_suffix(file, ".so")) continue;
        g_autofree char *name = g_strndup(file, strlen(file) - strlen(".so"));
        names = g_list_insert_sorted(names, (char *)g_intern_string(name), (GCompareFunc)strcmp);
    }
    return names;
}

static bool read_at(GBytes *file, uint64_t offset, void *into, size_t size) {
    const void *found = g_bytes_get_region(file, size, offset, 1);
    if (found) memcpy(into, found, size);
    return found;
}

/* Loading a plugin would run its code and bring in its libraries. The numbers of a descriptor need no relocation. */
int64_t loader_provides(const char *path) {
    static const char SECTION[] = "berth_plugin";
    if (script_is(path)) return g_file_test(path, G_FILE_TEST_IS_REGULAR) ? 0 : -1;
    g_autoptr(GMappedFile) mapped =
        g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
    g_autoptr(GBytes) file = mapped ? g_mapped_file_get_bytes(mapped) : g_bytes_new(NULL, 0);
    ElfW(Ehdr) head;
    ElfW(Shdr) names, each;
    if (!read_at(file, 0, &head, sizeof head) ||
        !read_at(file, head.e_shoff + head.e_shstrndx * sizeof names, &names, sizeof names))
        return -1;
    for (size_t i = 0; i < head.e_shnum && read_at(file, head.e_shoff + i * sizeof each, &each, sizeof each); i++) {
        char name[sizeof SECTION];
        berth_plugin_descriptor plugin;
        if (read_at(file, names.sh_offset + each.sh_name, name, sizeof name) &&
            memcmp(name, SECTION, sizeof name) == 0 && read_at(file, each.sh_offset, &plugin, sizeof plugin))
            return plugin.abi == BERTH_ABI ? plugin.provides : 0;
    }
    return 0;
}

/* The program and libberth share private structs, so they must be of one build. A plugin's rpath may lead to another
 * installation, but the linker does not follow it for a library that is loaded already. */
static bool open_own_library(const char *name) {
    g_autofree char *path = loader_in_lib(name);
    return dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* The support library brings libcurl with it, so it is opened only for a file that names it. */
static bool open_own_libraries(const char *plugin) {
    static const char support[] = "libberth-support.so.1";
    g_autoptr(GMappedFile) file = g_mapped_file_new(plugin, FALSE, NULL);
    const size_t size = file ? g_mapped_file_get_length(file) : 0;
    const bool named = size && memmem(g_mapped_file_get_contents(file), size, support, sizeof support);
    return open_own_library("libberth.so.1") && (!named || open_own_library(support));
}

static int check(const berth_plugin_descriptor *plugin, berth_error *err) {
    if (!plugin) return berth_fail(err, "it is not a Berth plugin: it does not use BERTH_PLUGIN");
    if (plugin->abi != BERTH_ABI)
        return berth_fail(err, "it was built for plugin ABI %u, but Berth " BERTH_VERSION " has ABI %d; build it again",
                          plugin->abi, BERTH_ABI);
    if (plugin->revision > BERTH_REVISION)
        return berth_fail(err, "it was built against a later Berth (revision %u of the ABI, and this one has %d)",
                          plugin->revision, BERTH_REVISION);
    if (!plugin->name || plugin->kind > BERTH_PLUGIN_KIND_ACTS)
        return berth_fail(err, "it has no name or no known kind");
    for (const berth_handler *each = plugin->handlers; each && each->topic; each++)
        if ((unsigned)each->topic >= CODEC_TOPICS ||
            !(codec_is_round(each->topic) || codec_is_event(each->topic) || each->topic == BERTH_NOTICE))
            return berth_fail(err, "it handles a topic that is no round's, event's or notice's");
    return 0;
}

const berth_plugin_descriptor *loader_open(const char *path, berth_error *err) {
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    const berth_plugin_descriptor *plugin = NULL;
    void *library = NULL;
    if (access(absolute, R_OK))
        berth_fail(err, "%s", g_strerror(errno));
    else if (script_is(absolute))
        plugin = script_open(absolute, NULL, err);
    else if (!open_own_libraries(absolute) || !(library = dlopen(absolute, RTLD_NOW | RTLD_LOCAL)))
        berth_fail(err, "%s", dlerror());
    else if (check(plugin = dlsym(library, "berth_plugin_entry"), err))
        plugin = NULL;
    if (!plugin) berth_fail(err, "cannot load %s: %s", path, err->message);
    return plugin;
}
