/* What a plugin that acts needs when another host takes over, perhaps on another machine: memos, which it keeps in the
 * state and not in files, and word that the state may have gone back in time. */
#ifndef BERTH_MEMOS_H
#define BERTH_MEMOS_H

#include <berth/plugin.h>

/* What request.memo.write has kept under the name, or for the job's present attempt; else NULL. An executor with
 * BERTH_PROVIDES_OWN_NODE writes none for attempts: on each one that another leader may have started, it finds the
 * memo "MACHINE:STATE_DIR". */
BERTH_API const char *berth_memo(const berth_state *state, const char *name);
BERTH_API const char *berth_attempt_memo(const berth_job *job);
/* Writes a memo unless there is one of that name. It is durable before any later request of the plugin is answered. */
BERTH_API void berth_memo_seed(berth_plugin *self, const char *name, const char *value);
/* The state directories of the hosts that share the journal and have led on this machine. */
BERTH_API berth_strings berth_leaders_directories(const berth_state *state, berth_arena *arena);

/* Whether the journal has lost its end, and nothing is admitted until the plugin has compared the state with its engine
 * (if `pool` is NULL) or with the pool's machines. Ask in `synced`: the host waits without limit for a plugin that has,
 * and only a minute for one that has not. Meanwhile an executor may report the end of attempts that the state does not
 * know of. */
BERTH_API bool berth_must_reconcile(berth_plugin *self, const char *pool);
/* Says that all is reported, and that nothing runs which the state does not charge. */
BERTH_API void berth_reconciled(berth_plugin *self, const char *pool);

#endif
