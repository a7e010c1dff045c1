/* Finds the command, runs it and turns its result into the exit status. */
#include "base/terminal.h"
#include "base/version.h"
#include "cli/common/common.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { EXIT_USAGE = 2 };

#define LIST_COMMAND(name) &command_##name,
static const command *const commands[] = {COMMANDS(LIST_COMMAND) NULL};

static GString *overview(void) {
    GString *text = g_string_new("Usage: berth COMMAND [ARGUMENT]...\n\n"
                                 "Berth shares compute between teams: it decides which job runs next, and runs it.\n\n"
                                 "Commands:\n");
    for (const command *const *each = commands; *each; each++)
        g_string_append_printf(text, "  %-11s%s\n", (*each)->name, (*each)->summary);
    return g_string_append(text, "\n`berth help COMMAND` describes one, and `berth --version` prints the version.\n"
                                 "BERTH_STATE_DIR (default $XDG_STATE_HOME/berth) says which host to use.\n"
                                 "The exit status is 0 for success, 1 for a failure and 2 for wrong usage.\n");
}

static int print_overview(FILE *stream, int status) {
    g_autoptr(GString) text = overview();
    (void)fputs(text->str, stream);
    return status;
}

static client *find_host(void) {
    const char *chosen = g_getenv("BERTH_STATE_DIR");
    g_autofree char *path =
        chosen && *chosen ? g_strdup(chosen) : g_build_filename(g_get_user_state_dir(), "berth", NULL);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return client_new(absolute);
}

/* Takes the verb out of the arguments. Options may come before it. */
static const command *take_verb(const command *family, char **argv) {
    for (char **word = argv + 1; *word && (word == argv + 1 || *argv[1] == '-'); word++)
        for (const command *const *verb = family->verbs; *verb; verb++) {
            if (!g_str_equal(*word, cli_verb(*verb))) continue;
            for (; *word; word++) word[0] = word[1];
            return *verb;
        }
    return family;
}

static int miss_verb(cli *self) {
    const char *word = self->argv[1];
    if ((!word || *word == '-') && cli_parse(self, NULL)) return -1;
    const char *verbs = "";
    for (const command *const *verb = self->command->verbs; *verb; verb++)
        verbs = berth_format(self->arena, "%s%s%s", verbs, !*verbs ? "" : verb[1] ? ", " : " or ", cli_verb(*verb));
    return word ? cli_usage(self, "expected %s, not \"%s\"", verbs, word) : cli_usage(self, "expected %s", verbs);
}

static int run(const command *named, char **argv) {
    const command *chosen = named->verbs ? take_verb(named, argv) : named;
    berth_error err = {0};
    cli self = {.command = chosen,
                .argv = argv,
                .arena = berth_arena_new(),
                .host = find_host(),
                .input = input_new(),
                .err = &err};
    const int result = chosen->verbs ? miss_verb(&self) : chosen->run(&self);
    input_free(self.input);
    client_free(self.host);
    berth_arena_free(self.arena);
    if (result == 0 || g_str_equal(err.code, CLI_HELPED)) return EXIT_SUCCESS;
    if (g_str_equal(err.code, CLI_USAGE)) {
        terminal_say("%s (see `berth help %s`)", err.message, chosen->name);
        return EXIT_USAGE;
    }
    if (*err.message) terminal_say("%s", err.message);
    return self.status ? self.status : EXIT_FAILURE;
}

static int run_named(char **argv) {
    for (const command *const *each = commands; *each; each++)
        if (g_str_equal((*each)->name, argv[0])) return run(*each, argv);
    if (*argv[0] == '-')
        terminal_say("expected a command, not \"%s\": options come after it (see `berth help`)", argv[0]);
    else
        terminal_say("unknown command \"%s\" (see `berth help`)", argv[0]);
    return EXIT_USAGE;
}

static bool asks_for_help(const char *word) {
    return g_strv_contains((const char *const[]){"help", "--help", "-h", NULL}, word);
}

static int dispatch(int argc, char **argv) {
    if (argc < 2) return print_overview(stderr, EXIT_USAGE);
    if (g_str_equal(argv[1], "--version")) {
        printf("berth %s\n", BERTH_VERSION);
        return EXIT_SUCCESS;
    }
    if (!asks_for_help(argv[1])) return run_named(argv + 1);
    if (argc == 2 || asks_for_help(argv[2])) return print_overview(stdout, EXIT_SUCCESS);
    return run_named((char *[]){argv[2], "--help", argv[3], NULL});
}

/* A socket or the journal must not inherit the number of a closed stream. Writes to it still fail. */
static void reserve_standard_streams(void) {
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0) return;
}

int main(int argc, char **argv) {
    reserve_standard_streams();
    const int status = dispatch(argc, argv);
    berth_error err;
    if (status != EXIT_SUCCESS || terminal_flush(&err) == 0) return status;
    terminal_say("%s", err.message);
    return EXIT_FAILURE;
}
