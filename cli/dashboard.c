/* berth dashboard: a link by which a browser logs in, and tokens for scripts. */
#include "cli/common/common.h"

#include <stdio.h>

static void add_login(table *rows, const void *view, G_GNUC_UNUSED berth_arena *arena) {
    const berth_login *login = view;
    g_autofree char *made = phrase_clock(login->made), *ends = login->expires ? phrase_clock(login->expires) : NULL;
    table_format(rows, "%.12s", login->id);
    table_text(rows, codec_words_login_kind[login->kind]);
    table_text(rows, login->user);
    table_text(rows, codec_words_role[login->role]);
    table_text(rows, made);
    table_value(rows, ends);
    table_value(rows, login->name);
}

static int list(cli *self) {
    const berth_reply_logins *reply = cli_ask(self, BERTH_REQUEST_LOGIN_LIST, &(berth_request_login_list){0});
    if (!reply) return -1;
    cli_print_list(self, &codec_login, &reply->logins, "ID KIND USER ROLE MADE ENDS NAME", add_login);
    return 0;
}

static int make(cli *self, const berth_request_login_make *request) {
    const berth_reply_secret *reply = cli_ask(self, BERTH_REQUEST_LOGIN_MAKE, request);
    if (!reply) return -1;
    if (self->json)
        output_line(codec_json(&codec_reply_secret, reply));
    else if (request->kind == BERTH_LOGIN_KIND_TOKEN)
        printf("%s\n", reply->secret);
    else
        printf("%s/login?ticket=%s\n", reply->address, reply->secret);
    return 0;
}

static int run(cli *self) {
    gboolean token = false, observer = false, lists = false;
    const char *ended = NULL, *lifetime = NULL;
    berth_request_login_make request = {0};
    const GOptionEntry options[] = {
        OPTION_FLAG("token", 0, &token, "Print a token for `Authorization: Bearer` instead"),
        OPTION_FLAG("observer", 0, &observer, "As an admin, give the link or token the role observer"),
        OPTION_TEXT("name", 0, &request.name, "TEXT", "What --list is to call it"),
        OPTION_TEXT("lifetime", 0, &lifetime, "DURATION",
                    "How long it lasts (default: 5m for a link; a token, for good)"),
        OPTION_FLAG("list", 0, &lists, "List your links, sessions and tokens; an admin gets everyone's"),
        OPTION_TEXT("revoke", 0, &ended, "ID", "End one of those"),
        {0}};
    if (cli_parse(self, options) || cli_duration(self, "--lifetime", lifetime, &request.lifetime)) return -1;
    if (lifetime && request.lifetime <= 0) return cli_usage(self, "--lifetime must be more than 0");
    if ((token || observer || request.name || lifetime) + (lists != 0) + (ended != NULL) > 1)
        return cli_usage(self, "--list and --revoke go with no other of this command's flags");
    if (lists) return list(self);
    if (ended) return cli_tell(self, BERTH_REQUEST_LOGIN_END, &(berth_request_login_end){.id = ended});
    request.kind = token ? BERTH_LOGIN_KIND_TOKEN : BERTH_LOGIN_KIND_TICKET;
    request.observer = observer;
    return make(self, &request);
}

const command command_dashboard = {
    .name = "dashboard",
    .summary = "Print a link that logs you in to the dashboard",
    .details = "The link works once, within five minutes, and starts a session of 12 hours with your user and role.\n"
               "The host must run the plugin `web`. A token is printed once, and outlasts restarts of the host.",
    .examples = "berth dashboard\n"
                "berth dashboard --token --observer --name prometheus\n"
                "berth dashboard --list",
    .has_json = true,
    .run = run,
};
