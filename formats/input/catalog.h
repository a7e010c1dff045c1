/* The steps that begin, finish and end an input. */
#pragma once

#include "formats/input/input.h"

typedef struct catalog catalog;

catalog *catalog_new(void);
void catalog_free(catalog *self);
int catalog_check_references(input *in, berth_error *err);
void catalog_settle_policy(input *in);
/* Fills the input's jobs, in the order of their uids. */
void catalog_list_jobs(input *in);
/* Gives nodes the labels of the flavors that they name, once all of those are known to be defined, and checks their
 * size. */
int catalog_finish_nodes(input *in, berth_error *err);
