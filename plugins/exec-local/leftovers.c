/* Kills what a lost attempt left behind.
 * The session's number may have been reused, so it proves nothing by itself. But a number is not reused while the
 * session has a member: one member that carries the attempt's variables vouches for them all. */
#include "leftovers.h"

#include "processes.h"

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

void leftovers_kill(attempt_id id, pid_t session) {
    if (session <= 1) return;
    g_autoptr(GArray) all = process_list();
    bool vouched = false;
    for (guint i = 0; i < all->len && !vouched; i++) {
        const process *member = &g_array_index(all, process, i);
        vouched = member->session == session && belongs_to(member->pid, id);
    }
    for (guint i = 0; i < all->len && vouched; i++) {
        const process *member = &g_array_index(all, process, i);
        /* By group, which also catches a child that was forked since the listing. */
        if (member->session == session && member->group > 1) kill(-member->group, SIGKILL);
    }
}
