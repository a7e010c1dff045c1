/* What of the fleet is this replica's. It acts on nothing else. */
#include "manager.h"

berth_pool_spec_list held_pools(const manager *self) {
    berth_pool_spec_list all = berth_all_pools(self->state, berth_scratch(self->plugin)), held = {0};
    for (uint32_t i = 0; i < all.count; i++)
        if (berth_holds(self->plugin, all.items[i]->name)) BERTH_PUSH(berth_scratch(self->plugin), held, all.items[i]);
    return held;
}

berth_instance_list held_instances(const manager *self) {
    berth_instance_list all = berth_all_instances(self->state, berth_scratch(self->plugin)), held = {0};
    for (uint32_t i = 0; i < all.count; i++)
        if (berth_holds(self->plugin, all.items[i]->pool)) BERTH_PUSH(berth_scratch(self->plugin), held, all.items[i]);
    return held;
}

berth_launch_list held_launches(const manager *self) {
    berth_launch_list all = berth_all_launches(self->state, berth_scratch(self->plugin)), held = {0};
    for (uint32_t i = 0; i < all.count; i++)
        if (berth_holds(self->plugin, all.items[i]->pool)) BERTH_PUSH(berth_scratch(self->plugin), held, all.items[i]);
    return held;
}
