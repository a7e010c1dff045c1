/* The events of a YAML or JSON text, from libyaml. */
#pragma once

#include "formats/tree/tree.h"

#include <yaml.h>

typedef struct {
    reader *r;
    datum place; /* the line of the last event */
    yaml_parser_t parser;
    const char *text, *rest;
    GString *pending; /* taken from the text; the parser has had `given` bytes of it */
    size_t given;
    struct {
        bool is_yaml; /* whether anything that is not JSON has come */
        bool has_value;
        int depth, directives;
    } part; /* of the text, since the last "---" */
} yaml_events;

/* The text must last, and `self` must stay where it is, until it is closed. */
void yaml_events_open(yaml_events *self, reader *r, const char *text);
void yaml_events_close(yaml_events *self);
/* Fills the event, for yaml_event_delete. False once the reader has failed, as bad syntax makes it. */
bool yaml_events_next(yaml_events *self, yaml_event_t *event);
