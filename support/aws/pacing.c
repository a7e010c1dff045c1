/* Mirrors the rates that EC2 documents. Other software in the account drains the real buckets too, so keeping within
 * these makes throttling rare, not impossible. */
#include "support/aws/pacing.h"

#include <glib.h>

typedef struct {
    int64_t burst, per_second;
} rate;

static const struct {
    const char *name;
    rate requests, instances;
} ACTIONS[EC2_ACTIONS] = {
    [EC2_RUN_INSTANCES] = {"RunInstances", {5, 2}, {1000, 2}},
    [EC2_CREATE_FLEET] = {"CreateFleet", {50, 5}, {1000, 2}},
    [EC2_TERMINATE_INSTANCES] = {"TerminateInstances", {100, 5}, {1000, 20}},
    [EC2_DESCRIBE_INSTANCES] = {"DescribeInstances", {100, 20}, {0, 1}},
    [EC2_DESCRIBE_RESERVATIONS] = {"DescribeCapacityReservations", {100, 20}, {0, 1}},
    [EC2_DESCRIBE_TYPES] = {"DescribeInstanceTypes", {100, 20}, {0, 1}},
    [EC2_CANCEL_SPOT_REQUESTS] = {"CancelSpotInstanceRequests", {50, 5}, {0, 1}},
};

const char *ec2_action_name(ec2_action action) { return ACTIONS[action].name; }

static int64_t *instance_bucket(ec2_buckets *self, ec2_action action) {
    return &self->instances[action == EC2_CREATE_FLEET ? EC2_RUN_INSTANCES : action];
}

/* More than a bucket holds counts as a full bucket, or it would wait for ever. */
static int64_t refill_time(rate r, int64_t tokens) { return CLAMP(tokens, 0, r.burst) * G_USEC_PER_SEC / r.per_second; }

int64_t ec2_buckets_take(ec2_buckets *self, ec2_action action, int64_t instances, int64_t now) {
    rate of_requests = ACTIONS[action].requests, of_instances = ACTIONS[action].instances;
    int64_t *bucket = instance_bucket(self, action);
    int64_t requests_full = MAX(self->requests[action], now) + refill_time(of_requests, 1 + self->others);
    int64_t instances_full = MAX(*bucket, now) + refill_time(of_instances, instances * (1 + self->others));
    int64_t allowed = MAX(requests_full - refill_time(of_requests, of_requests.burst),
                          instances_full - refill_time(of_instances, of_instances.burst));
    allowed = MAX(allowed, self->held_until[action]);
    if (allowed > now) return allowed - now;
    self->requests[action] = requests_full;
    *bucket = instances_full;
    return 0;
}

void ec2_buckets_hold(ec2_buckets *self, ec2_action action, berth_time span, int64_t now) {
    enum { LONGEST_HOLD_MS = 60000 };
    if (span > 0) self->held_until[action] = MAX(self->held_until[action], now + MIN(span, LONGEST_HOLD_MS) * 1000);
}

void ec2_buckets_refund(ec2_buckets *self, ec2_action action, int64_t instances) {
    *instance_bucket(self, action) -= refill_time(ACTIONS[action].instances, instances * (1 + self->others));
}

int64_t ec2_backoff(berth_time first, int failures) {
    int64_t ceiling = berth_multiply(first, MIN(1 << CLAMP(failures - 1, 0, 5), 20) * INT64_C(1000));
    return ceiling - (int64_t)(g_random_double() / 2 * (double)ceiling);
}
