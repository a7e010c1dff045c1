/* What a pod is to do, and how far it has come. */
#include "pod.h"

#include "../protocol.h"

#include <fcntl.h>
#include <unistd.h>

static void pod_free(void *data) {
    pod *self = data;
    g_variant_unref(self->set);
    g_variant_unref(self->variables);
    g_variant_unref(self->minors);
    berth_output_close(self->log);
    g_free(self->cgroup);
    g_free(self->finished);
    g_free(self);
}

static void add_set(GPtrArray *pods, GVariant *set, gsize number, const pod_terms *terms) {
    g_autoptr(GVariant) members = NULL;
    pod alike = {.shared = terms,
                 .script = "",
                 .output = "",
                 .errors = "",
                 .from_pod = -1,
                 .to_log = -1,
                 .set_number = (guint)number};
    g_variant_get(set, "(@aay@aay^&ayxxx@a" PLAN_POD ")", NULL, NULL, &alike.directory, &alike.completions,
                  &alike.memory, &alike.cpu, &members);
    alike.stride = (gint64)g_variant_n_children(members);
    g_autofree char *finished = g_strdup_printf("%s/finished.%" G_GSIZE_FORMAT, terms->logs, number);
    if (alike.completions && terms->attempt == 1) unlink(finished);
    for (; alike.index < alike.stride; alike.index++) {
        pod *next = g_memdup2(&alike, sizeof alike);
        next->set = g_variant_ref(set);
        next->rank = pods->len;
        next->finished = alike.completions ? g_strdup(finished) : NULL;
        g_variant_get_child(members, (gsize)alike.index, "(@aay@aub)", &next->variables, &next->minors, &next->amd);
        g_ptr_array_add(pods, next);
    }
}

static void add_extras(const GPtrArray *pods, GVariant *plan) {
    g_autoptr(GVariant) scripts = g_variant_lookup_value(plan, "scripts", G_VARIANT_TYPE_BYTESTRING_ARRAY);
    g_autoptr(GVariant) extras = g_variant_lookup_value(plan, "extras", G_VARIANT_TYPE("a" PLAN_EXTRAS));
    for (guint rank = 0; extras && rank < pods->len; rank++) {
        pod *each = pods->pdata[rank];
        if (scripts) g_variant_get_child(scripts, each->set_number, "^&ay", &each->script);
        g_variant_get_child(extras, rank, "(^&ay^&ayix)", &each->output, &each->errors, &each->warning,
                            &each->warning_lead);
    }
}

GPtrArray *pods_from_plan(GVariant *plan, const char *cgroup_prefix, pod_terms *terms) {
    gint64 log_limit = 0;
    *terms = (pod_terms){.logs = "", .user = "", .uid = G_MAXUINT32, .umask = -1};
    g_variant_lookup(plan, "logs", "^&ay", &terms->logs);
    g_variant_lookup(plan, "log-limit", "x", &log_limit);
    g_variant_lookup(plan, "user", "&s", &terms->user);
    g_variant_lookup(plan, "uid", "u", &terms->uid);
    g_variant_lookup(plan, "attempt", "x", &terms->attempt);
    g_variant_lookup(plan, "umask", "x", &terms->umask);
    g_variant_lookup(plan, "confines-devices", "b", &terms->confines_devices);
    terms->limits = g_variant_lookup_value(plan, "limits", G_VARIANT_TYPE("a(it)"));
    g_autoptr(GVariant) sets = g_variant_lookup_value(plan, "pod-sets", G_VARIANT_TYPE("a" PLAN_POD_SET));

    GPtrArray *pods = g_ptr_array_new_with_free_func(pod_free);
    for (gsize i = 0; sets && i < g_variant_n_children(sets); i++) {
        g_autoptr(GVariant) set = g_variant_get_child_value(sets, i);
        add_set(pods, set, i, terms);
    }
    for (guint rank = 0; rank < pods->len; rank++) {
        pod *each = pods->pdata[rank];
        each->log = berth_output_new(
            terms->logs,
            &(berth_output_spec){.attempt = terms->attempt, .rank = rank, .pods = pods->len, .limit = log_limit});
        each->cgroup = cgroup_prefix ? g_strdup_printf("%s%u", cgroup_prefix, rank) : NULL;
    }
    add_extras(pods, plan);
    return pods;
}

static void advance(pod *self) {
    self->index = self->completions - self->index > self->stride ? self->index + self->stride : -1;
}

/* The file has a byte for each index, so no write can be half done. */
bool pod_has_work(pod *self) {
    const int fd = self->finished && self->shared->attempt > 1 ? open(self->finished, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0) return self->index >= 0;
    for (char done = 0; self->index >= 0 && pread(fd, &done, 1, self->index) == 1 && done;) advance(self);
    close(fd);
    return self->index >= 0;
}

/* If the disk cannot take it, the worst is that a later attempt runs the index again. */
void pod_finish_index(pod *self) {
    const int fd = self->finished ? open(self->finished, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd >= 0) {
        if (pwrite(fd, "+", 1, self->index) == 1) fdatasync(fd);
        close(fd);
    }
    advance(self);
}

gssize pod_copy_output(pod *self) {
    char bytes[1 << 16];
    const gssize size = read(self->from_pod, bytes, sizeof bytes);
    berth_output_write(self->log, bytes, size);
    return size;
}
