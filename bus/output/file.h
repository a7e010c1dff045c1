/* What the files of this module share. */
#pragma once

#include <berth/output.h>

/* Takes in a file that is there already. They must come in order. */
void output_resume(berth_output *self, int64_t start, int64_t size);
