/* berth nodes: lists the nodes and their use, or changes whether they take pods. */
#include "cli/reserve.h"

#define HEADINGS "NODE STATE FLAVORS JOBS USED GPUS TAINTS"

static const char *const verbs[] = {
    [BERTH_NODE_STATE_READY] = "resume", [BERTH_NODE_STATE_DRAINED] = "drain", [BERTH_NODE_STATE_LOST] = "lost", NULL};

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
    table_values(rows, &node->flavors, ",");
    table_number(rows, node->jobs.count + node->other_jobs);
    table_values(rows, &use, ",");
    table_values(rows, &devices, " ");
    table_values(rows, &taints, ",");
}

static void add_machine(table *rows, const berth_instance *instance) {
    table_value(rows, instance ? codec_words_instance_phase[instance->phase] : NULL);
    table_value(rows, instance ? instance->id : NULL);
}

/* A column that would be empty for every node is left out. */
static void print_table(const berth_node_view_list *nodes, berth_arena *arena) {
    bool has_pools = false, has_reasons = false, has_reservations = false;
    for (uint32_t i = 0; i < nodes->count; i++) {
        has_pools |= nodes->items[i]->pool != NULL;
        has_reasons |= nodes->items[i]->reason != NULL;
        has_reservations |= nodes->items[i]->reservation != NULL;
    }
    g_autoptr(table) rows =
        table_new(berth_format(arena, HEADINGS "%s%s%s", has_pools ? " MACHINE INSTANCE" : "",
                               has_reservations ? " RESERVATION" : "", has_reasons ? " REASON" : ""));
    for (uint32_t i = 0; i < nodes->count; i++) {
        add_node(rows, nodes->items[i], arena);
        if (has_pools) add_machine(rows, nodes->items[i]->instance);
        if (has_reservations) table_value(rows, nodes->items[i]->reservation);
        if (has_reasons) table_value(rows, nodes->items[i]->reason);
    }
    table_print(rows);
}

static bool is_timed(const reserve_options *dates) { return dates->at || dates->until || dates->span || dates->force; }

static int change(cli *self, const char *reason, const reserve_options *dates) {
    const char *verb = self->operands.items[0];
    const int state = codec_find_word(verbs, verb);
    if (state < 0) return cli_usage(self, "unknown action \"%s\"; the actions are drain, resume and lost", verb);
    if (self->operands.count < 2) return cli_usage(self, "%s needs the name of a node", verb);
    if (reason && state == BERTH_NODE_STATE_READY) return cli_usage(self, "--reason goes with drain or lost");
    const berth_request_node_change request = {.nodes = {self->operands.items + 1, self->operands.count - 1, 0},
                                               .state = (berth_node_state)state,
                                               .reason = reason};
    if (!is_timed(dates)) return cli_tell(self, BERTH_REQUEST_NODE_CHANGE, &request);
    if (state != BERTH_NODE_STATE_DRAINED) return cli_usage(self, "--at, --until, --for and --force go with drain");
    berth_reservation wanted = {.maintenance = true, .drain = true, .nodes = request.nodes, .reason = reason};
    return reserve_make(self, &wanted, dates);
}

static int run(cli *self) {
    const char *reason = NULL;
    reserve_options dates = {0};
    const GOptionEntry options[] = {
        OPTION_TEXT("reason", 0, &reason, "TEXT", "Say why the nodes are drained or lost"),
        OPTION_TEXT("at", 0, &dates.at, "TIME", "Have them empty by then, such as now+2h or 2030-01-31T08:00"),
        OPTION_TEXT("until", 0, &dates.until, "TIME", "Resume them then"),
        OPTION_TEXT("for", 0, &dates.span, "SPAN", "Resume them so long after --at"),
        OPTION_FLAG("force", 0, &dates.force, "With --at, evict even the jobs that are protected"),
        {0},
    };
    if (cli_parse(self, options)) return -1;
    if (self->operands.count) return change(self, reason, &dates);
    if (reason || is_timed(&dates)) return cli_usage(self, "say which nodes, as in `berth nodes drain n1`");
    const berth_reply_nodes *reply = cli_ask(self, BERTH_REQUEST_NODE_LIST, &(berth_request_node_list){0});
    if (!reply) return -1;
    if (self->json)
        cli_print_list(self, &codec_node_view, &reply->nodes, NULL, NULL);
    else
        print_table(&reply->nodes, self->arena);
    return 0;
}

const command command_nodes = {
    .name = "nodes",
    .operands = "[drain|resume|lost NAME...]",
    .summary = "Show the nodes and their use, or take some out of service",
    .details = "GPUS is how much of each device is used. A drained node keeps its jobs and takes no more. The jobs\n"
               "of a lost node go back in line. `resume` undoes both. MACHINE is the phase of a pool node's instance.\n"
               "With --at, a drain is a reservation for maintenance: the jobs that remain are evicted in time.",
    .examples = "berth nodes\n"
                "berth nodes drain n1 n2 --reason \"bad fan\"\n"
                "berth nodes drain n3 --at 22:00 --for 4h\n"
                "berth nodes resume n1 n2",
    .has_json = true,
    .run = run,
};
