/* Lists the machine's processes. It is a header because the plugin and the shim are linked apart. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, parent, group, session;
    bool is_zombie;
} process;

static inline bool process_read(const char *pid, process *found) {
    g_autofree char *path = g_build_filename("/proc", pid, "stat", NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL)) return false;
    /* The line is `PID (NAME) STATE PARENT GROUP SESSION ...`, and the name may hold anything. */
    char *field = strrchr(text, ')');
    if (!field) return false;
    found->pid = (pid_t)strtol(text, NULL, 10);
    found->is_zombie = g_str_has_prefix(field, ") Z");
    found->parent = (pid_t)strtol(field + strlen(") S"), &field, 10);
    found->group = (pid_t)strtol(field, &field, 10);
    found->session = (pid_t)strtol(field, &field, 10);
    return true;
}

/* An array of `process`. */
static inline GArray *process_list(void) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(process));
    g_autoptr(GDir) proc = g_dir_open("/proc", 0, NULL);
    for (const char *name; proc && (name = g_dir_read_name(proc));) {
        process one;
        if (g_ascii_isdigit(name[0]) && process_read(name, &one)) g_array_append_val(all, one);
    }
    return all;
}

/* Adds to a set of process ids all that descend from them. */
static inline void process_add_descendants(const GArray *all, GHashTable *pids) {
    for (bool grew = true; grew;) {
        grew = false;
        for (guint i = 0; i < all->len; i++) {
            const process *each = &g_array_index(all, process, i);
            if (g_hash_table_contains(pids, GINT_TO_POINTER(each->parent)))
                grew |= g_hash_table_add(pids, GINT_TO_POINTER(each->pid));
        }
    }
}
