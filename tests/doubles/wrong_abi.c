/* A plugin built for an ABI that this Berth does not have. */
#include <berth/plugin.h>

BERTH_API const berth_plugin_descriptor berth_plugin_entry = {.abi = BERTH_ABI + 1, .name = "wrong-abi"};
