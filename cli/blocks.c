/* berth blocks: lists the Capacity Blocks of the pools. */
#include "cli/common/common.h"

static void add_time(table *rows, berth_time time) {
    g_autofree char *text = time ? phrase_clock(time) : NULL;
    table_value(rows, text);
}

static void add_block(table *rows, const void *view, berth_arena *arena) {
    const berth_block_view *block = view;
    table_text(rows, block->id);
    table_text(rows, codec_words_block_phase[block->phase]);
    table_value(rows, block->state);
    table_value(rows, block->instance_type);
    table_number(rows, block->size);
    table_number(rows, block->machines);
    table_number(rows, block->busy);
    add_time(rows, block->start);
    add_time(rows, block->drain);
    add_time(rows, block->end);
    table_values(rows, &block->pools, ",");
    table_text(rows,
               block->problem && block->state
                   ? berth_format(arena, "last known view, since its provider cannot be asked: %s", block->problem)
                   : block->problem);
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    const berth_reply_fleet *reply = cli_ask(self, BERTH_REQUEST_FLEET_LIST, &(berth_request_fleet_list){0});
    if (!reply) return -1;
    cli_print_list(self, &codec_block_view, &reply->blocks,
                   "BLOCK PHASE STATE TYPE SIZE MACHINES BUSY START DRAIN END POOLS NOTE", add_block);
    return 0;
}

const command command_blocks = {
    .name = "blocks",
    .summary = "Show the Capacity Blocks, their windows and their use",
    .details = "A block takes jobs while it is open or closing. At DRAIN its jobs go back in line, ahead of EC2\n"
               "terminating its machines. Times are local.",
    .examples = "berth blocks\n"
                "berth blocks -o json",
    .has_json = true,
    .run = run,
};
