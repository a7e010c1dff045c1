/* A host's own history as a trace. A path names a state directory or the journal in it. */
#pragma once

#include "formats/traces/traces.h"

/* Whether the path is that of a directory or of an SQLite file. */
bool journal_trace_fits(const char *path);
/* The jobs that ran and ended, each for as long as its last attempt, and the latest configuration. */
int journal_trace_read(input *in, const char *path, recording *result, berth_error *err);
