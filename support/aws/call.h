/* One call of the client: a sequence of requests, one for each page of each batch. No I/O and no clock. */
#pragma once

#include "support/aws/faults.h"
#include "support/aws/pacing.h"
#include <berth/ec2.h>

typedef struct {
    uint32_t first, count;
} ec2_batch;

typedef struct {
    berth_arena *arena; /* holds the call itself */
    ec2_action action;
    berth_labels fields;           /* of every request */
    const char *list;              /* the field that numbers a batch's names, such as "InstanceId" */
    berth_strings names;           /* what the batches divide */
    BERTH_LIST(ec2_batch) batches; /* still to come, the next one last */
    ec2_batch batch;
    int pages;

    const char *body;  /* the request to send; NULL once the call has ended */
    int64_t instances; /* how many it launches or terminates */
    int failures;      /* of that request */
    bool unanswered, renewed;
    ec2_keys keys; /* that signed it */
    berth_ec2_result result;
} ec2_call;

typedef enum { EC2_GO_ON, EC2_BACK_OFF, EC2_RENEW_CREDENTIALS } ec2_next;

ec2_call *ec2_call_new(ec2_action action);
bool ec2_call_launches(const ec2_call *call);
/* Divides the names into batches of that size and prepares the first request. No names end the call. */
void ec2_call_divide(ec2_call *call, const char *list, const berth_strings *names, uint32_t size);
/* Prepares the first request of a call that has only `fields`. */
void ec2_call_begin(ec2_call *call);
/* Takes in the reply to `body`, and says what must happen before the next request, if there is one. */
ec2_next ec2_call_advance(ec2_call *call, const ec2_reply *reply);
void ec2_call_fail(ec2_call *call, berth_ec2_verdict verdict, const char *code, const char *message);

/* Hands a prepared call to the client, which frees it after the callback. */
void ec2_submit(berth_ec2 *self, ec2_call *call, berth_ec2_done *done, void *context);
