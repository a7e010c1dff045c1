/* Finds AWS credentials where the AWS SDKs look for them, and renews those that expire. Lookups run on a thread of
 * their own, so no function here waits for one. All calls come from one thread. No error text holds a secret. */
#pragma once

#include <berth/values.h>

typedef struct {
    char *key, *secret, *token; /* `token` is NULL for long-term keys, and never empty */
} ec2_keys;

typedef struct ec2_credentials ec2_credentials;

/* `region` selects the STS endpoint. Nothing is looked up until the first ec2_credentials_get. */
ec2_credentials *ec2_credentials_new(const char *region);
/* Cancels a lookup that is under way. */
void ec2_credentials_free(ec2_credentials *self);
/* Readable when a lookup has ended; ec2_credentials_get clears it. */
int ec2_credentials_fd(const ec2_credentials *self);
/* Never blocks. 0: *keys is valid until the next call. 1: a lookup is under way. -1: the last lookup failed (the next
 * call starts another). Renews ahead of expiry by itself, and gives the old keys for as long as they last. */
int ec2_credentials_get(ec2_credentials *self, const ec2_keys **keys, berth_error *err);
/* EC2 has refused the keys: look again. */
void ec2_credentials_reject(ec2_credentials *self);

/* The region of the environment, or else of the profile; NULL if there is none. For g_free. */
char *ec2_default_region(void);
