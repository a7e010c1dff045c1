/* Finds where the host may make cgroups. Root makes them at the top of the tree, outside any unit of systemd, which
 * then can stop and start the host whatever runs. Another user needs the host's own cgroup to be delegated. */
#include "delegation.h"

#include "cgroup.h"
#include "devices.h"
#include "protocol.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#define TOP "/sys/fs/cgroup"
#define HOST_CGROUP "host"

static int make(const char *cgroup, berth_error *err) {
    if (mkdir(cgroup, 0755) == 0 || errno == EEXIST) return 0;
    return berth_fail(err, "cannot create %s: %s", cgroup, g_strerror(errno));
}

/* A user's manager lets them write to all their cgroups, but undoes their changes to those that it has not marked. */
static bool is_delegated(const char *cgroup) {
    struct stat about;
    return stat(cgroup, &about) == 0 && about.st_uid == geteuid() &&
           (getxattr(cgroup, "user.delegate", NULL, 0) > 0 || access("/run/systemd/system", F_OK) < 0);
}

/* A cgroup can hand its controllers on only if it has no processes itself. */
static int move_down(const char *cgroup, berth_error *err) {
    g_autofree char *leaf = g_build_filename(cgroup, HOST_CGROUP, NULL);
    g_autofree char *list = g_build_filename(cgroup, "cgroup.procs", NULL);
    g_autofree char *text = NULL;
    if (make(leaf, err) < 0) return -1;
    if (!g_file_get_contents(list, &text, NULL, NULL)) return berth_fail(err, "cannot read %s", list);
    g_auto(GStrv) members = g_strsplit(text, "\n", -1);
    for (char **pid = members; *pid && **pid; pid++)
        if (!cgroup_write(leaf, "cgroup.procs", *pid) && errno != ESRCH)
            return berth_fail(err, "cannot move process %s to %s: %s", *pid, leaf, g_strerror(errno));
    return 0;
}

static const char *take_own(berth_arena *arena, berth_error *err) {
    g_autofree char *text = NULL;
    char *line = g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL) ? strstr(text, "0::/") : NULL;
    if (line) line[strcspn(line, "\n")] = '\0';
    /* systemd would put the next host in that very cgroup, which the kernel refuses while it hands on controllers. */
    const bool would_not_restart = line && g_str_has_suffix(line, ".service");
    if (line && g_str_has_suffix(line, "/" HOST_CGROUP)) *strrchr(line, '/') = '\0';
    const char *own = berth_format(arena, TOP "%s", line ? line + strlen("0::") : "");
    if (!is_delegated(own))
        berth_fail(err, "the host is not root, and its cgroup is not delegated to it, as by systemd's Delegate=yes");
    else if (would_not_restart)
        berth_fail(err, "a service that is not root needs DelegateSubgroup=" HOST_CGROUP " beside Delegate=yes");
    else if (move_down(own, err) == 0)
        return own;
    return NULL;
}

static const char *take(const settings *config, berth_arena *arena, berth_error *err) {
    struct statfs top;
    if (!config->wants_cgroups) {
        berth_fail(err, "cgroups are turned off");
        return NULL;
    }
    if (statfs(TOP, &top) < 0 || top.f_type != CGROUP2_SUPER_MAGIC) {
        berth_fail(err, TOP " is not cgroup v2");
        return NULL;
    }
    const char *base = geteuid() == 0 ? TOP "/berth" : take_own(arena, err);
    if (!base || make(base, err) < 0 || make(berth_format(arena, "%s/" SHIMS_CGROUP, base), err) < 0) return NULL;
    if (access(base, W_OK) == 0) return base;
    berth_fail(err, "cannot write to %s: %s", base, g_strerror(errno));
    return NULL;
}

static bool hand_on(const char *base, const char *change) {
    if (geteuid() == 0) cgroup_write(TOP, "cgroup.subtree_control", change);
    return cgroup_write(base, "cgroup.subtree_control", change);
}

void delegation_take(const berth_plugin *plugin, berth_arena *arena, settings *config) {
    berth_error why;
    config->cgroup = take(config, arena, &why);
    if (!config->cgroup) {
        berth_log(plugin, "not enforced: a pod's memory, its CPU and its access to GPUs (%s)", why.message);
        return;
    }
    g_autoptr(GString) lacking = g_string_new(NULL);
    /* The top of a container's tree has processes, and so refuses the first. It would take the second, but only by
     * becoming a tree of threads, which no pod could enter. */
    if (!hand_on(config->cgroup, "+memory"))
        g_string_append(lacking, ", its memory and its CPU (the memory controller cannot be turned on)");
    else if (!hand_on(config->cgroup, "+cpu"))
        g_string_append(lacking, ", its CPU (the cpu controller cannot be turned on)");
    config->confines_devices = devices_can_restrict();
    if (!config->confines_devices) g_string_append(lacking, ", its access to GPUs (no privilege to load BPF)");
    berth_log(plugin, "each pod gets a cgroup in %s%s%s", config->cgroup, lacking->len ? "; not enforced:" : "",
              lacking->len ? lacking->str + 1 : "");
}
