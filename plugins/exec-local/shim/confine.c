/* Holds a pod to what it asked for. A controller that the machine lacks has no files; the plugin has said so. */
#include "confine.h"

#include "../cgroup.h"
#include "../devices.h"

#include <errno.h>
#include <sys/stat.h>

static bool set(const pod *self, const char *file, gint64 value) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, value);
    return cgroup_write(self->cgroup, file, text) || errno == ENOENT;
}

bool confine_prepare(const pod *self) {
    /* Ten for each CPU spans a tenth of one to a thousand. */
    enum { MILLICPUS_PER_WEIGHT = 100, MOST_WEIGHT = 10000 };
    if (!self->cgroup) return true;
    gsize count = 0;
    const guint32 *minors = g_variant_get_fixed_array(self->minors, &count, sizeof *minors);
    return mkdir(self->cgroup, 0755) == 0 && set(self, "memory.oom.group", 1) &&
           (!self->memory || (set(self, "memory.max", self->memory) && set(self, "memory.swap.max", 0))) &&
           set(self, "cpu.weight", CLAMP(self->cpu / MILLICPUS_PER_WEIGHT, 1, MOST_WEIGHT)) &&
           (!self->shared->confines_devices || devices_restrict(self->cgroup, minors, count, self->amd));
}

bool confine_enter(const pod *self) { return !self->cgroup || cgroup_write(self->cgroup, "cgroup.procs", "0"); }

gint64 confine_memory_kills(const pod *self) {
    return self->cgroup ? cgroup_read(self->cgroup, "memory.events", "oom_kill") : 0;
}

char *confine_describe_kill(const pod *self, const char *who) {
    if (!self->memory || !cgroup_read(self->cgroup, "memory.events", "oom"))
        return g_strdup_printf("%s was killed because the machine ran out of memory", who);
    g_autofree char *size = g_format_size_full((guint64)self->memory, G_FORMAT_SIZE_IEC_UNITS);
    g_autofree char *plain = g_str_to_ascii(size, "C");
    return g_strdup_printf("%s ran out of memory: it needed more than the %s that it asked for", who, plain);
}

void confine_end(const pod *self, gint64 *peak_memory, gint64 *cpu_microseconds) {
    enum { PAUSE_US = 10000 };
    if (!self->cgroup) return;
    const gint64 peak = cgroup_read(self->cgroup, "memory.peak", NULL);
    *peak_memory = MAX(*peak_memory, peak);
    *cpu_microseconds += cgroup_read(self->cgroup, "cpu.stat", "usage_usec");
    while (!cgroup_destroy(self->cgroup)) g_usleep(PAUSE_US);
}
