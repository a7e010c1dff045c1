/* The parts of the reader of YuniKorn's queues.yaml. */
#pragma once

#include "formats/tree/tree.h"
#include "formats/yunikorn/yunikorn.h"

/* The most resource types that one file may name. */
enum { YUNIKORN_MAX_TYPES = 64 };

/* A queue as it is written, while the reader is at or below it. */
typedef struct yunikorn_queue {
    const struct yunikorn_queue *parent;
    const datum *at;     /* NULL for a root that the file leaves out */
    const datum *limits; /* a root's may be written on the partition */
    const char *path;
    berth_amounts guaranteed, max;  /* all-zero ones too */
    bool share_first, never_victim; /* as it has or inherits them */
    GHashTable *limited;            /* "users/NAME" or "groups/NAME" to its caps */
} yunikorn_queue;

typedef struct {
    reader *r;
    reader advisor;     /* fails, apart from `r`, on a broken rule about a setting that Berth does not use */
    GHashTable *warned; /* the settings that have had their warning */
    GHashTable *types;
    berth_preemption reclaim;
    uint32_t queues;
} yunikorn_file;

/* A map of types to quantities, in Berth's names and units. */
berth_amounts yunikorn_amounts(reader *r, const datum *map);
bool yunikorn_any_positive(const berth_amounts *amounts);
/* Fails if an amount is above the bound of the same type. `what` and `whose` name the two sides. */
void yunikorn_check_within(reader *r, const datum *at, const char *what, const berth_amounts *amounts,
                           const char *whose, const berth_amounts *bounds);
/* Reads and checks a queue's own resources and, once its children are read, the sum of their guarantees. */
void yunikorn_read_resources(yunikorn_file *file, yunikorn_queue *queue);
void yunikorn_check_children(reader *r, const yunikorn_queue *queue, const berth_amounts *sum);
void yunikorn_add(berth_arena *arena, berth_amounts *sum, const berth_amounts *more);

berth_limit_list yunikorn_read_limits(reader *r, const yunikorn_queue *queue);

/* Warn of the settings that are not honoured. */
void yunikorn_warn_partition(yunikorn_file *file, const datum *partition);
void yunikorn_warn_queue(yunikorn_file *file, const yunikorn_queue *queue);
/* Who may submit to a leaf, by its lists and those above it. NULL for everyone, as when there is no list. */
berth_access *yunikorn_read_access(reader *r, const yunikorn_queue *leaf);
/* Reads the properties, of which a queue inherits some. */
void yunikorn_read_properties(yunikorn_file *file, yunikorn_queue *queue, berth_queue_spec *spec, bool is_leaf);

/* YuniKorn's rules for the settings that Berth does not use. */
void yunikorn_check_partition(reader *r, const datum *partition, const datum *root);
void yunikorn_check_queue(reader *r, const yunikorn_queue *queue);
