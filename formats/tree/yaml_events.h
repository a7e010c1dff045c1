/* The events of a YAML or JSON text, from libfyaml, at a bounded cost. */
#pragma once

#include "formats/tree/tree.h"

#include <libfyaml.h>

typedef struct {
    reader *r;
    datum place; /* the line last seen */
    struct fy_parser *parser;
    struct fy_diag *diagnostics;
    const char *text, *rest;
    const char *json;          /* the next line that starts a document of JSON, or the end of the text */
    size_t marked;             /* how much the parser has had of the marker that goes before that line */
    size_t bytes, punctuation; /* that it has had since its last event */
} yaml_events;

/* The text must last, and `self` must stay where it is, until it is closed. */
void yaml_events_open(yaml_events *self, reader *r, const char *text);
void yaml_events_close(yaml_events *self);
/* For fy_parser_event_free. NULL once the reader has failed, as bad syntax makes it. */
struct fy_event *yaml_events_next(yaml_events *self);
/* A copy of the token's text, which ends in a NUL and may hold others. Fails the reader if it cannot be had exactly. */
const char *yaml_events_text(yaml_events *self, struct fy_token *token, berth_arena *arena, size_t *length);
