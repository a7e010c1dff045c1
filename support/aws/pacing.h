/* When a request may be sent: EC2's token buckets, and back-off. Times are those of g_get_monotonic_time. */
#pragma once

#include <berth/values.h>

typedef enum {
    EC2_RUN_INSTANCES,
    EC2_CREATE_FLEET,
    EC2_TERMINATE_INSTANCES,
    EC2_DESCRIBE_INSTANCES,
    EC2_DESCRIBE_RESERVATIONS,
    EC2_DESCRIBE_TYPES,
    EC2_CANCEL_SPOT_REQUESTS,
    EC2_ACTIONS,
} ec2_action;

/* Each bucket is kept as the time at which it is full again, so a zeroed struct is a set of full buckets. */
typedef struct {
    int64_t requests[EC2_ACTIONS], instances[EC2_ACTIONS];
    int64_t held_until[EC2_ACTIONS];
    int64_t others; /* replicas that drain the same buckets; a token is taken for each of them too */
} ec2_buckets;

const char *ec2_action_name(ec2_action action);
/* Takes one request and the instances, and returns 0; or takes nothing and returns how long to wait. */
int64_t ec2_buckets_take(ec2_buckets *self, ec2_action action, int64_t instances, int64_t now);
/* Lets no request of the action go for that many milliseconds, or for a minute if that is less. */
void ec2_buckets_hold(ec2_buckets *self, ec2_action action, berth_time span, int64_t now);
/* Puts back instances that EC2 did not launch or terminate. */
void ec2_buckets_refund(ec2_buckets *self, ec2_action action, int64_t instances);
/* The wait after that many failures in a row: it doubles up to 20 times the first, less a random part of up to half. */
int64_t ec2_backoff(berth_time first, int failures);
