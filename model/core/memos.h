/* Texts in the state, by name. Plugins write their own. A name with a colon is one of the host's. */
#pragma once

#include "schemas/codec/codec.h"

#include <berth/memos.h>

#define MEMO_ATTEMPT "attempt:"         /* and a job's id; it goes when the attempt does */
#define MEMO_LEADER "leader:"           /* the state directory of the last, if hosts share the journal */
#define MEMO_LED "led:"                 /* and the state directory of any; its machine */
#define MEMO_RECONCILING "reconciling:" /* and who is awaited; one of the next two */
#define MEMO_ASKED "asked"
#define MEMO_LOOKING "looking"

typedef struct {
    GTree *all;
    int64_t attempts, reconciling; /* how many there are of these kinds */
    berth_time asked_at;           /* when this epoch began; a snapshot does not keep it */
} memo_table;

void memos_init(memo_table *self);
void memos_clear(memo_table *self);
/* NULL removes it. */
void memos_set(berth_state *state, const char *name, const char *value);
void memos_apply(berth_state *state, const berth_event_memo_written *event);
/* Those whose names start so, in order. The texts are the state's. */
berth_labels memos_list(const berth_state *state, const char *prefix, berth_arena *arena);
void memos_restore(berth_state *state, const berth_labels *memos);
/* These two are for g_free. The second is about the pool or, if that is NULL, the executor. */
char *memos_name_attempt(berth_job_id job);
char *memos_name_reconciling(const char *executor, const char *pool);
void memos_end_attempt(const berth_job *job);
/* Call it while the state still tells of the epoch before. */
void memos_start_epoch(berth_state *state, const berth_event_host_started *event);
