/* Kills what a lost attempt left behind: what is in its cgroups, has its tag or is in its session, and all below.
 * The session's number may have been reused, so it proves nothing by itself. But a number is not reused while the
 * session has a member: one member that carries the attempt's variables vouches for them all. */
#include "leftovers.h"

#include "cgroup.h"
#include "processes.h"
#include "scripts.h"

#include <signal.h>

static bool belongs_to(pid_t pid, attempt_id id) {
    g_autofree char *path = g_strdup_printf("/proc/%d/environ", pid);
    g_autofree char *job = g_strdup_printf("BERTH_JOB_ID=%" G_GINT64_FORMAT, id.job);
    g_autofree char *attempt = g_strdup_printf("BERTH_ATTEMPT=%" G_GINT64_FORMAT, id.number);
    g_autofree char *entries = NULL;
    gsize size = 0;
    if (!g_file_get_contents(path, &entries, &size, NULL)) return false;
    bool has_job = false, has_attempt = false;
    for (const char *entry = entries; entry < entries + size; entry += strlen(entry) + 1) {
        has_job = has_job || g_str_equal(entry, job);
        has_attempt = has_attempt || g_str_equal(entry, attempt);
    }
    return has_job && has_attempt;
}

static bool has_tag(pid_t pid, guint64 tag) {
    static const char name[] = "Max file locks";
    g_autofree char *path = g_strdup_printf("/proc/%d/limits", pid);
    g_autofree char *text = NULL;
    const char *line = tag && g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, name) : NULL;
    return line && g_ascii_strtoull(line + strlen(name), NULL, 10) == tag;
}

static bool clear_processes(attempt_id id, const receipt *found) {
    g_autoptr(GArray) all = process_list();
    g_autoptr(GHashTable) left = g_hash_table_new(NULL, NULL);
    const process *each = (const process *)all->data;
    bool vouched = false, gone = true;
    for (guint i = 0; i < all->len && !vouched && found->session > 1; i++)
        vouched = each[i].session == found->session && belongs_to(each[i].pid, id);
    for (guint i = 0; i < all->len; i++)
        if ((vouched && each[i].session == found->session) || has_tag(each[i].pid, found->tag))
            g_hash_table_add(left, GINT_TO_POINTER(each[i].pid));
    process_add_descendants(all, left);
    for (guint i = 0; i < all->len; i++) {
        if (!g_hash_table_contains(left, GINT_TO_POINTER(each[i].pid)) || kill(each[i].pid, SIGKILL) < 0) continue;
        /* The group catches a child that was forked since the listing. */
        if (each[i].group > 1) kill(-each[i].group, SIGKILL);
        gone &= each[i].is_zombie;
    }
    return gone && all->len;
}

static bool clear_cgroups(const char *prefix) {
    g_autofree char *base = g_path_get_dirname(prefix);
    g_autoptr(GDir) directory = g_dir_open(base, 0, NULL);
    bool gone = true;
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *path = g_build_filename(base, name, NULL);
        if (g_str_has_prefix(path, prefix)) gone &= cgroup_destroy(path);
    }
    return gone;
}

bool leftovers_clear(attempt_id id, const receipt *found) {
    const bool gone = clear_processes(id, found);
    if (found->scripts) scripts_remove(found->scripts);
    return (!found->cgroups || clear_cgroups(found->cgroups)) && gone;
}
