/* One search for credentials, shared by the files that each know a source. Everything here may block, and gives up
 * soon after `cancel` becomes readable. An error never quotes a file, a reply or a program's output. */
#pragma once

#include "support/aws/credentials/environment.h"

#include <berth/values.h>
#include <glib.h>

/* The most that a file or a reply may hold. */
#define LOOKUP_MAX_BYTES ((size_t)1 << 20)

typedef struct {
    GKeyFile *credentials, *config;
} aws_profiles;

typedef struct {
    const char *key, *secret, *token;
    berth_time expiry; /* BERTH_NEVER for long-term keys */
} found_keys;

typedef struct {
    berth_arena *arena; /* holds every string of the search */
    const char *region;
    int cancel;
    aws_profiles profiles;
    found_keys found;
    berth_error err;
} lookup;

/* credentials_chain.c. Like every source, it fills `found` and returns 0, or fills `err` and returns -1. */
int lookup_run(lookup *self);

/* credentials_profiles.c */
/* NULL with errno set if it cannot be read. */
char *aws_read_file(berth_arena *arena, const char *path);
/* A file that does not exist is empty. Needs aws_profiles_clear even after a failure. */
int aws_profiles_read(aws_profiles *self, berth_arena *arena, berth_error *err);
void aws_profiles_clear(aws_profiles *self);
const char *aws_profile_name(void);
bool aws_profile_exists(const aws_profiles *self, const char *profile);
typedef enum { IN_CREDENTIALS = 1, IN_CONFIG = 2, IN_EITHER = 3 } aws_files;
/* NULL if unset or empty. The credentials file beats the config file. */
const char *aws_profile_get(const aws_profiles *self, berth_arena *arena, aws_files files, const char *profile,
                            const char *key);

/* credentials_keys.c. `source` is the subject of an error message. `token` and `expiry` may be NULL. */
int lookup_accept(lookup *self, const char *source, const char *key, const char *secret, const char *token,
                  const char *expiry);
typedef enum { JSON_OF_ENDPOINT, JSON_OF_METADATA, JSON_OF_PROCESS } keys_dialect;
int lookup_accept_json(lookup *self, const char *source, const char *text, keys_dialect dialect);
/* Whether the text can stand in a header line. */
bool lookup_is_one_line(const char *text);

/* credentials_http.c */
typedef struct {
    const char *source, *url;
    const char *method;       /* NULL for GET, or for POST if there is a form */
    const char *header;       /* may be NULL */
    const char *form;         /* may be NULL */
    const found_keys *signer; /* signs for STS; may be NULL */
    bool direct;              /* never through a proxy */
    long timeout;             /* milliseconds */
} lookup_request;
/* The body of a reply of any status, or NULL. */
char *lookup_http(lookup *self, const lookup_request *request, long *status);

/* credentials_sts.c */
typedef struct {
    const char *arn;
    const char *session, *external_id, *duration; /* may be NULL */
} aws_role;
/* Trades the keys in `found` for the role's. */
int lookup_assume_role(lookup *self, const aws_role *role);
int lookup_web_identity(lookup *self, const aws_role *role, const char *token_file);

/* credentials_endpoints.c */
bool lookup_in_container(void);
int lookup_container(lookup *self);
/* Where the environment, or else the profile, says that the metadata service is. */
const char *lookup_metadata_address(lookup *self);
int lookup_instance(lookup *self);

/* credentials_process.c */
int lookup_process(lookup *self, const char *profile, const char *command);
