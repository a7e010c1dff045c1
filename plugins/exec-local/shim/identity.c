/* A pod's user, limits and environment. */
#include "identity.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

bool identity_assume_user(const pod_terms *terms) {
    if (terms->uid == geteuid()) return true;
    const struct passwd *account = getpwnam(terms->user);
    errno = ENOENT;
    if (!account || account->pw_uid != terms->uid) return false;
    const gid_t group = account->pw_gid;
    return initgroups(terms->user, group) == 0 && setgid(group) == 0 && setuid(terms->uid) == 0;
}

/* No hard limit is raised, so a submitter gets nothing that the host does not have. */
bool identity_assume_limits(const pod_terms *terms) {
    if (terms->umask >= 0) umask((mode_t)terms->umask);
    for (gsize i = 0; terms->limits && i < g_variant_n_children(terms->limits); i++) {
        int resource = 0;
        guint64 soft = 0;
        struct rlimit limit;
        g_variant_get_child(terms->limits, i, "(it)", &resource, &soft);
        if (getrlimit(resource, &limit) < 0) return false;
        limit.rlim_cur = MIN(soft, limit.rlim_max);
        if (setrlimit(resource, &limit) < 0) return false;
    }
    return true;
}

bool identity_hand_over(const pod_terms *terms, int fd) {
    return terms->uid == geteuid() || fchown(fd, terms->uid, (gid_t)-1) == 0;
}

static char **with_number(char **environment, const char *name, gint64 number, bool overwrite) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
    return g_environ_setenv(environment, name, text, overwrite);
}

char **identity_environment(const pod *self) {
    char **environment = NULL;
    g_variant_get_child(self->set, 1, "^aay", &environment);
    g_autofree const char **own = g_variant_get_bytestring_array(self->variables, NULL);
    for (const char **entry = own; *entry; entry++) {
        g_auto(GStrv) parts = g_strsplit(*entry, "=", 2);
        environment = g_environ_setenv(environment, parts[0], parts[1], TRUE);
    }
    if (self->shared->port) environment = with_number(environment, "MASTER_PORT", self->shared->port, false);
    return with_number(environment, "JOB_COMPLETION_INDEX", self->index, true);
}
