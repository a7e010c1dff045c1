/* The reservations of berth.cfg. */
#pragma once

#include "formats/config/sections.h"

void config_read_reservations(reader *r, const datum *list);
