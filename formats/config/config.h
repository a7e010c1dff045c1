/* Berth's own files: berth.cfg, and the keys that it names. */
#pragma once

#include "formats/config/keys.h"
#include "formats/input/input.h"

/* Adds a berth.cfg, with the files that it imports. */
int input_read_config(input *in, const char *path, berth_error *err);
/* Call once, before a simulation that begins at `start`. Fails unless the `simulation` section describes every pool's
 * types and block. The result has an entry for each pool. */
berth_simulated_cloud *input_simulated_cloud(input *in, berth_time start, berth_error *err);
