/* The parameters, page sizes and batch sizes of each call. Arguments are copied, so they need not outlast it. */
#include "support/aws/call.h"

#include <glib.h>

enum { VALUES_PER_FILTER = 200, IDS_PER_TERMINATION = 1000, TYPES_PER_REQUEST = 100 };

static void add(ec2_call *call, const char *name, const char *value) {
    BERTH_PUSH(call->arena, call->fields, (berth_label){name, berth_format(call->arena, "%s", value)});
}

static const char *field(GHashTable *fields, const char *name) {
    const char *value = fields ? g_hash_table_lookup(fields, name) : NULL;
    return value ? value : "";
}

void berth_ec2_launch(berth_ec2 *self, const char *body, berth_ec2_done *done, void *context) {
    g_autoptr(GHashTable) fields = g_uri_parse_params(body, -1, "&", G_URI_PARAMS_WWW_FORM, NULL);
    bool fleet = g_str_equal(field(fields, "Action"), "CreateFleet");
    const char *count = field(fields, fleet ? "TargetCapacitySpecification.TotalTargetCapacity" : "MaxCount");
    ec2_call *call = ec2_call_new(fleet ? EC2_CREATE_FLEET : EC2_RUN_INSTANCES);
    call->body = berth_format(call->arena, "%s", body);
    call->instances = (int64_t)MIN(g_ascii_strtoull(count, NULL, 10), INT32_MAX);
    if (!fleet && !g_str_equal(field(fields, "Action"), "RunInstances"))
        ec2_call_fail(call, BERTH_EC2_REFUSED, "InvalidAction", "the request is neither CreateFleet nor RunInstances");
    ec2_submit(self, call, done, context);
}

/* EC2 reads `*` and `?` in a filter as wildcards, which could match the instances of others. */
static const char *literal(berth_arena *arena, const char *value) {
    g_autoptr(GString) escaped = g_string_new(value);
    g_string_replace(escaped, "\\", "\\\\", 0);
    g_string_replace(escaped, "*", "\\*", 0);
    g_string_replace(escaped, "?", "\\?", 0);
    return berth_format(arena, "%s", escaped->str);
}

void berth_ec2_list_tagged(berth_ec2 *self, const berth_labels *tags, berth_ec2_done *done, void *context) {
    ec2_call *call = ec2_call_new(EC2_DESCRIBE_INSTANCES);
    berth_arena *arena = call->arena;
    add(call, "MaxResults", "1000");
    for (uint32_t i = 0; i < tags->count; i++) {
        add(call, berth_format(arena, "Filter.%u.Name", i + 1), berth_format(arena, "tag:%s", tags->items[i].name));
        add(call, berth_format(arena, "Filter.%u.Value.1", i + 1), literal(arena, tags->items[i].value));
    }
    ec2_call_begin(call);
    ec2_submit(self, call, done, context);
}

/* By filter, because one unknown InstanceId would fail the whole request. */
void berth_ec2_list_ids(berth_ec2 *self, const berth_strings *ids, berth_ec2_done *done, void *context) {
    ec2_call *call = ec2_call_new(EC2_DESCRIBE_INSTANCES);
    add(call, "MaxResults", "1000");
    add(call, "Filter.1.Name", "instance-id");
    ec2_call_divide(call, "Filter.1.Value", ids, VALUES_PER_FILTER);
    ec2_submit(self, call, done, context);
}

void berth_ec2_describe_ids(berth_ec2 *self, const berth_strings *ids, berth_ec2_done *done, void *context) {
    ec2_call *call = ec2_call_new(EC2_DESCRIBE_INSTANCES);
    ec2_call_divide(call, "InstanceId", ids, VALUES_PER_FILTER);
    ec2_submit(self, call, done, context);
}

void berth_ec2_cancel_spot_requests(berth_ec2 *self, const berth_strings *ids, berth_ec2_done *done, void *context) {
    ec2_call *call = ec2_call_new(EC2_CANCEL_SPOT_REQUESTS);
    ec2_call_divide(call, "SpotInstanceRequestId", ids, VALUES_PER_FILTER);
    ec2_submit(self, call, done, context);
}

void berth_ec2_terminate(berth_ec2 *self, const berth_strings *ids, berth_ec2_done *done, void *context) {
    ec2_call *call = ec2_call_new(EC2_TERMINATE_INSTANCES);
    ec2_call_divide(call, "InstanceId", ids, IDS_PER_TERMINATION);
    ec2_submit(self, call, done, context);
}

void berth_ec2_describe_reservation(berth_ec2 *self, const char *id, berth_ec2_done *done, void *context) {
    ec2_call *call = ec2_call_new(EC2_DESCRIBE_RESERVATIONS);
    add(call, "CapacityReservationId.1", id);
    ec2_call_begin(call);
    ec2_submit(self, call, done, context);
}

void berth_ec2_describe_types(berth_ec2 *self, const berth_strings *types, berth_ec2_done *done, void *context) {
    ec2_call *call = ec2_call_new(EC2_DESCRIBE_TYPES);
    ec2_call_divide(call, "InstanceType", types, TYPES_PER_REQUEST);
    ec2_submit(self, call, done, context);
}
