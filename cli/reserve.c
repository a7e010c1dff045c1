/* berth reserve: makes, lists and cancels reservations. */
#include "cli/reserve.h"

#include "base/clock.h"
#include "base/terminal.h"
#include "formats/batch/batch.h"

#include <inttypes.h>

static void add_time(table *rows, berth_time time) {
    g_autofree char *text = time ? phrase_clock(time) : NULL;
    table_value(rows, text);
}

static void add_members(berth_strings *team, const char *kind, const berth_strings *names, berth_arena *arena) {
    for (uint32_t i = 0; i < names->count; i++)
        BERTH_PUSH(arena, *team, berth_format(arena, "%s=%s", kind, names->items[i]));
}

static const char *amount_text(const berth_reservation *entry, berth_arena *arena) {
    if (entry->gpus) return berth_format(arena, "%s:gpus=%" PRId64, entry->flavor, entry->gpus);
    return entry->count ? berth_format(arena, "%s:count=%" PRId64, entry->flavor, entry->count) : entry->flavor;
}

static void add_reservation(table *rows, const void *view, berth_arena *arena) {
    enum { NODES_NAMED = 4 };
    const berth_reservation *entry = view;
    berth_strings team = {0}, nodes = {0};
    if (entry->maintenance) BERTH_PUSH(arena, team, "maintenance");
    add_members(&team, "cohort", &entry->cohorts, arena);
    add_members(&team, "queue", &entry->queues, arena);
    add_members(&team, "user", &entry->users, arena);
    for (uint32_t i = 0; i < MIN(entry->nodes.count, NODES_NAMED); i++) BERTH_PUSH(arena, nodes, entry->nodes.items[i]);
    if (entry->nodes.count > NODES_NAMED)
        BERTH_PUSH(arena, nodes, berth_format(arena, "+%u", entry->nodes.count - NODES_NAMED));
    table_text(rows, entry->name);
    table_text(rows, entry->started ? "active" : "upcoming");
    add_time(rows, entry->start);
    add_time(rows, entry->end);
    table_values(rows, &team, ",");
    table_value(rows, amount_text(entry, arena));
    table_values(rows, &nodes, ",");
    table_value(rows, entry->reason);
}

static int show(cli *self, berth_topic topic, const void *request) {
    const berth_reply_reservations *reply = cli_ask(self, topic, request);
    if (!reply) return -1;
    terminal_warn(&reply->warnings);
    cli_print_list(self, &codec_reservation, &reply->reservations,
                   "RESERVATION STATE START END FOR FLAVOR NODES REASON", add_reservation);
    return 0;
}

static int read_time(cli *self, const char *flag, const char *text, berth_time now, berth_time *time) {
    if (!text || batch_parse_time(text, now, BATCH_AHEAD, time, self->err) == 0) return 0;
    return cli_usage(self, "%s: %s", flag, self->err->message);
}

int reserve_make(cli *self, berth_reservation *wanted, const reserve_options *given) {
    const berth_time now = clock_wall();
    berth_time span = 0;
    if (!given->at) return cli_usage(self, "--at TIME is needed; --at now evicts the jobs that are in the way at once");
    if (given->until && given->span) return cli_usage(self, "give --until or --for, not both");
    if (read_time(self, "--at", given->at, now, &wanted->start) || cli_duration(self, "--for", given->span, &span))
        return -1;
    /* "06:00" is the first after the start. */
    const bool counts_from_now = given->until && !g_ascii_strncasecmp(given->until, "now", strlen("now"));
    const bool is_clock = given->until && g_ascii_isdigit(*given->until) && !counts_from_now;
    if (read_time(self, "--until", given->until, is_clock ? wanted->start : now, &wanted->end)) return -1;
    if (given->span && span <= 0) return cli_usage(self, "--for must be more than 0");
    if (given->span) wanted->end = berth_add(wanted->start, span);
    return show(self, BERTH_REQUEST_RESERVATION_MAKE,
                &(berth_request_reservation_make){.reservation = wanted, .force = given->force});
}

static berth_strings split_all(const cli *self, char **lists) {
    berth_strings all = {0};
    for (; lists && *lists; lists++) {
        const berth_strings some = strings_split(self->arena, *lists, ",");
        for (uint32_t i = 0; i < some.count; i++) BERTH_PUSH(self->arena, all, some.items[i]);
    }
    return all;
}

typedef struct {
    reserve_options dates;
    char **nodes, **queues, **cohorts, **users;
    const char *flavor, *count, *gpus, *reason;
    gboolean maintenance;
} terms;

static bool has_any(const terms *given) {
    return given->dates.at || given->dates.until || given->dates.span || given->dates.force || given->nodes ||
           given->queues || given->cohorts || given->users || given->flavor || given->count || given->gpus ||
           given->reason || given->maintenance;
}

static int make(cli *self, const terms *given) {
    berth_reservation wanted = {.name = self->operands.count ? self->operands.items[0] : NULL,
                                .maintenance = given->maintenance,
                                .queues = split_all(self, given->queues),
                                .cohorts = split_all(self, given->cohorts),
                                .users = split_all(self, given->users),
                                .nodes = split_all(self, given->nodes),
                                .flavor = given->flavor,
                                .reason = given->reason};
    if (self->operands.count > 1) return cli_usage(self, "a reservation has one name; nodes go after --nodes");
    if (wanted.maintenance == (given->queues || given->cohorts || given->users))
        return cli_usage(self, "say who it is for: either --maintenance, or any of --queue, --cohort and --user");
    if (!given->nodes == !given->flavor || (given->nodes && (given->count || given->gpus)))
        return cli_usage(self, "say what it reserves: either --nodes, or --flavor, which may have --count or --gpus");
    if (!wanted.maintenance && !given->dates.until && !given->dates.span)
        return cli_usage(self, "--until or --for is needed");
    if (cli_integer(self, "--count", given->count, 1, &wanted.count) ||
        cli_integer(self, "--gpus", given->gpus, 1, &wanted.gpus))
        return -1;
    return reserve_make(self, &wanted, &given->dates);
}

static int run(cli *self) {
    terms given = {0};
    gboolean cancels = false;
    const GOptionEntry options[] = {
        OPTION_TEXT("at", 0, &given.dates.at, "TIME", "When it starts, such as now, now+2h or 2030-01-31T08:00"),
        OPTION_TEXT("until", 0, &given.dates.until, "TIME", "When it ends"),
        OPTION_TEXT("for", 0, &given.dates.span, "SPAN", "How long it lasts"),
        OPTION_LIST("nodes", 0, &given.nodes, "NAME,...", "Reserve these nodes"),
        OPTION_TEXT("flavor", 0, &given.flavor, "NAME", "Reserve nodes of this flavor: all, or as many as follows"),
        OPTION_TEXT("count", 0, &given.count, "N", "So many nodes"),
        OPTION_TEXT("gpus", 0, &given.gpus, "N", "Whole nodes that have so many GPUs together"),
        OPTION_LIST("queue", 'q', &given.queues, "NAME,...", "For the jobs of these queues"),
        OPTION_LIST("cohort", 0, &given.cohorts, "NAME,...", "For the jobs below these cohorts"),
        OPTION_LIST("user", 0, &given.users, "NAME,...", "For the jobs of these users, in any queue"),
        OPTION_FLAG("maintenance", 0, &given.maintenance, "For no job at all"),
        OPTION_TEXT("reason", 0, &given.reason, "TEXT", "Say why"),
        OPTION_FLAG("force", 0, &given.dates.force, "Evict even the jobs that are protected"),
        OPTION_FLAG("cancel", 0, &cancels, "End the reservations that are named"),
        {0}};
    if (cli_parse(self, options)) return -1;
    if (!cancels && !has_any(&given) && !self->operands.count)
        return show(self, BERTH_REQUEST_RESERVATION_LIST, &(berth_request_reservation_list){0});
    if (!cancels) return make(self, &given);
    if (has_any(&given) || !self->operands.count)
        return cli_usage(self, "--cancel takes the names of reservations, and nothing else");
    return cli_tell(self, BERTH_REQUEST_RESERVATION_CANCEL,
                    &(berth_request_reservation_cancel){.names = self->operands});
}

const command command_reserve = {
    .name = "reserve",
    .operands = "[NAME...]",
    .summary = "Keep nodes for a team or for maintenance, or list or cancel reservations",
    .details = "Until the start, other jobs use the nodes if they can end or be evicted in time. Times are local.\n"
               "With no arguments, it lists the reservations.",
    .examples = "berth reserve deadline --flavor a100 --gpus 32 -q vision --at 2030-01-31T08:00 --for 3d\n"
                "berth reserve firmware --nodes n1,n2 --maintenance --at 22:00 --until 06:00\n"
                "berth reserve --cancel firmware",
    .has_json = true,
    .run = run,
};
