/* The requests and limits that a namespace's LimitRanges give to containers that name none. Kubernetes adds them only
 * to pods, so a Job's template does not show what its pods will take. */
#pragma once

#include "mirror.h"

typedef struct limit_ranges limit_ranges;

/* `current` is as in a mirror. */
limit_ranges *limit_ranges_start(api *server, void (*current)(void *context, bool is_current), void *context);
/* Only after api_free. Accepts NULL. */
void limit_ranges_stop(limit_ranges *self);
bool limit_ranges_are_current(const limit_ranges *self);
/* A copy of an object of any kind, with the defaults in each of its pod templates. */
json_t *limit_ranges_apply(const limit_ranges *self, const json_t *object);
/* Changes a Job that is yet to be created in that namespace, so that its pods take just what it asks for. What a
 * LimitRange forbids them to do without is left to its default. */
void limit_ranges_forestall(const limit_ranges *self, const char *namespace_, json_t *job);
