/* Where the history is kept: batches of events, the latest snapshot, jobs' private records and pages of use. The
 * ledger commits to it, and a host that keeps nothing has none. All is called from the host's loop, and only reading
 * waits for a disk. */
#pragma once

#include <berth/values.h>

#include <glib.h>

/* Rises when a release stores a new topic, field or word, so that earlier ones refuse what they would misread. */
enum { JOURNAL_FORMAT = 2 };

typedef struct {
    berth_time age; /* batches that the snapshot covers are deleted once they are this old, */
    int64_t bytes;  /* or, oldest first, once they take more than this */
} store_retention;

/* Gets one encoded state.snapshot or state.batch. Returns 0 to go on, 1 to stop early, or -1 to fail. */
typedef int store_reader(void *context, const void *data, size_t size, berth_error *err);

/* A page of the history of use, which is kept for ever. Neither its `seq` nor its `time` ever goes back. */
typedef struct {
    int64_t seq;
    berth_time time;
    bool is_whole; /* it can be read without those before it */
    GBytes *data;
} store_usage;

/* All that one request or round has changed. It follows the previous one without a gap. */
typedef struct {
    int64_t first_seq, last_seq;
    berth_time time;
    GBytes *events;           /* an encoded state.batch */
    GHashTable *new_records;  /* GBytes by id */
    GArray *dead_records;     /* ids. Of those above 0, no copy may stay behind. */
    berth_time jump;          /* by which the times of this batch and all before it have moved, for their age */
    const store_usage *usage; /* or NULL */
} store_batch;

/* A store that runs out of room first lives on a reserve. */
typedef enum { STORE_HAS_ROOM, STORE_ON_RESERVE, STORE_NO_ROOM } store_room;
/* The code of the error of a write that found no room at all. */
#define STORE_FULL "full"
/* That of a shared store on which the state in memory is not to be built any more: it is to be loaded again. */
#define STORE_DEPOSED "deposed"

enum { STORE_NAME_SIZE = 512 };
/* For this long after a host was last told that it holds the lease, no other takes over unasked. */
enum { STORE_TRUST_MS = 250 };

/* How a host stands among those that share its store. One that is not shared gives only `rewound_at`. */
typedef struct {
    bool follows;
    int64_t epoch;      /* the store's own count of leaders */
    int64_t rewound_at; /* the last event that was left when the store was last found to have lost some, or -1 */
    char leader[STORE_NAME_SIZE];  /* empty unless one is known to be alive */
    char trouble[STORE_NAME_SIZE]; /* why the store is out of reach, or empty */
    char refusal[STORE_NAME_SIZE]; /* why it takes no writes, though it can be read, or empty */
} store_standing;

typedef struct store store;

/* What only a store has that several hosts share. A host follows until its `standing` says otherwise, and writes
 * nothing meanwhile. */
typedef struct {
    /* Reads the durable batches from `from` on, as far as they can be had just now. Fails with STORE_DEPOSED. */
    int (*follow)(store *self, int64_t from, store_reader *on_batch, void *context, berth_error *err);
    /* Whether it is certain that no other host has taken over. If not, `fd` becomes readable once it is known. */
    bool (*holds_lease)(store *self);
    /* `any_elsewhere` says whether one is on another machine. */
    int (*count_followers)(store *self, bool *any_elsewhere, berth_error *err);
    /* Writes what it has been given, lets another take over, and then fails with STORE_DEPOSED. */
    void (*resign)(store *self);
} store_sharing;

struct store {
    const store_sharing *sharing; /* or NULL */

    /* Reads the parts of the latest snapshot, if any, then every later batch. What is not durable is dropped,
     * so it is called before any write, or after STORE_FULL or STORE_DEPOSED. */
    int (*load)(store *self, store_reader *on_part, store_reader *on_batch, void *context, berth_error *err);

    /* Writes take their own references, and are collected until `flush`. Those between two flushes become durable
     * together or not at all. */
    void (*commit)(store *self, const store_batch *batch);
    /* Parts count from 0, and reflect the committed batches up to `seq`. With the last of them they replace the
     * snapshot, which until then stays as it is. */
    void (*put_part)(store *self, int64_t seq, int64_t number, GBytes *part, bool is_last);
    bool (*has_unflushed)(store *self);
    void (*flush)(store *self);

    /* Is readable when `durable` has news. */
    int fd;
    /* The last event that is durable. Fails once a write has failed: for ever or, with those two codes, until `load`.
     */
    int (*durable)(store *self, int64_t *seq, berth_error *err);
    /* The bytes of parts that were not yet durable at the last `durable`. */
    size_t parts_in_flight;
    /* As of then, too. */
    store_room room;
    int64_t durable_seq;
    store_standing standing;

    /* Reads durable batches in order, starting with the one that holds `from` or a little before. Fails with the code
     * "expired" if that one has been deleted. */
    int (*replay)(store *self, int64_t from, store_reader *on_batch, void *context, berth_error *err);
    /* The first event that `replay` still has. */
    int64_t (*oldest)(store *self);
    /* A durable record. Fails with the code "not-found" if there is none, or none that is whole. */
    GBytes *(*record)(store *self, int64_t id, berth_error *err);
    /* Reads durable pages of use in order, from the last whole one before that time or else from the first. The reader
     * may get several pages at once. */
    int (*read_usage)(store *self, berth_time before, store_reader *on_pages, void *context, berth_error *err);

    /* Writes what is left, and frees it. */
    void (*close)(store *self);
};
