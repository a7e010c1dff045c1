/* Enters a job on Kubernetes with the user's own kubectl, and so with their rights and not Berth's. */
#include "cli/entry.h"

#include <inttypes.h>

/* A line for each pod, such as "12-HOST 0 NAME": its job, its rank and its name. */
static const char each_pod[] = "--output=jsonpath={range .items[*]}{.metadata.labels.berth/job} "
                               "{.metadata.annotations.berth/rank} {.metadata.name}{\"\\n\"}{end}";

static const char *find_pod(cli *self, const entry *wanted, const char *namespace) {
    const berth_job_view *job = wanted->job;
    const char *selector = berth_format(self->arena, "--selector=berth/attempt=%" PRId64, job->attempts);
    const char *prefix = berth_format(self->arena, "%" PRId64 "-", job->id);
    const char *rank = berth_format(self->arena, "%" PRId64, wanted->rank), *found = NULL;
    g_auto(GStrv) lines = entry_ask(self, ENTRY_WORDS("kubectl", "get", "pods", namespace, selector,
                                                      "--field-selector=status.phase=Running", each_pod));
    int64_t count = 0, unranked = 0;
    for (char **line = lines; line && *line; line++) {
        g_auto(GStrv) words = g_strsplit(*line, " ", 3);
        if (g_strv_length(words) < 3 || !g_str_has_prefix(words[0], prefix)) continue;
        /* Plain pods have no rank, and count in the order of their names. */
        if (*words[1] ? !g_str_equal(words[1], rank) : unranked++ != wanted->rank) continue;
        found = berth_format(self->arena, "pod/%s", words[2]);
        count++;
    }
    if (lines && count != 1)
        berth_fail(self->err,
                   "kubectl finds %s running pod %s of job %" PRId64
                   " in namespace %s; is its context the host's cluster?",
                   count ? "more than one" : "no", rank, job->id, job->spec->namespace_);
    return count == 1 ? found : NULL;
}

int entry_kubernetes(cli *self, const entry *wanted, bool has_terminal, berth_strings *argv) {
    const char *namespace = berth_format(self->arena, "--namespace=%s", wanted->job->spec->namespace_);
    const char *pod = find_pod(self, wanted, namespace);
    if (!pod) return -1;
    entry_add(self, argv,
              ENTRY_WORDS("exec", namespace, "--quiet", "--stdin", has_terminal ? "--tty" : "--tty=false", pod, "--"));
    return 0;
}
