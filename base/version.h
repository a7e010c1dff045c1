/* The release. */
#pragma once

#define BERTH_VERSION "1.0.0"
