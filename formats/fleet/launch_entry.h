/* The parts of the request builder. The reader of fleet-config.json shares them, so what it accepts can be launched. */
#pragma once

#include "formats/fleet/fleet.h"

/* An error names the key at fault, and leaves the place to the caller. */
int ec2_entry_read(const json_t *resource, berth_arena *arena, ec2_entry *entry, berth_error *err);

/* Appends parameters that are spelled as in boto3, under their names in EC2's Query protocol. */
int ec2_query_fields(json_t *parameters, berth_arena *arena, berth_labels *fields, berth_error *err);
/* A JSON number as Python prints it: 12, 12.0, 0.5, 1e-05. */
const char *ec2_number_text(berth_arena *arena, const json_t *number);
