/* Launch requests, built from a pool's entry in fleet-config.json. No I/O. `berth fleet request` prints what
 * `fleet-manager` sends, because both call this. */
#pragma once

#include <berth/messages.h>

/* The tag that names an instance's pool. */
#define EC2_TAG_POOL "berth:pool"

typedef struct {
    int64_t count;
    bool all_or_nothing;
    const char *token; /* NULL for none */
    berth_labels tags; /* put on the instances, beside any that the overrides give */
} ec2_order;

/* The form fields, `Action` and `Version` among them. Uses the pool's cluster, queue, resource, fleet and overrides. */
int ec2_launch_fields(const berth_pool_spec *pool, const ec2_order *order, berth_arena *arena, berth_labels *fields,
                      berth_error *err);
/* A form body, with spaces as `+`. */
const char *ec2_form(berth_arena *arena, const berth_labels *fields);
