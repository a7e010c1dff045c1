/* A process's limits by name, since their numbers differ between machines. Linux ignores the limit on file locks. */
#include <berth/machine.h>

#include <glib.h>
#include <sys/resource.h>

static const struct {
    const char *name;
    int resource;
} limits[] = {{"as", RLIMIT_AS},
              {"core", RLIMIT_CORE},
              {"cpu", RLIMIT_CPU},
              {"data", RLIMIT_DATA},
              {"fsize", RLIMIT_FSIZE},
              {"memlock", RLIMIT_MEMLOCK},
              {"msgqueue", RLIMIT_MSGQUEUE},
              {"nice", RLIMIT_NICE},
              {"nofile", RLIMIT_NOFILE},
              {"nproc", RLIMIT_NPROC},
              {"rss", RLIMIT_RSS},
              {"rtprio", RLIMIT_RTPRIO},
              {"rttime", RLIMIT_RTTIME},
              {"sigpending", RLIMIT_SIGPENDING},
              {"stack", RLIMIT_STACK}};

berth_amounts berth_own_limits(berth_arena *arena) {
    berth_amounts all = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++) {
        struct rlimit own;
        if (getrlimit(limits[i].resource, &own) < 0) continue;
        const berth_amount soft =
            own.rlim_cur == RLIM_INFINITY ? BERTH_UNLIMITED : (berth_amount)MIN(own.rlim_cur, INT64_MAX);
        BERTH_PUSH(arena, all, (berth_named_amount){limits[i].name, soft});
    }
    return all;
}

int berth_limit_resource(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(limits); i++)
        if (g_str_equal(limits[i].name, name)) return limits[i].resource;
    return -1;
}
