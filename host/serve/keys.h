/* Keeps the keys and revocations in the journal, so that every host which shares it lets in the same. */
#pragma once

#include "host/ledger/ledger.h"
#include "host/serve/listeners.h"

typedef struct key_keeper key_keeper;

/* Puts the keys in force on the listeners, and follows the journal's from then on. `dir` is the state directory. */
key_keeper *keeper_open(ledger *books, listeners *on, const char *dir, berth_error *err);
/* These two take NULL too. */
void keeper_close(key_keeper *self);
/* For a host that begins to lead: records whatever is in force and is not in the journal. */
void keeper_lead(key_keeper *self);

/* The keys as a SIGHUP leaves them, for keeper_adopt or keyring_free. */
keyring *keeper_reread(const key_keeper *self, berth_error *err);

/* These may emit an event, so no round may be open. */
void keeper_adopt(key_keeper *self, keyring *fresh);
int keeper_revoke(key_keeper *self, const char *name, berth_error *err);
/* Either may be NULL. */
int keeper_change_logins(key_keeper *self, const berth_login *ended, berth_login *fresh, berth_error *err);
int keeper_reload(key_keeper *self, berth_strings *warnings, berth_error *err);
