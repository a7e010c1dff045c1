/* Where a pool's machines come from: EC2, an operator's script, or under `berth simulate` the simulated cloud. A
 * provider only carries out calls. What to launch, release and drain is decided by its caller.
 *
 * No call blocks. Each ends in exactly one callback, made from the plugin's loop, `step` or `close` and never from the
 * call itself. Arguments need not outlast the call, and a result is valid only during its callback. In
 * libberth-support. */
#ifndef BERTH_PROVIDER_H
#define BERTH_PROVIDER_H

#include <berth/plugin.h>

/* Every machine carries these tags. */
#define BERTH_TAG_CLUSTER "berth:cluster"
#define BERTH_TAG_OWNER "berth:owner"
#define BERTH_TAG_POOL "berth:pool"
#define BERTH_TAG_LAUNCH "berth:launch"

typedef enum {
    BERTH_PROVIDER_OK,
    BERTH_PROVIDER_SOLD_OUT,
    BERTH_PROVIDER_THROTTLED, /* nothing was launched, and a new token is needed */
    BERTH_PROVIDER_NOT_FOUND, /* an unknown id */
    BERTH_PROVIDER_REFUSED,   /* any other definite answer */
    BERTH_PROVIDER_NO_ANSWER, /* the call may have taken effect */
} berth_provider_verdict;

typedef enum {
    BERTH_PROVIDED_STARTING,
    BERTH_PROVIDED_RUNNING,
    BERTH_PROVIDED_STOPPED, /* of no use, and yet to be terminated */
    BERTH_PROVIDED_ENDING,
    BERTH_PROVIDED_GONE,
} berth_provided_state;

typedef struct {
    const char *id;
    berth_provided_state state;
    const char *reason; /* from BERTH_PROVIDED_STOPPED on: a sentence that says what became of it */
    berth_labels tags;
    const char *type, *address, *zone, *reservation; /* each may be NULL */
} berth_provided_machine;

typedef struct {
    const char *name;
    berth_amounts capacity;
} berth_provided_type;

/* Machines that are set aside from `start` to `end`. */
typedef struct {
    berth_block_phase phase;         /* upcoming, open or unusable */
    const char *state, *type, *zone; /* in the provider's words; the last two may be NULL */
    int64_t size;
    berth_time start, end;
    berth_time termination_lead; /* how long before `end` its machines are taken away */
    bool unlaunchable;           /* it is open, but gives no new machines */
} berth_provided_reservation;

typedef struct {
    berth_provider_verdict verdict;
    const char *code, *message; /* of a failure or a partial launch; each may be NULL */
    BERTH_LIST(berth_provided_machine) machines;
    BERTH_LIST(berth_provided_type) types;
    const berth_provided_reservation *reservation; /* NULL if there is none */
    berth_labels refusals; /* ids that were refused, to the causes. If there are any, all other ids were answered. */
    berth_labels doubted;  /* those of them that would be refused just so if they were long gone */
} berth_provider_result;

typedef void berth_provider_done(void *context, const berth_provider_result *result);

typedef struct {
    const berth_pool_spec *pool;
    int64_t count;
    bool all_or_nothing;
    const char *token;
    berth_labels tags;
    void *reserved[4];
} berth_provider_order;

typedef struct berth_provider berth_provider;
struct berth_provider {
    const char *name; /* as the subject of a message */
    /* Words a launch, to be stored before it is sent. No I/O. NULL on failure. */
    const char *(*prepare)(const berth_provider_order *order, berth_arena *arena, berth_error *err);
    /* Safe to repeat with the same body. The verdict is BERTH_PROVIDER_OK if anything was launched. */
    void (*launch)(berth_provider *self, const char *body, berth_provider_done *done, void *context);
    /* The machines that carry all of these tags. */
    void (*list)(berth_provider *self, const berth_labels *tags, berth_provider_done *done, void *context);
    void (*terminate)(berth_provider *self, const berth_strings *ids, berth_provider_done *done, void *context);
    /* The reservation that is the pool's block. */
    void (*reservation)(berth_provider *self, const berth_pool_spec *pool, berth_provider_done *done, void *context);
    /* In `stop` at the latest. Calls under way end with BERTH_PROVIDER_NO_ANSWER. */
    void (*close)(berth_provider *self);

    /* The rest may be NULL. */

    /* Only for pools that name types. */
    void (*describe)(berth_provider *self, const berth_strings *types, berth_provider_done *done, void *context);
    /* Those of these ids that exist, if `list` may leave a machine out. */
    void (*find)(berth_provider *self, const berth_strings *ids, berth_provider_done *done, void *context);
    /* The same for ids of one zone, if that can work while `list` does not. */
    void (*find_in_zone)(berth_provider *self, const berth_strings *ids, berth_provider_done *done, void *context);
    /* Why a running machine is not what its pool asked for, or NULL. */
    const char *(*misfit)(const berth_pool_spec *pool, const berth_provided_machine *machine, berth_arena *arena);
    /* On a virtual clock: ends every call, and returns whether there was one. */
    bool (*step)(berth_provider *self);
    void *reserved[4];
};

typedef struct {
    berth_time first_backoff, timeout; /* of one try; 0 for the defaults */
    berth_time termination_lead;       /* for a provider that ends machines early without saying by how much */
    void *reserved[4];
} berth_provider_options;

/* Fails on a setting of the plugin that a provider would refuse. They read `region`. */
BERTH_API int berth_provider_check(const berth_plugin *plugin, berth_error *err);
/* Pools with the same key can share a provider, and the ids of their machines differ. Lasts as long as the pool.
 * Without a pool, it is EC2's. */
BERTH_API const char *berth_provider_key(const berth_plugin *plugin, const berth_pool_spec *pool);
/* Contacts nothing. NULL on failure. */
BERTH_API berth_provider *berth_provider_open(berth_plugin *plugin, const char *key,
                                              const berth_provider_options *options, berth_error *err);

#endif
