/* The contents of EC2's successful replies. */
#pragma once

#include "support/aws/pacing.h"
#include "support/aws/xml.h"
#include <berth/ec2.h>

/* Appends one page to the result, copying all text into the arena. Fails, and appends nothing, if an item lacks what
 * identifies it or has a number or date that cannot be read. */
int ec2_read_page(ec2_action action, const ec2_xml *root, berth_arena *arena, berth_ec2_result *result,
                  berth_error *err);
