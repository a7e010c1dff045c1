/* Reads, writes and removes a cgroup. */
#include "cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

bool cgroup_write(const char *cgroup, const char *file, const char *text) {
    g_autofree char *path = g_build_filename(cgroup, file, NULL);
    const int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0) return false;
    const bool written = write(fd, text, strlen(text)) >= 0;
    const int cause = errno;
    close(fd);
    errno = cause;
    return written;
}

gint64 cgroup_read(const char *cgroup, const char *file, const char *key) {
    g_autofree char *path = g_build_filename(cgroup, file, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL)) return 0;
    if (!key) return g_ascii_strtoll(text, NULL, 10);
    g_auto(GStrv) words = g_strsplit_set(text, " \n", -1);
    for (char **word = words; word[0] && word[1]; word += 2)
        if (g_str_equal(word[0], key)) return g_ascii_strtoll(word[1], NULL, 10);
    return 0;
}

bool cgroup_destroy(const char *cgroup) {
    if (rmdir(cgroup) == 0 || errno != EBUSY) return true;
    /* Before Linux 5.14 there is no such file, and what could not be killed by its process id is left. */
    if (!cgroup_write(cgroup, "cgroup.kill", "1")) return true;
    g_autoptr(GPtrArray) tree = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(tree, g_strdup(cgroup));
    for (guint i = 0; i < tree->len; i++) {
        g_autoptr(GDir) directory = g_dir_open(tree->pdata[i], 0, NULL);
        for (const char *name; directory && (name = g_dir_read_name(directory));) {
            g_autofree char *path = g_build_filename(tree->pdata[i], name, NULL);
            if (g_file_test(path, G_FILE_TEST_IS_DIR)) g_ptr_array_add(tree, g_steal_pointer(&path));
        }
    }
    for (guint i = tree->len; i-- > 1;) rmdir(tree->pdata[i]);
    return rmdir(cgroup) == 0 || errno != EBUSY;
}
