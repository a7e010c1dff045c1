/* Quota and limits in berth.cfg, each as amounts or as shares of a flavor. */
#pragma once

#include "formats/config/sections.h"

/* Reads the quota and the limits of one flavor from `map`, and notes in its group which resources they cover. */
void config_read_flavor_quota(reader *r, const datum *map, berth_resource_group *group, berth_flavor_quota *quota);
