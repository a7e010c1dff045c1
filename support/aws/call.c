/* Decides what follows each reply: another try, the next page, smaller batches, or the end.
 *
 * A launch is only ever repeated unchanged. Once a try of it has gone unanswered, a refusal that EC2 makes before it
 * looks at the token (throttling, credentials) says nothing about that try, and is not reported as definite. */
#include "support/aws/call.h"

#include "support/aws/readers.h"
#include <berth/launch.h>

#include <glib.h>

enum { MAX_TRIES = 5, MAX_PAGES = 10000 };

ec2_call *ec2_call_new(ec2_action action) {
    berth_arena *arena = berth_arena_new();
    ec2_call *call = berth_alloc(arena, sizeof *call);
    *call = (ec2_call){.arena = arena, .action = action};
    BERTH_PUSH(arena, call->fields, (berth_label){"Action", ec2_action_name(action)});
    BERTH_PUSH(arena, call->fields, (berth_label){"Version", "2016-11-15"});
    return call;
}

bool ec2_call_launches(const ec2_call *call) {
    return call->action == EC2_RUN_INSTANCES || call->action == EC2_CREATE_FLEET;
}

static void prepare(ec2_call *call, const char *next_token) {
    berth_labels fields = {.items = call->fields.items, .count = call->fields.count};
    for (uint32_t i = 0; i < call->batch.count; i++) {
        const char *name = berth_format(call->arena, "%s.%u", call->list, i + 1);
        BERTH_PUSH(call->arena, fields, (berth_label){name, call->names.items[call->batch.first + i]});
    }
    if (next_token) BERTH_PUSH(call->arena, fields, (berth_label){"NextToken", next_token});
    call->body = berth_ec2_form(call->arena, &fields);
    call->instances = call->action == EC2_TERMINATE_INSTANCES ? call->batch.count : 0;
    call->failures = 0;
}

static void next_batch(ec2_call *call) {
    call->body = NULL;
    if (!call->batches.count) return;
    call->batch = call->batches.items[--call->batches.count];
    prepare(call, NULL);
}

void ec2_call_begin(ec2_call *call) { prepare(call, NULL); }

void ec2_call_divide(ec2_call *call, const char *list, const berth_strings *names, uint32_t size) {
    call->list = list;
    for (uint32_t i = 0; i < names->count; i++)
        BERTH_PUSH(call->arena, call->names, berth_format(call->arena, "%s", names->items[i]));
    for (uint32_t end = names->count; end > 0; end -= MIN(end, size))
        BERTH_PUSH(call->arena, call->batches, (ec2_batch){end - MIN(end, size), MIN(end, size)});
    next_batch(call);
}

/* One unknown or refused id fails its whole batch, so the batch is halved until that id stands alone. */
static void split(ec2_call *call) {
    ec2_batch whole = call->batch;
    uint32_t half = whole.count / 2;
    if (half) {
        BERTH_PUSH(call->arena, call->batches, (ec2_batch){whole.first + half, whole.count - half});
        BERTH_PUSH(call->arena, call->batches, (ec2_batch){whole.first, half});
    }
    next_batch(call);
}

/* The other ids go on. */
static void refuse(ec2_call *call, ec2_fault fault) {
    if (call->batch.count == 1) {
        berth_labels refusals = call->result.refusals;
        ec2_call_fail(call, BERTH_EC2_REFUSED, fault.code, fault.message);
        BERTH_PUSH(call->arena, refusals, (berth_label){call->names.items[call->batch.first], call->result.code});
        call->result.refusals = refusals;
    }
    split(call);
}

void ec2_call_fail(ec2_call *call, berth_ec2_verdict verdict, const char *code, const char *message) {
    call->body = NULL;
    call->result.refusals = (berth_labels){0};
    call->result.verdict = verdict;
    call->result.code = ec2_scrub(call->arena, code, &call->keys);
    call->result.message = ec2_scrub(call->arena, message, &call->keys);
}

static berth_ec2_verdict verdict_of(const ec2_call *call, ec2_fault_kind kind) {
    switch (kind) {
    case EC2_FAULT_CAPACITY: return BERTH_EC2_NO_CAPACITY;
    case EC2_FAULT_THROTTLED: return BERTH_EC2_THROTTLED;
    case EC2_FAULT_UNKNOWN_ID: return ec2_call_launches(call) ? BERTH_EC2_REFUSED : BERTH_EC2_NOT_FOUND;
    case EC2_FAULT_UNANSWERED: return BERTH_EC2_NO_ANSWER;
    default: return BERTH_EC2_REFUSED;
    }
}

static void end_launch(ec2_call *call, const ec2_xml *root) {
    ec2_fault fault = ec2_fleet_fault(root);
    bool launched = call->result.instances.count > 0;
    if (!launched && !fault.kind)
        fault =
            (ec2_fault){EC2_FAULT_CAPACITY, "InsufficientInstanceCapacity", "EC2 launched nothing and gave no reason"};
    call->body = NULL;
    if (fault.kind)
        ec2_call_fail(call, launched ? BERTH_EC2_OK : verdict_of(call, fault.kind), fault.code, fault.message);
}

static void turn_page(ec2_call *call, const ec2_xml *root) {
    const char *next_token = ec2_xml_text(root, "nextToken");
    if (!next_token)
        next_batch(call);
    else if (++call->pages < MAX_PAGES)
        prepare(call, next_token);
    else
        ec2_call_fail(call, BERTH_EC2_NO_ANSWER, "BadReply",
                      berth_format(call->arena, "more than %d pages", MAX_PAGES));
}

static ec2_next recover(ec2_call *call, ec2_fault fault) {
    if (fault.kind == EC2_FAULT_UNANSWERED) call->unanswered = true;
    if (fault.kind == EC2_FAULT_CREDENTIALS && !call->renewed) {
        call->renewed = true;
        return EC2_RENEW_CREDENTIALS;
    }
    bool passing = fault.kind == EC2_FAULT_THROTTLED || fault.kind == EC2_FAULT_UNANSWERED;
    if (passing && ++call->failures < MAX_TRIES) return EC2_BACK_OFF;
    bool in_doubt = ec2_call_launches(call) && call->unanswered && (passing || fault.kind == EC2_FAULT_CREDENTIALS);
    bool ends_things = call->action == EC2_TERMINATE_INSTANCES || call->action == EC2_CANCEL_SPOT_REQUESTS;
    if (fault.kind == EC2_FAULT_UNKNOWN_ID && !g_strcmp0(call->list, "InstanceId"))
        split(call);
    else if (fault.kind == EC2_FAULT_REFUSED && ends_things)
        refuse(call, fault);
    else
        ec2_call_fail(call, in_doubt ? BERTH_EC2_NO_ANSWER : verdict_of(call, fault.kind), fault.code, fault.message);
    return EC2_GO_ON;
}

ec2_next ec2_call_advance(ec2_call *call, const ec2_reply *reply) {
    berth_arena *page = berth_arena_new();
    berth_error err;
    const ec2_xml *root = NULL;
    ec2_next next = EC2_GO_ON;
    ec2_fault fault = ec2_reply_fault(page, reply, ec2_action_name(call->action), &root);
    if (!fault.kind && ec2_read_page(call->action, root, call->arena, &call->result, &err) < 0)
        fault = (ec2_fault){EC2_FAULT_UNANSWERED, "BadReply", err.message};
    if (fault.kind)
        next = recover(call, fault);
    else if (ec2_call_launches(call))
        end_launch(call, root);
    else
        turn_page(call, root);
    berth_arena_free(page);
    return next;
}
