/* Kubernetes' objects and files, read as `berth plan` reads them. What is returned lives in the arena. In
 * libberth-support. */
#ifndef BERTH_MANIFESTS_H
#define BERTH_MANIFESTS_H

#include <berth/messages.h>

struct json_t; /* jansson's */

/* Where an object describes pods. A path is keys and indexes joined by dots. Any field may be NULL. */
typedef struct {
    const char *each;      /* a list or map, of which each entry is a pod set; the paths below then start there */
    const char *name;      /* of the pod set; in a list, the path to it */
    const char *template_; /* the pod template */
    const char *resources; /* what a pod asks for, if the object has no template but takes a patch */
    const char *replicas, *parallelism, *completions; /* it has replicas * min(parallelism, completions) pods */
    bool optional;                                    /* whether the template may be absent */
    void *reserved[4];
} berth_pod_source;

/* A kind of object that is a job. Lists of tests end in NULL, and may be NULL; see berth_manifest_test. */
typedef struct berth_job_kind {
    const char *kind, *api_version, *resource;
    const berth_pod_source *pods;
    uint32_t pod_count;
    const char *suspend;                  /* the path to the flag */
    const char *const *succeeded;         /* any of these tests says so */
    const char *const *failed;            /* likewise */
    const char *const *ending;            /* its outcome is settled, though pods may still run */
    const char *const *suspended;         /* its controller has seen the flag */
    const char *const *refused;           /* Berth cannot queue it */
    const char *message, *deadline, *ttl; /* paths: why it failed, and seconds that it may run and is kept */
    const char *managed_by, *controller;  /* a path, and the only value that it may have */
    const char *patches, *patch;          /* the path to a list, and the JSON of the entry that has the template */
    void *reserved[8];
} berth_job_kind;

typedef BERTH_LIST(const berth_job_kind *) berth_job_kind_list;

/* The built-in kinds, batch/v1 Job first, and those of a file of JobKind objects unless it is NULL. */
BERTH_API int berth_job_kinds(const char *file, berth_arena *arena, berth_job_kind_list *kinds, berth_error *err);
/* The value at a path, or NULL. */
BERTH_API struct json_t *berth_manifest_at(const struct json_t *object, const char *path);
/* The first test that holds, or NULL. `Failed` asks for a true condition of that type, `status.phase=Done` for a value,
 * and `spec.elastic` for one that is neither false nor empty. A leading `!` negates. */
BERTH_API const char *berth_manifest_test(const struct json_t *object, const char *const *tests);
/* What an object of that kind asks for. It has no commands. */
BERTH_API berth_submission *berth_manifest_job_of(const berth_job_kind *kind, const struct json_t *object,
                                                  berth_arena *arena, berth_error *err);
/* Adds a queue, flavor, priority class or the like to `config`, with this source, and to `warnings` what is not
 * honoured. The object has `kind` and `apiVersion`. After a failure neither is changed. */
BERTH_API int berth_manifest_config(const struct json_t *object, const char *source, berth_arena *arena,
                                    berth_config *config, berth_strings *warnings, berth_error *err);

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
