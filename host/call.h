/* A request on its way through a handler. A handler fills `reply` and returns 0, or returns 1 if it answers by itself.
 */
#pragma once

#include "host/loop.h"

typedef struct {
    host *host;
    channel *from;
    GBytes *tag;
    void *body, *reply;
} call;

/* membership.c */
int membership_join(const call *self, berth_error *err);
int membership_load(const call *self, berth_error *err);
int membership_unload(const call *self, berth_error *err);
int membership_swap(const call *self, berth_error *err);
int membership_ready(const call *self, berth_error *err);
int membership_alive(const call *self, berth_error *err);
int membership_fault(const call *self, berth_error *err);
int membership_scale(const call *self, berth_error *err);

/* notices.c */
int notices_publish(const call *self, berth_error *err);
