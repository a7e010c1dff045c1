/* A spot pool and a Capacity Block beside the fixed nodes, run by the real plugins against the simulated EC2, which
 * sells out and interrupts. Time jumps, so machines also miss their boot timeout. */
#include "tests/promises/world.h"

#include <inttypes.h>

static const char *const pool_nodes[POOL_NODES] = {"q-dy-spot-1", "q-dy-spot-2", "q-dy-block-1", "q-dy-block-2"};

void cloud_invent(world *self) {
    for (int i = 0; i < POOL_NODES; i++)
        self->machines[NODES + i] =
            (machine){.name = pool_nodes[i], .capacity = {(berth_amount)8 * UNIT, (berth_amount)4 * UNIT}};
    self->block_start = roll(self, 20);
}

void cloud_write(world *self, GString *text) {
    cluster_write_file(self, "fleet-config.json",
                       "{\"q\": {\"spot\": {\"Api\": \"run-instances\", \"CapacityType\": \"spot\",\n"
                       "\"Instances\": [{\"InstanceType\": \"g\"}]},\n"
                       "\"block\": {\"Api\": \"run-instances\", \"CapacityType\": \"capacity-block\",\n"
                       "\"CapacityReservationId\": \"cr-1\", \"Instances\": [{\"InstanceType\": \"g\"}]}}}\n");
    g_string_append_printf(
        text,
        "fleet = { cluster = \"c\"; config = \"fleet-config.json\"; pools = (\n"
        "{ queue = \"q\"; compute_resource = \"spot\"; flavor = \"f0\"; max_nodes = 2;\n"
        "  idle_time = \"2m\"; price = 2.0; },\n"
        "{ queue = \"q\"; compute_resource = \"block\"; flavor = \"f0\"; price = 1.0; }); };\n"
        "simulation = { seed = %u; types = ({ name = \"g\"; capacity = \"cpu=8," GPU "=4\"; });\n"
        "pools = ({ name = \"q/spot\"; boot_time = \"20s\"; sell_out_chance = 0.3; interruption_rate = 6.0; },\n"
        "{ name = \"q/block\"; boot_time = \"20s\"; });\n"
        "blocks = ({ id = \"cr-1\"; size = 2; start = \"%dm\"; end = \"%dm\"; }); };\n",
        self->seed, self->block_start, self->block_start + 80);
}

static void note_launch(world *self, const berth_launch *launch) {
    for (uint32_t i = 0; i < launch->nodes.count; i++) {
        machine *node = cluster_machine(self, launch->nodes.items[i]);
        if (node->phase != BERTH_INSTANCE_PHASE_OFF) broken(self, 6, "a second machine for %s", node->name);
    }
}

void cloud_note_event(world *self, berth_topic topic, const void *body) {
    if (topic == BERTH_EVENT_LAUNCH_PLANNED) note_launch(self, ((const berth_event_launch_planned *)body)->launch);
    if (topic == BERTH_EVENT_BLOCK_CHANGED) self->block_phase = ((const berth_event_block_changed *)body)->block->phase;
    if (topic == BERTH_EVENT_INSTANCE_CHANGED) {
        const berth_instance *instance = ((const berth_event_instance_changed *)body)->instance;
        cluster_machine(self, instance->node)->phase = instance->phase;
    }
}

void cloud_check_job(world *self, berth_job_id id, const entry *job) {
    bool is_open = self->block_phase == BERTH_BLOCK_PHASE_OPEN || self->block_phase == BERTH_BLOCK_PHASE_CLOSING;
    for (uint32_t i = 0; i < job->places.count; i++) {
        const machine *node = cluster_machine(self, job->places.items[i]->node);
        if (node < self->machines + NODES) continue;
        if (strstr(node->name, "block") && !is_open) broken(self, 1, "job %" PRId64 " enters a closed block", id);
        if (job->phase == STARTED && node->phase != BERTH_INSTANCE_PHASE_READY)
            broken(self, 1, "job %" PRId64 " starts on %s, which has no machine", id, node->name);
    }
}

const machine *cloud_find_billed(const world *self) {
    for (int i = NODES; i < NODES + POOL_NODES; i++)
        if (self->machines[i].phase != BERTH_INSTANCE_PHASE_OFF) return &self->machines[i];
    return NULL;
}
