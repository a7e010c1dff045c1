/* A node hook: closes nodes with the label `faulty`, and takes those with `old` last. */
#include <berth/hooks.h>

static int judge(berth_plugin *self, const berth_node_spec *node, berth_node_ruling *ruling, berth_error *err) {
    (void)self, (void)err;
    if (berth_label_of(&node->labels, "faulty")) ruling->closed = "it is faulty";
    if (berth_label_of(&node->labels, "old")) ruling->score = -10;
    return 0;
}

BERTH_PLUGIN(.name = "@NAME@", .hooks = BERTH_HOOKS(.node = judge));
