/* Follows one kind of object: lists it in pages, watches it, and lists again whenever the watch cannot be resumed.
 *
 * It keeps only uids and versions; the owner keeps what it needs of each object. A new listing is told as the
 * differences from what was told before, so the owner need not know that there was one. */
#pragma once

#include "api.h"

typedef struct mirror mirror;

/* The texts are copied. No callback may free the mirror. */
typedef struct {
    const char *path;           /* such as "/apis/batch/v1/jobs" */
    const char *label_selector; /* or NULL */
    const char *field_selector; /* or NULL */
    bool optional;              /* whether the server may lack the kind, which is then as if it had no objects */
    const char *older_path;     /* or NULL: where an optional kind is if it is not at `path` */
    /* It is new or has changed; json_incref keeps it. It has a uid, but may lack `kind`. */
    void (*changed)(void *context, const char *uid, json_t *object);
    /* It was deleted or no longer matches. `last` is its final state, or NULL if a listing merely lacked it. */
    void (*removed)(void *context, const char *uid, json_t *last);
    /* True: all that exists has been told, so what has not been is gone. False: the server is out of touch, and
     * nothing follows from absence. It starts as false, and only changes are told. */
    void (*current)(void *context, bool is_current);
    void *context;
} mirror_spec;

/* Starts at once, and never gives up. Failures are logged, each cause once. */
mirror *mirror_new(api *server, const mirror_spec *spec);
/* Only after api_free. Accepts NULL. */
void mirror_free(mirror *self);
bool mirror_is_current(const mirror *self);
/* Whether it is current, and the server has the kind. */
bool mirror_is_served(const mirror *self);
