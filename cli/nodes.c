/* berth nodes: lists the nodes and their use, or changes whether they take pods. */
#include "cli/command.h"
#include "cli/output.h"
#include "cli/table.h"

static const char *const verbs[] = {
    [BERTH_NODE_STATE_READY] = "resume", [BERTH_NODE_STATE_DRAINED] = "drain", [BERTH_NODE_STATE_LOST] = "lost", NULL};

static void add_words(table *rows, const berth_strings *words, const char *separator) {
    g_autoptr(GString) text = g_string_new(NULL);
    for (uint32_t i = 0; i < words->count; i++)
        g_string_append_printf(text, "%s%s", i ? separator : "", words->items[i]);
    table_text(rows, words->count ? text->str : "-");
}

static berth_strings use_of(const berth_node_view *node, berth_arena *arena) {
    berth_strings words = {0};
    for (uint32_t i = 0; i < node->capacity.count; i++) {
        const berth_named_amount *has = &node->capacity.items[i];
        const berth_amount *used = berth_amount_of(&node->used, has->name);
        if (!has->value) continue;
        BERTH_PUSH(arena, words,
                   berth_format(arena, "%s=%s/%s", has->name, berth_amount_text(arena, has->name, used ? *used : 0),
                                berth_amount_text(arena, has->name, has->value)));
    }
    return words;
}

static void add_node(table *rows, const berth_node_view *node, berth_arena *arena) {
    berth_strings use = use_of(node, arena), devices = {0}, taints = {0};
    for (uint32_t i = 0; i < node->devices.count; i++)
        BERTH_PUSH(arena, devices, berth_amount_text(arena, "gpu", node->devices.items[i]));
    for (uint32_t i = 0; i < node->taints.count; i++) BERTH_PUSH(arena, taints, node->taints.items[i]->key);
    table_text(rows, node->name);
    table_text(rows, codec_words_node_state[node->state]);
    add_words(rows, &node->flavors, ",");
    table_number(rows, node->jobs.count);
    add_words(rows, &use, ",");
    add_words(rows, &devices, " ");
    add_words(rows, &taints, ",");
}

static void add_machine(table *rows, const berth_instance *instance) {
    table_text(rows, instance ? codec_words_instance_phase[instance->phase] : "-");
    table_text(rows, instance && instance->id ? instance->id : "-");
}

static void print_table(cli *self, const berth_node_view_list *nodes) {
    bool has_pools = false;
    for (uint32_t i = 0; i < nodes->count; i++) has_pools |= nodes->items[i]->pool != NULL;
    g_autoptr(table) rows = table_new(has_pools ? "NODE STATE FLAVORS JOBS USED GPUS TAINTS MACHINE INSTANCE"
                                                : "NODE STATE FLAVORS JOBS USED GPUS TAINTS");
    for (uint32_t i = 0; i < nodes->count; i++) {
        add_node(rows, nodes->items[i], self->arena);
        if (has_pools) add_machine(rows, nodes->items[i]->instance);
    }
    table_print(rows);
}

static int change(cli *self) {
    const char *verb = self->operands.items[0];
    const int state = codec_find_word(verbs, verb);
    if (state < 0) return cli_usage(self, "unknown action \"%s\"; the actions are drain, resume and lost", verb);
    if (self->operands.count < 2) return cli_usage(self, "%s needs the name of a node", verb);
    const berth_request_node_change request = {.nodes = {self->operands.items + 1, self->operands.count - 1, 0},
                                               .state = (berth_node_state)state};
    return cli_tell(self, BERTH_REQUEST_NODE_CHANGE, &request);
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    if (self->operands.count) return change(self);
    const berth_reply_nodes *reply = cli_ask(self, BERTH_REQUEST_NODE_LIST, &(berth_request_node_list){0});
    if (!reply) return -1;
    if (self->json)
        output_list(&codec_node_view, &reply->nodes);
    else
        print_table(self, &reply->nodes);
    return 0;
}

const command command_nodes = {
    .name = "nodes",
    .operands = "[drain|resume|lost NAME...]",
    .summary = "Show the nodes and their use, or take some out of service",
    .details = "GPUS is how much of each device is used. A drained node keeps its jobs and takes no more. The jobs\n"
               "of a lost node go back in line. `resume` undoes both. MACHINE is the phase of a pool node's instance.",
    .examples = "berth nodes\n"
                "berth nodes drain n1 n2\n"
                "berth nodes resume n1 n2",
    .has_json = true,
    .run = run,
};
