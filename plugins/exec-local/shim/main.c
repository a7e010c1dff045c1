/* berth-shim: the parent of one attempt's pods, which outlives the host. protocol.h says how it is started.
 * No pod starts before the receipt is on disk, and the outcome is on disk before the shim ends. */
#include "../cgroup.h"
#include "../protocol.h"
#include "client.h"
#include "gang.h"
#include "script.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static GVariant *read_plan(void) {
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(SHIM_PLAN_FD, FALSE, NULL);
    if (!file) return NULL;
    g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
    return g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARDICT, bytes, FALSE));
}

static bool sync_parent(const char *path) {
    g_autofree char *parent = g_path_get_dirname(path);
    int fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0) return false;
    bool synced = fsync(fd) == 0;
    close(fd);
    return synced;
}

/* Far above any limit that somebody means. */
static guint64 new_tag(void) { return (guint64)g_random_int_range(1 << 20, G_MAXINT32) << 32 | g_random_int(); }

/* What the receipt says of where the attempt's processes are. To be freed. */
static char *mark_processes(guint64 tag, const char *cgroup_prefix, const char *scripts) {
    GString *lines = g_string_new(NULL);
    g_string_append_printf(lines, RECEIPT_SESSION " %d\n", getsid(0));
    if (setrlimit(RLIMIT_LOCKS, &(struct rlimit){tag, RLIM_INFINITY}) == 0)
        g_string_append_printf(lines, RECEIPT_TAG " %" G_GUINT64_FORMAT "\n", tag);
    if (cgroup_prefix) g_string_append_printf(lines, RECEIPT_CGROUPS " %s\n", cgroup_prefix);
    if (scripts) g_string_append_printf(lines, RECEIPT_SCRIPTS " %s\n", scripts);
    return g_string_free(lines, FALSE);
}

/* Leaves the host's cgroup, and returns the prefix for those of the pods, to be freed, or NULL. Several hosts may share
 * a tree, so the tag is part of it. */
static char *join_cgroups(GVariant *plan, const char *label, guint64 tag) {
    const char *base = NULL;
    if (!g_variant_lookup(plan, "cgroup", "^&ay", &base)) return NULL;
    g_autofree char *shims = g_build_filename(base, SHIMS_CGROUP, NULL);
    cgroup_write(shims, "cgroup.procs", "0");
    return g_strdup_printf("%s/job-%s-%" G_GINT64_MODIFIER "x-pod-", base, label, tag);
}

/* Returns the open receipt, or minus the errno. */
static int open_receipt(const char *path, const char *lines) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0) return -errno;
    if (dprintf(fd, "%s", lines) > 0 && fsync(fd) == 0 && sync_parent(path)) return fd;
    int cause = errno;
    close(fd);
    unlink(path);
    return -cause;
}

/* A start that could not be announced is no reason to abandon the pods: their outcome is still reported. */
static bool announce_start(int receipt) {
    return dprintf(receipt, RECEIPT_STARTED "\n") > 0 && write(SHIM_ALIVE_FD, "\n", 1) == 1;
}

/* A full disk is waited out, or finished work would count as lost. */
static bool record_end(int receipt, const verdict *end) {
    g_autofree char *message = g_strescape(end->message ? end->message : "", NULL);
    const off_t size = lseek(receipt, 0, SEEK_END);
    while (dprintf(receipt, RECEIPT_USED " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %d\n" RECEIPT_ENDED " %s %d %s\n",
                   end->peak_memory, end->cpu_time, end->out_of_memory, end->outcome, end->exit_code, message) < 0 ||
           fsync(receipt) < 0) {
        if (!is_shortage(errno) || ftruncate(receipt, size) < 0) return false;
        g_usleep(G_USEC_PER_SEC);
    }
    return true;
}

int main(int argc, char **argv) {
    if (argc > 5 && g_str_equal(argv[1], "--enter")) return client_enter(argv + 2);
    const char *path = NULL;
    g_autoptr(GVariant) plan = fcntl(SHIM_STOP_FD, F_SETFD, FD_CLOEXEC) == 0 ? read_plan() : NULL;
    if (argc != 2 || !plan || !g_variant_lookup(plan, "claim", "^&ay", &path)) {
        g_printerr("berth-shim: this program is started by the plugin exec-local; run jobs with `berth submit`\n");
        return EINVAL;
    }
    const guint64 tag = new_tag();
    g_autofree char *cgroup_prefix = join_cgroups(plan, argv[1], tag);
    g_autofree char *scripts = script_directory(plan);
    g_autofree char *marks = mark_processes(tag, cgroup_prefix, scripts);
    int receipt = open_receipt(path, marks);
    if (receipt < 0) return -receipt;

    gang *pods = gang_new(plan, cgroup_prefix, scripts);
    if (gang_start(pods)) announce_start(receipt);
    const verdict *end = gang_wait(pods);
    const int status = end->shortage && unlink(path) == 0 ? end->shortage : record_end(receipt, end) ? 0 : errno;
    gang_free(pods);
    return status;
}
