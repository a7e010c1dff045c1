/* What executors find in their engines: jobs that users have put there, and nodes. */
#include "host/ledger/rules.h"

static berth_job_id adopt(ledger *self, const char *executor, const berth_adoption *adoption, berth_error *err) {
    const berth_job *known = g_hash_table_lookup(self->origins, adoption->origin);
    if (known) return known->id;
    berth_submission *job = adoption->submission;
    job->spec->executor = executor;
    job->copies = 1;
    berth_request_job_submit request = {.submissions = {&job, 1, 0}};
    berth_reply_submitted reply = {0};
    const submitter from = {.user = adoption->user, .origin = adoption->origin, .is_limited = true};
    if (ledger_submit(self, &request, &from, &reply, err)) return 0;
    ledger_block(self, berth_find_job(self->state, reply.jobs.items[0]), adoption->blocked);
    return reply.jobs.items[0];
}

berth_adoption_result_list ledger_adopt(ledger *self, const char *executor, const berth_adoption_list *adoptions) {
    berth_adoption_result_list results = {0};
    for (uint32_t i = 0; i < adoptions->count; i++) {
        berth_error err;
        berth_adoption_result *result = BERTH_ADD(self->scratch, results);
        result->job = adopt(self, executor, adoptions->items[i], &err);
        if (!result->job) result->refusal = berth_format(self->scratch, "%s", err.message);
    }
    return results;
}

static int check_node(const ledger *self, berth_node_spec *node, berth_error *err) {
    const berth_node_spec *known = state_object(self->state, BERTH_OBJECT_KIND_NODE, NULL, node->name);
    if (known && g_strcmp0(known->executor, node->executor))
        return berth_fail(err, "node \"%s\" is defined already, by %s", node->name,
                          known->executor ? known->executor
                          : known->source ? known->source
                                          : "the configuration");
    return nodes_check(&(berth_node_spec_list){&node, 1, 0}, err);
}

/* Adds their names to `touched`. */
static void delete_unreported(ledger *self, const char *executor, GHashTable *reported, berth_strings *touched) {
    const berth_nodes *all = berth_all_nodes(self->state);
    berth_object_list gone = {0};
    for (uint32_t i = 0; i < all->count && !all->items[i]->pool; i++) {
        const berth_node *node = all->items[i];
        if (g_strcmp0(node->spec->executor, executor) || g_hash_table_contains(reported, node->name)) continue;
        *BERTH_ADD(self->scratch, gone) = (berth_object){.kind = BERTH_OBJECT_KIND_NODE, .name = node->name};
        BERTH_PUSH(self->scratch, *touched, node->name);
    }
    if (gone.count) EMIT(self, config_deleted, .objects = gone);
}

void ledger_report_nodes(ledger *self, const char *executor, const berth_node_spec_list *nodes,
                         berth_strings *warnings) {
    g_autoptr(GHashTable) reported = g_hash_table_new(g_str_hash, g_str_equal);
    berth_config changed = {0};
    for (uint32_t i = 0; i < nodes->count; i++) {
        berth_node_spec *node = nodes->items[i];
        const berth_node *known = berth_find_node(self->state, node->name);
        berth_error err;
        node->executor = executor;
        if (known && known->pool) continue;
        if (check_node(self, node, &err))
            BERTH_PUSH(self->scratch, *warnings, berth_format(self->scratch, "%s", err.message));
        else if (g_hash_table_add(reported, (char *)node->name) &&
                 !codec_same(&codec_node_spec, node, known ? known->spec : NULL))
            BERTH_PUSH(self->scratch, changed.nodes, node);
    }
    if (changed.nodes.count) EMIT(self, config_applied, .config = &changed);
    berth_strings touched = {0};
    for (uint32_t i = 0; i < changed.nodes.count; i++) BERTH_PUSH(self->scratch, touched, changed.nodes.items[i]->name);
    delete_unreported(self, executor, reported, &touched);
    ledger_vacate_nodes(self, &touched);
}
