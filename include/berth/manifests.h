/* Kubernetes' objects and files, read as `berth plan` reads them. What is returned lives in the arena. In
 * libberth-support. */
#ifndef BERTH_MANIFESTS_H
#define BERTH_MANIFESTS_H

#include <berth/messages.h>

struct json_t; /* jansson's */

/* What a batch/v1 Job that Kubernetes is to run asks for. It has no commands. */
BERTH_API berth_submission *berth_manifest_job(const struct json_t *job, berth_arena *arena, berth_error *err);
BERTH_API berth_node_spec *berth_manifest_node(const struct json_t *node, berth_arena *arena, berth_error *err);
/* What a Pod takes of its node. After a failure, `requests` has what could be read. */
BERTH_API int berth_manifest_pod_requests(const struct json_t *pod, berth_arena *arena, berth_amounts *requests,
                                          berth_error *err);
/* An RFC 3339 time. */
BERTH_API int berth_time_parse(const char *text, berth_time *time, berth_error *err);

/* Given as text, or as a file that is to be read anew for each request since it may be rotated. The text wins. */
typedef struct {
    const char *text, *file;
} berth_secret;

/* A program that prints an ExecCredential. */
typedef struct {
    berth_strings arguments; /* from the command on; empty if there is no such program */
    berth_labels environment;
    const char *api_version;
    bool wants_cluster;
} berth_credential_program;

/* Where an API server is, whom to trust for it, and who the client is there. */
typedef struct {
    const char *server;     /* an https:// URL that does not end in a slash */
    const char *proxy;      /* or NULL */
    berth_secret authority; /* with none, the system's authorities are trusted */
    berth_secret token, certificate, key;
    berth_credential_program program;
    void *reserved[4];
} berth_kubeconfig;

/* Reads files that are listed as in KUBECONFIG. A NULL context stands for their current one. */
BERTH_API int berth_kubeconfig_read(const char *files, const char *context, berth_arena *arena,
                                    berth_kubeconfig *config, berth_error *err);
/* Sets `text`, for free(), or NULL if the secret is not given. */
BERTH_API int berth_secret_read(const berth_secret *source, char **text, berth_error *err);

#endif
