/* Errors about things that came from a file. */
#pragma once

#include <berth/values.h>

/* Puts the file and line, if they are known, before the error's message. Returns -1. */
static inline int source_blame(const char *source, berth_error *err) {
    return source ? berth_fail(err, "%s: %s", source, err->message) : -1;
}

/* The same for a message that goes on from the object's name, as "has no nodes" does from `pool "a"`. */
static inline int source_blame_object(const char *source, const char *kind, const char *name, berth_error *err) {
    berth_fail(err, "%s \"%s\" %s", kind, name, err->message);
    return source_blame(source, err);
}
