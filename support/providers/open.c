/* Chooses a pool's provider. A script's key is its path, which is absolute. */
#include "support/providers/providers.h"

int berth_provider_check(const berth_plugin *plugin, berth_error *err) {
    return berth_ec2_check_region(berth_setting(plugin, "region", NULL), err);
}

const char *berth_provider_key(const berth_plugin *plugin, const berth_pool_spec *pool) {
    if (berth_simulation(plugin)) return "simulated";
    return pool && pool->script ? pool->script : "ec2";
}

berth_provider *berth_provider_open(berth_plugin *plugin, const char *key, const berth_provider_options *options,
                                    berth_error *err) {
    if (berth_simulation(plugin)) return simulated_provider_new(plugin, options);
    return *key == '/' ? script_provider_new(plugin, key, options) : ec2_provider_new(plugin, options, err);
}
