/* Finds the shim's descendants in /proc, which is read only if there are any. */
#include "descendants.h"

#include "../processes.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

bool descendants_exist(void) { return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0; }

/* By group, which also reaches a child that was forked since the listing. A group lies within one session, and the
 * sessions of the attempt have no other members. */
void descendants_signal(int number) {
    if (!descendants_exist()) return;
    g_autoptr(GArray) all = process_list();
    g_autoptr(GHashTable) ours = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) signalled = g_hash_table_new(NULL, NULL);
    g_hash_table_add(ours, GINT_TO_POINTER(getpid()));
    process_add_descendants(all, ours);
    for (guint i = 0; i < all->len; i++) {
        const process *each = &g_array_index(all, process, i);
        if (each->pid == getpid() || !g_hash_table_contains(ours, GINT_TO_POINTER(each->pid))) continue;
        const pid_t target = each->group > 1 && each->group != getpgrp() ? -each->group : each->pid;
        if (g_hash_table_add(signalled, GINT_TO_POINTER(target)) && kill(target, number) == 0) kill(target, SIGCONT);
    }
}

/* Each becomes the shim's child once its parents are dead. */
void descendants_kill(void) {
    descendants_signal(SIGKILL);
    for (bool killed = true; killed;) {
        pid_t reaped = 0;
        while ((reaped = waitpid(-1, NULL, WNOHANG)) > 0) continue;
        if (reaped < 0) return;
        killed = false;
        g_autoptr(GArray) all = process_list();
        for (guint i = 0; i < all->len; i++) {
            const process *stray = &g_array_index(all, process, i);
            if (stray->parent != getpid() || kill(stray->pid, SIGKILL) < 0) continue;
            waitpid(stray->pid, NULL, 0);
            killed = true;
        }
    }
}
