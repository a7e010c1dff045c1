/* berth blocks: lists the Capacity Blocks of the pools. */
#include "cli/command.h"
#include "cli/output.h"
#include "cli/phrases.h"
#include "cli/table.h"

static void add_time(table *rows, berth_time time) {
    g_autofree char *text = time ? phrase_clock(time) : NULL;
    table_text(rows, text ? text : "-");
}

static void add_block(table *rows, const berth_block_view *block, berth_arena *arena) {
    const char *pools = "";
    for (uint32_t i = 0; i < block->pools.count; i++)
        pools = berth_format(arena, "%s%s%s", pools, i ? "," : "", block->pools.items[i]);
    table_text(rows, block->id);
    table_text(rows, codec_words_block_phase[block->phase]);
    table_text(rows, block->state ? block->state : "-");
    table_text(rows, block->instance_type ? block->instance_type : "-");
    table_number(rows, block->size);
    table_number(rows, block->machines);
    table_number(rows, block->busy);
    add_time(rows, block->start);
    add_time(rows, block->drain);
    add_time(rows, block->end);
    table_text(rows, pools);
    table_text(rows, block->problem && block->state
                         ? berth_format(arena, "last known view, since EC2 cannot be asked: %s", block->problem)
                         : block->problem);
}

static void print_table(const berth_block_view_list *blocks, berth_arena *arena) {
    g_autoptr(table) rows = table_new("BLOCK PHASE STATE TYPE SIZE MACHINES BUSY START DRAIN END POOLS NOTE");
    for (uint32_t i = 0; i < blocks->count; i++) add_block(rows, blocks->items[i], arena);
    table_print(rows);
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    const berth_reply_fleet *reply = cli_ask(self, BERTH_REQUEST_FLEET_LIST, &(berth_request_fleet_list){0});
    if (!reply) return -1;
    if (self->json)
        output_list(&codec_block_view, &reply->blocks);
    else
        print_table(&reply->blocks, self->arena);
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
