/* An EC2 client that never blocks its caller. It finds and renews credentials, signs, keeps within EC2's request
 * rates, follows pages, and tries again with back-off after throttling, a server's failure or a lost reply.
 *
 * Each call ends in exactly one callback, made from the plugin's loop or berth_ec2_free and never
 * from the call itself. A result is valid only during its callback. No credential appears in any result. In
 * libberth-support. */
#ifndef BERTH_EC2_H
#define BERTH_EC2_H

#include <berth/plugin.h>

typedef struct berth_ec2 berth_ec2;

typedef enum {
    BERTH_EC2_OK,
    BERTH_EC2_NO_CAPACITY, /* one of the eight insufficient-capacity codes, or a block that has no room */
    BERTH_EC2_THROTTLED,   /* a definite answer: nothing was launched, and a new token is needed */
    BERTH_EC2_NOT_FOUND,   /* an unknown or malformed id */
    BERTH_EC2_REFUSED,     /* any other definite answer: permissions, a quota, a wrong parameter */
    BERTH_EC2_NO_ANSWER,   /* no credentials, no connection or no usable reply. The call may have taken effect. */
} berth_ec2_verdict;

typedef struct {
    const char *id, *type, *state; /* `state` is the name, such as "running" */
    const char *address;           /* these three may be NULL */
    const char *reason_code, *lifecycle;
    berth_time launched;
    berth_labels tags;
    const char *zone, *reservation, *spot_request; /* each may be NULL */
} berth_ec2_instance;

typedef struct {
    const char *id, *state, *type, *instance_type, *zone;
    int64_t size; /* from its tag while it is scheduled */
    berth_time start, end;
    bool ultraserver;
    bool unlaunchable; /* its launchStatus says so */
} berth_ec2_reservation;

typedef struct {
    const char *name;
    berth_amounts capacity; /* cpu, memory, and any devices and local disks, in Berth's units */
} berth_ec2_type;

typedef struct {
    berth_ec2_verdict verdict;
    const char *code, *message;               /* unless BERTH_EC2_OK; also beside the instances of a partial launch */
    BERTH_LIST(berth_ec2_instance) instances; /* of all pages. A fleet's have only an id and a type. */
    BERTH_LIST(berth_ec2_reservation) reservations;
    BERTH_LIST(berth_ec2_type) types;
    berth_labels refusals; /* ids that EC2 refused, to its codes. If there are any, all other ids were answered. */
} berth_ec2_result;

typedef void berth_ec2_done(void *context, const berth_ec2_result *result);

typedef struct {
    const char *region;       /* NULL for that of the environment or the profile */
    berth_time first_backoff; /* 0 for the default */
    berth_time timeout;       /* of one try; 0 for the default */
    void *reserved[4];
} berth_ec2_options;

/* Fails if a `region` of the options is given and cannot be one. */
BERTH_API int berth_ec2_check_region(const char *region, berth_error *err);
/* Fails if there is no region, and under `berth simulate`. Credentials are looked for at the first call. */
BERTH_API berth_ec2 *berth_ec2_for_plugin(berth_plugin *plugin, const berth_ec2_options *options, berth_error *err);
/* In `stop` at the latest. Calls under way end with BERTH_EC2_NO_ANSWER. */
BERTH_API void berth_ec2_free(berth_ec2 *self);

/* Sends a CreateFleet or RunInstances body as it is; with its token that is safe to repeat. The verdict is BERTH_EC2_OK
 * if anything was launched. A failure to authenticate is BERTH_EC2_NO_ANSWER once any try of the call has gone
 * unanswered. */
BERTH_API void berth_ec2_launch(berth_ec2 *self, const char *body, berth_ec2_done *done, void *context);
/* The instances in any state that carry all of these tags. */
BERTH_API void berth_ec2_list_tagged(berth_ec2 *self, const berth_labels *tags, berth_ec2_done *done, void *context);
/* Those of these ids that EC2 lists. An unknown id is no error. */
BERTH_API void berth_ec2_list_ids(berth_ec2 *self, const berth_strings *ids, berth_ec2_done *done, void *context);
/* The same, at the price of more requests for each unknown id. Only this works while a zone is out, for other zones'
 * ids. */
BERTH_API void berth_ec2_describe_ids(berth_ec2 *self, const berth_strings *ids, berth_ec2_done *done, void *context);
/* Their running instances run on. Splits the call if an id is refused. */
BERTH_API void berth_ec2_cancel_spot_requests(berth_ec2 *self, const berth_strings *ids, berth_ec2_done *done,
                                              void *context);
/* Splits the call if an id is unknown or refused. `instances` are those that EC2 has accepted, with id and state. */
BERTH_API void berth_ec2_terminate(berth_ec2 *self, const berth_strings *ids, berth_ec2_done *done, void *context);
/* One id at a time, since one unknown id fails a whole call. */
BERTH_API void berth_ec2_describe_reservation(berth_ec2 *self, const char *id, berth_ec2_done *done, void *context);
BERTH_API void berth_ec2_describe_types(berth_ec2 *self, const berth_strings *types, berth_ec2_done *done,
                                        void *context);

#endif
