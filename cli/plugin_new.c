/* berth plugin new: writes the files of cli/templates into a new folder. It leaves all of them or nothing, and touches
 * nothing that was there before. */
#include "cli/common/common.h"
#include "host/plugins/plugins.h"
#include "templates.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>

enum { LONGEST_NAME = 63 };

#define KIND_NAMES                                                                                                     \
    "submit, order, flavor, place, node, victim, gate, fair-share, flavor-assigner, preemptor, placer or executor"

typedef enum { A_HOOK, A_STAGE, AN_EXECUTOR } role;

typedef struct {
    const char *name;
    role plays;
    const char *source, *test, *script, *script_test;
} kind;

#define KIND(name, plays, file)                                                                                        \
    { name, plays, template_##file##_c, template_##file##_test_c, template_##file##_py, template_##file##_test_py_in }

/* The first is the default. A stage is named for the built-in plugin that it replaces. */
static const kind kinds[] = {
    KIND("fair-share", A_STAGE, fair_share),
    KIND("flavor-assigner", A_STAGE, flavor_assigner),
    KIND("preemptor", A_STAGE, preemptor),
    KIND("placer", A_STAGE, placer),
    KIND("submit", A_HOOK, submit),
    KIND("order", A_HOOK, order),
    KIND("flavor", A_HOOK, flavor),
    KIND("place", A_HOOK, place),
    KIND("node", A_HOOK, node),
    KIND("victim", A_HOOK, victim),
    KIND("gate", A_HOOK, gate),
    KIND("executor", AN_EXECUTOR, executor),
};

typedef struct {
    const char *file, *text;
} template;

typedef BERTH_LIST(template) templates;

/* A berth.cfg that runs the plugin from this file. */
static template config_for(const kind *of, const char *file, berth_arena *arena) {
    const char *entry =
        berth_format(arena, "{ name = \"%s@NAME@\"; path = \"%s\"; }", of->plays == AN_EXECUTOR ? "exec-" : "", file);
    if (of->plays == A_STAGE) entry = berth_format(arena, "{ name = \"%s\"; enabled = false; }, %s", of->name, entry);
    g_autoptr(GString) text = g_string_new(template_other_cfg);
    g_string_replace(
        text, "@PLUGINS@",
        berth_format(arena, "%splugins = (%s);", of->plays == AN_EXECUTOR ? "executor = \"@NAME@\";\n" : "", entry), 0);
    return (template){"berth.cfg", berth_format(arena, "%s", text->str)};
}

/* The files of a plugin in one language. The first holds the policy. */
static templates in_c(const kind *of, berth_arena *arena) {
    templates files = {0};
    BERTH_PUSH(arena, files, (template){"plugin.c", of->source});
    BERTH_PUSH(arena, files, (template){"test.c", of->test});
    BERTH_PUSH(arena, files, (template){"check.h", template_check_h});
    BERTH_PUSH(arena, files, (template){"Makefile", template_Makefile_in});
    BERTH_PUSH(arena, files,
               of == kinds ? (template){"berth.cfg", template_berth_cfg} : config_for(of, "@NAME@.so", arena));
    if (of == kinds) BERTH_PUSH(arena, files, (template){"test.sh", template_test_sh});
    return files;
}

static templates in_python(const kind *of, berth_arena *arena) {
    templates files = {0};
    BERTH_PUSH(arena, files, (template){"plugin.py", of->script});
    BERTH_PUSH(arena, files, (template){"test_plugin.py", of->script_test});
    BERTH_PUSH(arena, files, (template){"Makefile", template_Makefile_python});
    BERTH_PUSH(arena, files, config_for(of, "plugin.py", arena));
    return files;
}

static const kind *find_kind(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (g_str_equal(kinds[i].name, name)) return &kinds[i];
    return NULL;
}

/* A name goes unquoted into C, make and berth.cfg, so it holds nothing that means something to any of them. */
static int check_name(cli *self, const char *name) {
    size_t length = strlen(name);
    if (!g_ascii_islower(name[0]) || length > LONGEST_NAME ||
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != length)
        return cli_usage(self, "bad name \"%.80s\": use up to %d of a-z, 0-9, - and _, starting with a letter", name,
                         LONGEST_NAME);
    if (loader_is_built_in(name)) return cli_usage(self, "bad name \"%s\": a built-in plugin has it", name);
    return 0;
}

static int write_files(const char *name, const templates *files, berth_error *err) {
    for (uint32_t i = 0; i < files->count; i++) {
        g_autofree char *path = g_build_filename(name, files->items[i].file, NULL);
        g_autoptr(GString) text = g_string_new(files->items[i].text);
        g_autoptr(GError) error = NULL;
        g_string_replace(text, "@NAME@", name, 0);
        if (!g_file_set_contents(path, text->str, (gssize)text->len, &error))
            return berth_fail(err, "%s", error->message);
    }
    return 0;
}

static void remove_folder(const char *name, const templates *files) {
    for (uint32_t i = 0; i < files->count; i++) {
        g_autofree char *path = g_build_filename(name, files->items[i].file, NULL);
        g_unlink(path);
    }
    g_rmdir(name);
}

static int run(cli *self) {
    const char *kind_name = NULL, *language = NULL;
    const GOptionEntry options[] = {OPTION_TEXT("kind", 0, &kind_name, "KIND", "What it is (default: fair-share)"),
                                    OPTION_TEXT("language", 0, &language, "LANGUAGE", "c (the default) or python"),
                                    {0}};
    if (cli_parse(self, options) || cli_expect_operands(self, 1)) return -1;
    const char *name = self->operands.items[0];
    if (check_name(self, name)) return -1;
    const kind *of = kind_name ? find_kind(kind_name) : kinds;
    if (!of) return cli_usage(self, "--kind must be " KIND_NAMES ", not \"%s\"", kind_name);
    const bool is_script = !g_strcmp0(language, "python");
    if (language && !is_script && !g_str_equal(language, "c"))
        return cli_usage(self, "--language must be c or python, not \"%s\"", language);
    const templates files = (is_script ? in_python : in_c)(of, self->arena);
    if (g_mkdir(name, 0777)) return berth_fail(self->err, "cannot make the folder %s: %s", name, g_strerror(errno));
    if (write_files(name, &files, self->err)) {
        remove_folder(name, &files);
        return -1;
    }
    printf("The policy is in %s/%s. To build and test it: make -C %s test\n", name, files.items[0].file, name);
    return 0;
}

const command command_plugin_new = {
    .name = "plugin new",
    .operands = "NAME",
    .summary = "Write a working plugin into the new folder NAME",
    .details = "It comes with a Makefile, a berth.cfg and a unit test that needs no host. KIND is a hook (submit,\n"
               "order, flavor, place, node, victim, gate), a stage (fair-share, flavor-assigner, preemptor, placer)\n"
               "or executor.",
    .examples = "berth plugin new short-first\n"
                "berth plugin new precious --kind victim --language python",
    .offline = true,
    .run = run,
};
