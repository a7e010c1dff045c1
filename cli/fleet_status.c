/* berth fleet status: lists the pools and their machines. */
#include "base/clock.h"
#include "cli/common/common.h"

static const char *note_on(const berth_pool_view *pool, berth_arena *arena) {
    g_autofree char *until = pool->paused_until ? phrase_time(pool->paused_until, clock_wall(), arena) : NULL;
    const char *parts[] = {pool->shares ? berth_format(arena, "uses the nodes of %s", pool->shares) : NULL,
                           pool->obstacle, until ? berth_format(arena, "the pause ends at %s", until) : NULL,
                           pool->capacity.count ? NULL : "the size of its nodes is not known yet", pool->problem};
    const char *note = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        if (parts[i]) note = note ? berth_format(arena, "%s; %s", note, parts[i]) : parts[i];
    return note;
}

static void add_pool(table *rows, const void *view, berth_arena *arena) {
    const berth_pool_view *pool = view;
    table_text(rows, pool->name);
    table_text(rows, pool->flavor);
    table_text(rows, pool->capacity_type);
    table_number(rows, pool->min_nodes);
    table_number(rows, pool->max_nodes);
    table_number(rows, pool->starting);
    table_number(rows, pool->ready);
    table_number(rows, pool->busy);
    table_number(rows, pool->terminating);
    table_text(rows, note_on(pool, arena));
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    const berth_reply_fleet *reply = cli_ask(self, BERTH_REQUEST_FLEET_LIST, &(berth_request_fleet_list){0});
    if (!reply) return -1;
    cli_print_list(self, &codec_pool_view, &reply->pools,
                   "POOL FLAVOR CAPACITY MIN MAX STARTING READY BUSY TERMINATING NOTE", add_pool);
    return 0;
}

const command command_fleet_status = {
    .name = "fleet status",
    .summary = "Show the pools, their machines and what keeps any from launching",
    .details = "BUSY counts the ready machines that have jobs. `berth nodes` shows each machine.",
    .examples = "berth fleet status\n"
                "berth fleet status -o json",
    .has_json = true,
    .run = run,
};
