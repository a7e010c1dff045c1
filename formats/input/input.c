/* The life of an input, and the default settings. */
#include "formats/input/input.h"

#include "formats/input/catalog.h"
#include "formats/tree/tree.h"

input *input_new(void) {
    input *in = g_new0(input, 1);
    in->arena = berth_arena_new();
    in->catalog = catalog_new();
    in->settings = (host_settings){
        .executor = "local",
        .retention = (berth_time)7 * 24 * 60 * 60 * 1000,
        .retained_jobs = 100000,
        .retained_bytes = 1 << 30,
        .snapshot_events = 100000,
        .max_jobs = 2000000,
        .submit_rate = 50000,
        .submit_burst = 2000000,
        .max_failed_starts = 5,
        .max_node_failures = 3,
        .start_backoff = 1000,
        .claim_timeout = 600000,
        .max_grace = 600000,
        .fallback_after = 15000,
        .round_timeout = 5000,
        .plugin_timeout = 30000,
    };
    return in;
}

void input_free(input *in) {
    if (!in) return;
    catalog_free(in->catalog);
    berth_arena_free(in->arena);
    g_free(in);
}

reader input_reader(input *in, const char *path, berth_error *err) {
    return (reader){.in = in, .arena = in->arena, .warnings = &in->warnings, .file = text_file_name(path), .err = err};
}

int input_finish(input *in, berth_error *err) {
    if (catalog_check_references(in, err) || catalog_finish_nodes(in, err)) return -1;
    catalog_settle_policy(in);
    catalog_list_jobs(in);
    return 0;
}
