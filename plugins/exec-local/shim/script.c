/* Users cannot reach into the state directory, so scripts go to /tmp, in a directory that stays the shim's. Nothing may
 * be executable there, so the line with #! is read here and not by the kernel. */
#include "script.h"

#include "identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *script_directory(GVariant *plan) {
    if (!g_variant_lookup(plan, "scripts", "*", NULL)) return NULL;
    g_autofree char *unique = g_uuid_string_random();
    return g_strconcat("/tmp/berth-script-", unique, NULL);
}

/* It keeps its name, which interpreters show in their errors. */
static char *path_of(const pod *self) {
    g_autofree const char **argv = NULL;
    g_variant_get_child(self->set, 0, "^a&ay", &argv);
    g_autofree char *name = g_path_get_basename(argv[0]);
    return self->set_number ? g_strdup_printf("%s/%u.%.200s", self->shared->scripts, self->set_number, name)
                            : g_strdup_printf("%s/%.200s", self->shared->scripts, name);
}

static bool write_one(const pod *self) {
    g_autofree char *path = path_of(self);
    const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0500);
    if (fd < 0) return false;
    const bool written =
        dprintf(fd, "%s", self->script) >= 0 && fchmod(fd, 0500) == 0 && identity_hand_over(self->shared, fd);
    const int cause = errno;
    close(fd);
    errno = cause;
    return written;
}

bool script_write_all(const GPtrArray *pods, const pod_terms *terms) {
    if (!terms->scripts) return true;
    if (mkdir(terms->scripts, 0700) < 0 || chmod(terms->scripts, 0711) < 0) return false;
    const pod *previous = NULL;
    for (guint i = 0; i < pods->len; previous = pods->pdata[i++]) {
        const pod *each = pods->pdata[i];
        if (*each->script && (!previous || previous->set != each->set) && !write_one(each)) return false;
    }
    return true;
}

/* As with the kernel, all that follows the program is one argument. */
static void add_interpreter(GStrvBuilder *words, const char *text) {
    g_autofree char *line = g_str_has_prefix(text, "#!") ? g_strndup(text + 2, strcspn(text + 2, "\n")) : g_strdup("");
    g_auto(GStrv) parts = g_strsplit_set(g_strstrip(line), " \t", 2);
    g_strv_builder_add(words, parts[0] ? parts[0] : "/bin/sh");
    if (parts[0] && parts[1]) g_strv_builder_add(words, g_strstrip(parts[1]));
}

char **script_command(const pod *self) {
    g_autofree const char **argv = NULL;
    g_variant_get_child(self->set, 0, "^a&ay", &argv);
    if (!*self->script) return g_strdupv((char **)argv);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *path = path_of(self);
    add_interpreter(words, self->script);
    g_strv_builder_add(words, path);
    g_strv_builder_addv(words, argv + 1);
    return g_strv_builder_end(words);
}
