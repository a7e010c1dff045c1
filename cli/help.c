/* A command's help. packaging/manual.py makes the man pages and the completion from this layout. */
#include "cli/common/common.h"

#include <stdio.h>

static void print_usage(const command *about) {
    printf("Usage: berth %s ", about->name);
    for (const command *const *verb = about->verbs; verb && *verb; verb++)
        printf("%s%s", cli_verb(*verb), verb[1] ? "|" : " ");
    printf("[OPTION]...%s%s\n", about->operands ? " " : "", about->operands ? about->operands : "");
}

static void print_verbs(const command *about) {
    printf("\nCommands:\n");
    for (const command *const *verb = about->verbs; *verb; verb++)
        printf("  %-10s%s\n", cli_verb(*verb), (*verb)->summary);
    printf("\n`berth help %s COMMAND` describes one.\n", about->name);
}

static void print_options(const GOptionEntry *options) {
    printf("\nOptions:\n");
    for (const GOptionEntry *option = options; option->long_name; option++) {
        if (!option->description) continue;
        g_autofree char *form = g_strjoin(" ", option->long_name, option->arg_description, NULL);
        if (option->short_name)
            printf("  -%c, --%-25s %s\n", option->short_name, form, option->description);
        else
            printf("      --%-25s %s\n", form, option->description);
    }
}

void cli_print_help(const command *about, const GOptionEntry *options) {
    print_usage(about);
    printf("\n%s.\n%s\n", about->summary, about->details);
    if (about->verbs) print_verbs(about);
    print_options(options);
    printf("\nExamples:\n");
    g_auto(GStrv) examples = g_strsplit(about->examples, "\n", 0);
    for (char **example = examples; *example; example++) printf("  %s\n", *example);
}
