/* What Berth shows to the API server, kept fresh. */
#pragma once

#include "kubeconfig.h"

#include <glib.h>

typedef struct credentials credentials;

/* Each may be NULL. All but the token are PEM. */
typedef struct {
    char *token, *certificate, *key, *authority;
} papers;

void papers_clear(papers *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(papers, papers_clear)

/* `config` must outlive it. `settled` is called each time that a program has ended. */
credentials *credentials_new(berth_plugin *plugin, const berth_kubeconfig *config, void (*settled)(void *context),
                             void *context);
void credentials_free(credentials *self);
/* Whether credentials_read can answer now. If not, the program is running. */
bool credentials_prepare(credentials *self);
int credentials_read(const credentials *self, papers *read, berth_error *err);
/* The server has refused a request that was sent at this monotonic time. */
void credentials_refused(credentials *self, int64_t sent);
