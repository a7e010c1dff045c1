/* What went wrong with one request, judged by EC2's code before the HTTP status. */
#pragma once

#include "support/aws/transport.h"
#include "support/aws/xml.h"

/* Capacity, throttling and refusal stand in the order of their weight in a fleet's errorSet. */
typedef enum {
    EC2_FAULT_NONE,
    EC2_FAULT_CAPACITY,
    EC2_FAULT_THROTTLED,
    EC2_FAULT_UNKNOWN_ID,
    EC2_FAULT_CREDENTIALS,
    EC2_FAULT_REFUSED,
    EC2_FAULT_UNANSWERED, /* the request may have taken effect */
} ec2_fault_kind;

typedef struct {
    ec2_fault_kind kind;
    const char *code, *message;
} ec2_fault;

/* Without a fault, `root` is the action's response. Everything is in the arena. */
ec2_fault ec2_reply_fault(berth_arena *arena, const ec2_reply *reply, const char *action, const ec2_xml **root);
/* The weightiest item of a fleet's errorSet: a refusal, then throttling, then a shortage. */
ec2_fault ec2_fleet_fault(const ec2_xml *root);
/* The text as one printable line of bounded length, without any of the keys. */
const char *ec2_scrub(berth_arena *arena, const char *text, const ec2_keys *keys);
