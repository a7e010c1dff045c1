/* berth hosts: shows what the host at each address says of itself. */
#include "base/loop.h"
#include "cli/common/common.h"

enum { PATIENCE_MS = 2000 };

typedef struct {
    const char *address, *role, *note;
    const berth_reply_status *status; /* or NULL */
} row;

typedef BERTH_LIST(row) row_list;

/* A survey asks again and again, so each answer is copied when it comes. */
static void gather(cli *self, row_list *rows) {
    g_autoptr(host_survey) hosts = client_survey(self->host);
    for (uint32_t i = 0; i < hosts->count; i++)
        BERTH_PUSH(self->arena, *rows, (row){.address = hosts->hosts[i].where.address, .note = "it is silent"});
    for (const berth_time deadline = hosts->began + PATIENCE_MS;
         !survey_is_complete(hosts) && monotonic_now() < deadline;) {
        survey_step(hosts, loop_until(deadline), NULL);
        for (uint32_t i = 0; i < rows->count; i++) {
            const sighting *host = &hosts->hosts[i];
            if (host->status) rows->items[i].status = codec_copy(self->arena, &codec_reply_status, host->status);
            if (*host->failure.code) rows->items[i].note = berth_format(self->arena, "%s", host->failure.message);
        }
    }
}

/* Returns whether one leads. */
static bool give_roles(row_list rows) {
    int64_t latest = -1;
    for (const row *each = rows.items; each < rows.items + rows.count; each++)
        if (each->status && !each->status->following) latest = MAX(latest, each->status->epoch);
    for (row *each = rows.items; each < rows.items + rows.count; each++) {
        const berth_reply_status *status = each->status;
        each->role = !status                  ? "unreachable"
                     : status->following      ? "follower"
                     : status->epoch < latest ? "deposed"
                                              : "leader";
        if (status) each->note = status->journal_away ? "it cannot reach the journal's database" : NULL;
    }
    return latest >= 0;
}

static void print_json(row_list rows) {
    json_t *all = json_array();
    for (const row *each = rows.items; each < rows.items + rows.count; each++) {
        g_autofree char *address = g_utf8_make_valid(each->address, -1);
        g_autofree char *note = each->note ? g_utf8_make_valid(each->note, -1) : NULL;
        json_array_append_new(all,
                              json_pack("{ss ss ss* so*}", "address", address, "role", each->role, "note", note,
                                        "status", each->status ? codec_json(&codec_reply_status, each->status) : NULL));
    }
    output_line(all);
}

static void print_table(row_list rows) {
    g_autoptr(table) lines = table_new("ADDRESS ROLE EPOCH SEQ VERSION LEADER NOTE");
    for (const row *each = rows.items; each < rows.items + rows.count; each++) {
        const berth_reply_status *status = each->status;
        table_text(lines, each->address);
        table_text(lines, each->role);
        status ? table_number(lines, status->epoch) : table_value(lines, NULL);
        status ? table_number(lines, status->seq) : table_value(lines, NULL);
        table_value(lines, status ? status->version : NULL);
        table_value(lines, status ? status->leader : NULL);
        table_value(lines, each->note);
    }
    table_print(lines);
}

static int run(cli *self) {
    if (cli_parse(self, NULL)) return -1;
    if (!self->elsewhere) {
        g_autofree char *own = wire_address(client_state_dir(self->host), WIRE_CONTROL_SOCKET, self->err);
        if (!own) return -1;
        client_aim(self->host, own, NULL, NULL);
    }
    row_list rows = {0};
    gather(self, &rows);
    const bool is_led = give_roles(rows);
    self->json ? print_json(rows) : print_table(rows);
    return is_led ? 0 : berth_fail(self->err, "none of these hosts leads");
}

const command command_hosts = {
    .name = "hosts",
    .summary = "Show which host leads, and which follow",
    .details = "Asks each address of --connect, for at most two seconds, and exits 1 unless one of them leads.\n"
               "ROLE is `leader`, `follower`, `unreachable`, or `deposed` for one that has yet to learn of its\n"
               "successor. SEQ is the last event that a host has, and LEADER whom it takes for the leader.",
    .examples = "berth hosts --connect tcp://head1:7420,tcp://head2:7420\n"
                "berth hosts -o json",
    .has_json = true,
    .run = run,
};
