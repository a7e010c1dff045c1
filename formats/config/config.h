/* The parts of the reader of berth.cfg. */
#pragma once

#include "formats/input/catalog.h"

enum {
    CONFIG_MAX_LABELS = 256,          /* of a flavor, node or pool */
    CONFIG_BOOT_TIME = 3 * 60 * 1000, /* of a simulated machine, by default */
};

/* The file as a tree that lives in `arena`, or NULL having failed the reader. */
const node *config_parse(reader *r, const char *path, berth_arena *arena);
/* Reads the policy, flavors, nodes, cohorts, queues, local queues and priority classes. */
void config_read_objects(reader *r, const node *root);
void config_read_cohort(reader *r, const node *entry);
void config_read_queue(reader *r, const node *entry);
void config_read_node(reader *r, const node *entry);
void config_read_fleet(reader *r, const node *section);
void config_read_simulation(reader *r, const node *section);
/* Gives nodes the labels of the flavors that they name, once all of those are known to be defined, and checks their
 * size. */
int config_finish_nodes(input *in, berth_error *err);

/* An absolute path, from one that is relative to the file being read. */
const char *config_path(reader *r, const node *value);
berth_labels config_labels(reader *r, const node *value);
berth_taint_list config_taints(reader *r, const node *list);
berth_toleration_list config_tolerations(reader *r, const node *list);
berth_amounts config_amounts(reader *r, const node *value);
berth_time config_positive_duration(reader *r, const node *value, berth_time fallback);
/* Starts on an entry of a list: names it in messages and checks its keys. */
identity config_begin_entry(reader *r, const node *entry, const char *noun, const char *const *keys);
