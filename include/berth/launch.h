/* Launch requests, built from a pool's entry in fleet-config.json. No I/O. `berth fleet request` prints what
 * `fleet-manager` sends, because both call this. In libberth-support. */
#ifndef BERTH_LAUNCH_H
#define BERTH_LAUNCH_H

#include <berth/messages.h>

typedef struct {
    int64_t count;
    bool all_or_nothing;
    const char *token; /* NULL for none. With one, RunInstances also names the pool's block. */
    berth_labels tags; /* put on the instances, beside any that the overrides give */
    void *reserved[4];
} berth_ec2_order;

/* The form fields, `Action` and `Version` among them. Uses the pool's cluster, queue, resource, fleet and overrides. */
BERTH_API int berth_ec2_launch_fields(const berth_pool_spec *pool, const berth_ec2_order *order, berth_arena *arena,
                                      berth_labels *fields, berth_error *err);
/* A form body, with spaces as `+`. */
BERTH_API const char *berth_ec2_form(berth_arena *arena, const berth_labels *fields);

#endif
