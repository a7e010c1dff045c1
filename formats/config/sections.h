/* The parts of the reader of berth.cfg. */
#pragma once

#include "formats/config/config.h"
#include "formats/tree/tree.h"

enum { CONFIG_BOOT_TIME = 3 * 60 * 1000 }; /* of a simulated machine, by default */

/* The file as a tree that lives in `arena`, or NULL having failed the reader. */
const datum *config_parse(reader *r, const char *path, berth_arena *arena);
/* Reads the policy, flavors, nodes, cohorts, queues, local queues and priority classes. */
void config_read_objects(reader *r, const datum *root);
void config_read_cohort(reader *r, const datum *entry);
void config_read_queue(reader *r, const datum *entry);
berth_limit_list config_read_limits(reader *r, const datum *list);
void config_read_time_limits(reader *r, const datum *entry, berth_queue_spec *queue);
void config_read_node(reader *r, const datum *entry);
void config_read_fleet(reader *r, const datum *section);
void config_read_simulation(reader *r, const datum *section);

/* An absolute path, from one that is relative to the file being read. */
const char *config_path(reader *r, const datum *value);
berth_labels config_labels(reader *r, const datum *value);
berth_taint_list config_taints(reader *r, const datum *list);
berth_toleration_list config_tolerations(reader *r, const datum *list);
berth_time config_positive_duration(reader *r, const datum *value, berth_time fallback);
/* Starts on an entry of a list: names it in messages and checks its keys. */
object_identity config_begin_entry(reader *r, const datum *entry, const char *noun, const char *const *keys);
