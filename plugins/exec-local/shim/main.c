/* berth-shim: the parent of one attempt's pods, which outlives the host. protocol.h says how it is started.
 * No pod starts before the receipt is on disk, and the outcome is on disk before the shim ends. If there can be no
 * receipt, its exit status is the errno. */
#include "../protocol.h"
#include "gang.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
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

/* Returns the open receipt, or minus the errno. */
static int open_receipt(const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0) return -errno;
    if (dprintf(fd, RECEIPT_SESSION " %d\n", getsid(0)) > 0 && fsync(fd) == 0 && sync_parent(path)) return fd;
    int cause = errno;
    close(fd);
    unlink(path);
    return -cause;
}

/* A start that could not be announced is no reason to abandon the pods: their outcome is still reported. */
static bool announce_start(int receipt) {
    return dprintf(receipt, RECEIPT_STARTED "\n") > 0 && write(SHIM_ALIVE_FD, "\n", 1) == 1;
}

static bool record_end(int receipt, const verdict *end) {
    g_autofree char *message = g_strescape(end->message ? end->message : "", NULL);
    return dprintf(receipt, RECEIPT_ENDED " %s %d %s\n", end->outcome, end->exit_code, message) > 0 &&
           fsync(receipt) == 0;
}

int main(void) {
    const char *path = NULL;
    g_autoptr(GVariant) plan = fcntl(SHIM_STOP_FD, F_SETFD, FD_CLOEXEC) == 0 ? read_plan() : NULL;
    if (!plan || !g_variant_lookup(plan, "claim", "^&ay", &path)) {
        g_printerr("berth-shim: this program is started by the plugin exec-local; run jobs with `berth submit`\n");
        return EINVAL;
    }
    int receipt = open_receipt(path);
    if (receipt < 0) return -receipt;

    gang *pods = gang_new(plan);
    if (gang_start(pods)) announce_start(receipt);
    int status = record_end(receipt, gang_wait(pods)) ? 0 : errno;
    gang_free(pods);
    return status;
}
