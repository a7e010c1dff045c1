/* berth failover: has the leader hand over, and waits for its successor. */
#include "base/loop.h"
#include "cli/common/common.h"

enum { POLL_MS = 50 };

static const berth_reply_status *ask_status(cli *self) {
    return cli_ask(self, BERTH_REQUEST_HOST_STATUS, &(berth_request_host_status){0});
}

/* A follower may learn of the new epoch before it learns who began it. */
static bool shows_takeover(const berth_reply_status *before, const berth_reply_status *now) {
    if (now->epoch <= before->epoch || !now->leader) return false;
    return !now->following || g_strcmp0(now->leader, before->leader) != 0;
}

static int announce(cli *self, const berth_reply_status *before, const berth_reply_status *now) {
    if (g_strcmp0(now->leader, before->leader) == 0)
        return berth_fail(self->err, "no other host took over, so %s leads again; see the others' logs", now->leader);
    if (self->json) {
        output_line(json_pack("{ss sI}", "leader", now->leader, "epoch", (json_int_t)now->epoch));
        return 0;
    }
    g_autoptr(table) lines = table_new("LEADER EPOCH");
    table_text(lines, now->leader);
    table_number(lines, now->epoch);
    table_print(lines);
    return 0;
}

static int await_successor(cli *self, const berth_reply_status *before) {
    const berth_time patience = client_patience(self->host), deadline = berth_add(monotonic_now(), patience);
    do {
        const berth_reply_status *now = ask_status(self);
        if (!now && !client_host_is_away(self->err)) return -1;
        if (now && shows_takeover(before, now)) return announce(self, before, now);
        g_usleep(POLL_MS * G_TIME_SPAN_MILLISECOND);
    } while (monotonic_now() < deadline);
    return berth_fail(self->err,
                      "the leader was told to hand over, but no successor has shown itself in %s; see `berth hosts`",
                      berth_duration_text(self->arena, patience));
}

static int run(cli *self) {
    gboolean force = false;
    const GOptionEntry options[] = {
        OPTION_FLAG("force", 0, &force, "Even if jobs on the leader's machine would have to start again"), {0}};
    if (cli_parse(self, options)) return -1;
    const berth_reply_status *before = ask_status(self);
    if (!before) return -1;
    /* A leader that hands over may close its sockets before the answer is out. */
    if (cli_tell(self, BERTH_REQUEST_HOST_FAILOVER, &(berth_request_host_failover){.force = force}) &&
        !g_str_equal(self->err->code, CLIENT_LOST))
        return -1;
    return await_successor(self, before);
}

const command command_failover = {
    .name = "failover",
    .summary = "Have the leader hand over to another host",
    .details = "Waits until that one leads, and prints its machine and state directory. The old leader then follows,\n"
               "and can be stopped or upgraded. The hosts must share a journal in PostgreSQL.",
    .examples = "berth failover\n"
                "berth failover --connect tcp://head1:7420,tcp://head2:7420",
    .has_json = true,
    .run = run,
};
