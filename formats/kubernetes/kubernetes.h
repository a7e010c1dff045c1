/* Kubernetes and Kueue manifests, and the words of theirs that berth.cfg uses too. */
#pragma once

#include "formats/input/input.h"

/* The most resource groups of a queue, flavors of a group and pod sets of a job. */
enum { MANIFEST_MAX_ENTRIES = 256 };

/* Adds a file of Kubernetes and Kueue manifests, in YAML or JSON, or a YuniKorn queues.yaml; "-" is standard input.
 * After a failure the input is fit only for input_free. */
int input_read_manifests(input *in, const char *path, berth_error *err);

/* Whom a job may evict in its own queue, and in others. */
berth_preemption manifest_preempt(struct reader *r, const struct datum *value);
berth_preemption manifest_reclaim(struct reader *r, const struct datum *value);
/* What a taint may do. The list ends in NULL. */
extern const char *const manifest_effects[];
