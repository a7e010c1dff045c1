/* Merges the layers of a pod's environment. */
#include "variables.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

#define THIS_MACHINE "127.0.0.1"

static const char *const of_training[] = {"MASTER_ADDR=", "MASTER_PORT=", "WORLD_SIZE=", "RANK=", "NODE_RANK=", NULL};
static const char *const of_a_place[] = {"BERTH_HOSTS=", "BERTH_NODE=", "BERTH_ARRAY_", NULL};

static bool starts_with_any(const char *entry, const char *const *prefixes) {
    while (*prefixes && !g_str_has_prefix(entry, *prefixes)) prefixes++;
    return *prefixes != NULL;
}

static bool has(const berth_strings *entries, const char *prefix) {
    for (uint32_t i = 0; i < entries->count; i++)
        if (g_str_has_prefix(entries->items[i], prefix)) return true;
    return false;
}

/* A submitter that is itself a pod has variables that describe its own job. Anyone else has set them on purpose, as to
 * run one task of a sweep again. */
static berth_strings inherited(const variable_source *from) {
    const berth_strings *all = &from->record->environment;
    const bool in_a_gang = from->size > 1 || has(all, "BERTH_HOSTS="), in_an_array = has(all, "BERTH_ARRAY_");
    berth_strings kept = {0};
    for (uint32_t i = 0; i < all->count; i++) {
        const char *entry = all->items[i];
        if (starts_with_any(entry, of_a_place) || (in_a_gang && starts_with_any(entry, of_training)) ||
            (in_an_array && g_str_has_prefix(entry, "SLURM_ARRAY_")))
            continue;
        BERTH_PUSH(from->arena, kept, entry);
    }
    return kept;
}

static berth_strings for_training(const variable_source *from) {
    berth_strings all = {0};
    if (from->size < 2) return all;
    g_autoptr(GString) hosts = g_string_new(THIS_MACHINE);
    for (int64_t rank = 1; rank < from->size; rank++) g_string_append(hosts, "," THIS_MACHINE);
    BERTH_PUSH(from->arena, all, "MASTER_ADDR=" THIS_MACHINE);
    BERTH_PUSH(from->arena, all, berth_format(from->arena, "WORLD_SIZE=%" PRId64, from->size));
    BERTH_PUSH(from->arena, all, berth_format(from->arena, "BERTH_HOSTS=%s", hosts->str));
    return all;
}

static berth_strings berths_own(const variable_source *from, uint32_t set) {
    const berth_job *job = from->job;
    berth_arena *arena = from->arena;
    berth_strings all = {0};
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_JOB_ID=%" PRId64, berth_job_number(job)));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_JOB_NAME=%s", berth_job_name(job)));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_QUEUE=%s", berth_queue_config(berth_job_queue(job))->name));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_ATTEMPT=%" PRId64, berth_job_attempt(job)));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_POD_SET=%s", berth_job_wants(job)->pod_sets.items[set]->name));
    BERTH_PUSH(arena, all, berth_format(arena, "BERTH_SIZE=%" PRId64, from->size));
    const berth_labels more = berth_job_variables(job, arena);
    for (uint32_t i = 0; i < more.count; i++)
        BERTH_PUSH(arena, all, berth_format(arena, "%s=%s", more.items[i].name, more.items[i].value));
    return all;
}

berth_strings variables_of_set(const variable_source *from, uint32_t set) {
    const berth_strings layers[] = {inherited(from), for_training(from), from->record->commands.items[set]->environment,
                                    berths_own(from, set)};
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    berth_strings merged = {0};
    for (size_t layer = G_N_ELEMENTS(layers); layer-- > 0;) {
        for (uint32_t i = layers[layer].count; i-- > 0;) {
            const char *entry = layers[layer].items[i];
            if (g_hash_table_add(seen, g_strndup(entry, strcspn(entry, "=")))) BERTH_PUSH(from->arena, merged, entry);
        }
    }
    return merged;
}

berth_strings variables_of_rank(const variable_source *from, uint32_t set, int64_t rank) {
    static const char *const in_a_gang[] = {"RANK=", "NODE_RANK="};
    berth_strings own = {0};
    BERTH_PUSH(from->arena, own, berth_format(from->arena, "BERTH_RANK=%" PRId64, rank));
    for (size_t i = 0; from->size > 1 && i < G_N_ELEMENTS(in_a_gang); i++)
        if (!has(&from->record->commands.items[set]->environment, in_a_gang[i]))
            BERTH_PUSH(from->arena, own, berth_format(from->arena, "%s%" PRId64, in_a_gang[i], rank));
    return own;
}
