/* EC2 as a simulation describes it. It does no I/O, and its only clock is the plugin's. */
#pragma once

#include "support/aws/call.h"

typedef struct ec2_simulated ec2_simulated;

/* The plugin must be in a simulation. */
ec2_simulated *ec2_simulated_new(berth_plugin *plugin);
void ec2_simulated_free(ec2_simulated *self);
/* For g_free. */
char *ec2_simulated_token(ec2_simulated *self);
/* Fills the call's result, which is valid until the next answer. */
void ec2_simulated_answer(ec2_simulated *self, ec2_call *call);
