/* Reads a command's options and operands. Every mistake here is a usage error. */
#include "cli/common/common.h"

#include <inttypes.h>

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
    for (const GOptionEntry *option = options; option->long_name; option++) {
        char **text = (char **)option->arg_data;
        char ***list = (char ***)option->arg_data;
        if (option->arg == G_OPTION_ARG_FILENAME && *text) *text = adopt(arena, *text);
        if (option->arg == G_OPTION_ARG_FILENAME_ARRAY && *list) *list = adopt_list(arena, *list);
    }
}

/* An empty value is most often a shell variable that is not set. */
static int refuse_empty_values(cli *self, const GOptionEntry *options) {
    for (const GOptionEntry *option = options; option->long_name; option++) {
        if (option->arg == G_OPTION_ARG_NONE || !option->description) continue;
        const char *const *values = option->arg == G_OPTION_ARG_FILENAME
                                        ? (const char *const[]){*(const char **)option->arg_data, NULL}
                                        : *(const char *const **)option->arg_data;
        if (values && g_strv_contains(values, "")) return cli_usage(self, "--%s must not be empty", option->long_name);
    }
    return 0;
}

static int parse(cli *self, const GOptionEntry *options) {
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, false);
    g_option_context_set_strict_posix(context, self->command->options_first);
    g_option_context_add_main_entries(context, options, NULL);
    g_auto(GStrv) argv = g_strdupv(self->argv);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &argv, &error))
        return cli_usage(self, "%c%s", g_ascii_tolower(*error->message), error->message + 1);
    adopt_values(self->arena, options);
    return refuse_empty_values(self, options);
}

/* The values of the options that commands share. */
typedef struct {
    char **configs, **addresses, **operands;
    cli_connection connection;
    const char *output;
    gboolean help;
} shared;

static void append(GArray *all, const GOptionEntry *options) {
    for (; options && options->long_name; options++) g_array_append_vals(all, options, 1);
}

const GOptionEntry *cli_join_options(cli *self, const GOptionEntry *first, const GOptionEntry *second) {
    BERTH_LIST(GOptionEntry) all = {0};
    for (; first && first->long_name; first++) BERTH_PUSH(self->arena, all, *first);
    for (; second && second->long_name; second++) BERTH_PUSH(self->arena, all, *second);
    BERTH_PUSH(self->arena, all, (GOptionEntry){0});
    return all.items;
}

static bool has_output(const GOptionEntry *own) {
    for (; own && own->long_name; own++)
        if (g_str_equal(own->long_name, "output")) return true;
    return false;
}

static GArray *all_options(cli *self, const GOptionEntry *own, shared *given) {
    const GOptionEntry files[] = {
        OPTION_LIST("config", 'c', &given->configs, "FILE", "Read a berth.cfg"), OPTION_MANIFESTS(&self->files), {0}};
    const GOptionEntry remote[] = {
        OPTION_LIST("connect", 0, &given->addresses, "ADDRESS",
                    "Use the host at tcp://HOST:PORT; of several, the leader (default: BERTH_CONNECT)"),
        OPTION_TEXT("key", 0, &given->connection.key, "FILE", "Your secret key, for TCP (default: BERTH_KEY)"),
        OPTION_TEXT("host-key", 0, &given->connection.host_key, "FILE",
                    "The host's public key, for TCP (default: BERTH_HOST_KEY)"),
        {0}};
    const GOptionEntry output[] = {OPTION_TEXT("output", 'o', &given->output, "FORMAT", "table (the default) or json"),
                                   {0}};
    const GOptionEntry always[] = {OPTION_FLAG("help", 'h', &given->help, "Show this help"),
                                   OPTION_LIST(G_OPTION_REMAINING, 0, &given->operands, NULL, NULL),
                                   {0}};
    GArray *all = g_array_new(TRUE, FALSE, sizeof(GOptionEntry));
    if (self->command->configured) append(all, files);
    append(all, own);
    if (!self->command->offline && !self->command->verbs) append(all, remote);
    if (self->command->has_json && !has_output(own)) append(all, output);
    append(all, always);
    return all;
}

static int take_files(cli *self, char **configs) {
    if (configs && configs[1]) return cli_usage(self, "only one berth.cfg can be given");
    self->config = configs ? configs[0] : NULL;
    if (!self->files) return 0;
    self->files = cli_with_operands(self, self->files);
    self->operands.count = 0;
    return 0;
}

int cli_parse(cli *self, const GOptionEntry *options) {
    shared given = {0};
    g_autoptr(GArray) all = all_options(self, options, &given);
    if (parse(self, (GOptionEntry *)all->data)) return -1;
    if (given.help) {
        cli_print_help(self->command, (GOptionEntry *)all->data);
        return berth_fail_as(self->err, CLI_HELPED, "help was asked for");
    }
    self->operands = cli_strings(given.operands);
    if (take_files(self, given.configs)) return -1;
    if (self->operands.count && !self->command->operands)
        return cli_usage(self, "unexpected argument \"%s\"", self->operands.items[0]);
    self->json = g_strcmp0(given.output, "json") == 0;
    if (given.output && !self->json && !g_str_equal(given.output, "table"))
        return cli_usage(self, "--output must be table or json, not \"%s\"", given.output);
    if (given.addresses) given.connection.address = adopt(self->arena, g_strjoinv(",", given.addresses));
    return self->command->offline || self->command->verbs ? 0 : cli_aim(self, given.connection);
}

int cli_expect_operands(cli *self, uint32_t count) {
    if (self->operands.count == count) return 0;
    return cli_usage(self, "expected `berth %s %s`", self->command->name, self->command->operands);
}

berth_strings cli_strings(char **list) {
    return (berth_strings){.items = (const char **)list, .count = list ? g_strv_length(list) : 0};
}

berth_label cli_label(const cli *self, const char *text) {
    const char *equals = strchr(text, '=');
    return equals ? (berth_label){berth_format(self->arena, "%.*s", (int)(equals - text), text), equals + 1}
                  : (berth_label){text, NULL};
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
