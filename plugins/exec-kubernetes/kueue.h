/* Keeps Berth's queues, flavors and priority classes in step with Kueue's objects in the cluster. */
#pragma once

#include "api.h"

typedef struct kueue kueue;

kueue *kueue_start(api *server);
/* Only after api_free. Accepts NULL. */
void kueue_stop(kueue *self);
/* Call when Berth's configuration may have changed. */
void kueue_tend(kueue *self);
