/* Reads a command's options and operands, and prints its help. Every mistake here is a usage error. */
#include "cli/command.h"

#include "formats/keys.h"

#include <inttypes.h>
#include <stdio.h>

static void print_options(const GOptionEntry *options) {
    for (const GOptionEntry *option = options; option && option->long_name; option++) {
        if (!option->description) continue;
        g_autofree char *form = g_strjoin(" ", option->long_name, option->arg_description, NULL);
        if (option->short_name)
            printf("  -%c, --%-22s%s\n", option->short_name, form, option->description);
        else
            printf("      --%-22s%s\n", form, option->description);
    }
}

static void print_help(const command *about, const GOptionEntry *options, const GOptionEntry *shared,
                       const GOptionEntry *remote) {
    printf("Usage: berth %s [OPTION]...%s%s\n\n%s.\n%s\n\nOptions:\n", about->name, about->operands ? " " : "",
           about->operands ? about->operands : "", about->summary, about->details);
    print_options(options);
    print_options(remote);
    print_options(shared);
    printf("\nExamples:\n");
    g_auto(GStrv) examples = g_strsplit(about->examples, "\n", 0);
    for (char **example = examples; *example; example++) printf("  %s\n", *example);
}

static char *adopt(berth_arena *arena, char *text) {
    char *copy = (char *)berth_format(arena, "%s", text);
    g_free(text);
    return copy;
}

static char **adopt_list(berth_arena *arena, char **list) {
    char **copy = (char **)berth_alloc(arena, (g_strv_length(list) + 1) * sizeof *copy);
    for (size_t i = 0; list[i]; i++) copy[i] = adopt(arena, list[i]);
    g_free((void *)list);
    return copy;
}

/* Moves what GOption allocated to the arena, so that no command has to free it. */
static void adopt_values(berth_arena *arena, const GOptionEntry *options) {
    for (const GOptionEntry *option = options; option && option->long_name; option++) {
        char **text = (char **)option->arg_data;
        char ***list = (char ***)option->arg_data;
        if (option->arg == G_OPTION_ARG_FILENAME && *text) *text = adopt(arena, *text);
        if (option->arg == G_OPTION_ARG_FILENAME_ARRAY && *list) *list = adopt_list(arena, *list);
    }
}

static int parse(cli *self, const GOptionEntry *options, const GOptionEntry *shared, const GOptionEntry *remote) {
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_set_strict_posix(context, self->command->options_first);
    if (options) g_option_context_add_main_entries(context, options, NULL);
    g_option_context_add_main_entries(context, shared, NULL);
    if (remote) g_option_context_add_main_entries(context, remote, NULL);
    g_auto(GStrv) argv = g_strdupv(self->argv);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &argv, &error)) return cli_usage(self, "%s", error->message);
    adopt_values(self->arena, options);
    adopt_values(self->arena, shared);
    adopt_values(self->arena, remote);
    return 0;
}

typedef struct {
    const char *address, *key, *host_key;
} connection;

static const char *or_variable(const char *given, const char *variable) {
    const char *value = given ? given : g_getenv(variable);
    return value && *value ? value : NULL;
}

static int aim(cli *self, connection given) {
    const char *address = or_variable(given.address, "BERTH_CONNECT");
    const char *key = or_variable(given.key, "BERTH_KEY"), *host_key = or_variable(given.host_key, "BERTH_HOST_KEY");
    const bool over_tcp = address && wire_is_tcp(address);
    if (address && !over_tcp && !g_str_has_prefix(address, "ipc://"))
        return cli_usage(self,
                         "cannot connect to \"%s\": it is not a ZeroMQ address such as tcp://HOST:PORT or ipc://PATH",
                         address);
    if (!over_tcp && (given.key || given.host_key))
        return cli_usage(self, "key files are only for --connect tcp://HOST:PORT");
    if (over_tcp && !(key && host_key))
        return cli_usage(
            self,
            "TCP always needs keys: give --key-file NAME.key and --host-key HOST.pub, which `berth keygen` makes");
    if (over_tcp && (!(key = keys_read_one(key, true, self->arena, self->err)) ||
                     !(host_key = keys_read_one(host_key, false, self->arena, self->err))))
        return -1;
    self->elsewhere = address != NULL;
    if (address) client_aim(self->host, address, over_tcp ? key : NULL, over_tcp ? host_key : NULL);
    return 0;
}

int cli_parse(cli *self, const GOptionEntry *options) {
    connection given = {0};
    const GOptionEntry all_remote[] = {
        OPTION_TEXT("connect", 0, &given.address, "ADDRESS",
                    "Use the host at tcp://HOST:PORT (default: BERTH_CONNECT)"),
        OPTION_TEXT("key-file", 0, &given.key, "FILE", "Your secret key, for TCP (default: BERTH_KEY)"),
        OPTION_TEXT("host-key", 0, &given.host_key, "FILE", "The host's public key, for TCP (default: BERTH_HOST_KEY)"),
        {0}};
    const GOptionEntry *remote = self->command->offline ? NULL : all_remote;
    const char *output = NULL;
    gboolean help = false;
    char **operands = NULL;
    const GOptionEntry all_shared[] = {OPTION_TEXT("output", 'o', &output, "FORMAT", "table (the default) or json"),
                                       OPTION_FLAG("help", 'h', &help, "Show this help"),
                                       OPTION_LIST(G_OPTION_REMAINING, 0, &operands, NULL, NULL),
                                       {0}};
    const GOptionEntry *shared = self->command->has_json ? all_shared : all_shared + 1;
    if (parse(self, options, shared, remote)) return -1;
    if (help) {
        print_help(self->command, options, shared, remote);
        return berth_fail_as(self->err, CLI_HELPED, "help was asked for");
    }
    if (operands && !self->command->operands) return cli_usage(self, "unexpected argument \"%s\"", operands[0]);
    self->operands = cli_strings(operands);
    self->json = g_strcmp0(output, "json") == 0;
    if (output && !self->json && !g_str_equal(output, "table"))
        return cli_usage(self, "--output must be table or json, not \"%s\"", output);
    return remote ? aim(self, given) : 0;
}

berth_strings cli_strings(char **list) {
    return (berth_strings){.items = (const char **)list, .count = list ? g_strv_length(list) : 0};
}

int cli_integer(cli *self, const char *what, const char *text, int64_t least, int64_t *value) {
    g_autoptr(GError) error = NULL;
    if (!text || g_ascii_string_to_signed(text, 10, INT64_MIN, INT64_MAX, value, &error))
        return text && *value < least ? cli_usage(self, "%s must be at least %" PRId64 ", not %s", what, least, text)
                                      : 0;
    if (error->code == G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS)
        return cli_usage(self, "%s is out of range: %s", what, text);
    return cli_usage(self, "%s must be a whole number, not \"%s\"", what, text);
}

int cli_duration(cli *self, const char *what, const char *text, berth_time *span) {
    if (!text || berth_duration_parse(text, span, self->err) == 0) return 0;
    return cli_usage(self, "%s: %s", what, self->err->message);
}

int cli_job_ids(cli *self, berth_integers *ids) {
    if (self->operands.count == 0) return cli_usage(self, "a job id is needed");
    for (uint32_t i = 0; i < self->operands.count; i++) {
        berth_job_id id = 0;
        if (cli_integer(self, "a job id", self->operands.items[i], 1, &id)) return -1;
        BERTH_PUSH(self->arena, *ids, id);
    }
    return 0;
}
