/* Where the API server is, whom to trust for it, and who Berth is there. */
#pragma once

#include <berth/plugin.h>

/* Given as text, or as a file that is read anew for each request since it may be rotated. The text wins. */
typedef struct {
    const char *text, *file;
} secret;

/* A program that prints an ExecCredential. */
typedef struct {
    berth_strings arguments; /* from the command on; empty if there is no such program */
    berth_labels environment;
    const char *api_version;
    bool wants_cluster;
} credential_program;

typedef struct {
    const char *server; /* an https:// URL that does not end in a slash */
    const char *proxy;  /* or NULL */
    secret authority;   /* with none, the system's authorities are trusted */
    secret token, certificate, key;
    credential_program program;
} kubeconfig;

/* Reads the kubeconfig files, or else the pod's service account. The texts are the arena's. */
int kubeconfig_load(const berth_plugin *plugin, berth_arena *arena, kubeconfig *config, berth_error *err);
/* Sets `text`, for g_free, or NULL if the secret is not given. */
int secret_read(const secret *source, char **text, berth_error *err);
