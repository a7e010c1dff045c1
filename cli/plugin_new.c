/* berth plugin new: writes the files of cli/templates into a new folder. It leaves all of them or nothing, and touches
 * nothing that was there before. */
#include "cli/common/common.h"
#include "host/plugins/plugins.h"
#include "templates.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <stdio.h>

enum { LONGEST_NAME = 63 };

static const struct {
    const char *file, *text;
} templates[] = {
    {"plugin.c", template_plugin_c},
    {"Makefile", template_Makefile_in},
    {"berth.cfg", template_berth_cfg},
    {"test.sh", template_test_sh},
};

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

static int write_files(const char *name, berth_error *err) {
    for (size_t i = 0; i < G_N_ELEMENTS(templates); i++) {
        g_autofree char *path = g_build_filename(name, templates[i].file, NULL);
        g_autoptr(GString) text = g_string_new(templates[i].text);
        g_autoptr(GError) error = NULL;
        g_string_replace(text, "@NAME@", name, 0);
        if (!g_file_set_contents(path, text->str, (gssize)text->len, &error))
            return berth_fail(err, "%s", error->message);
    }
    return 0;
}

static void remove_folder(const char *name) {
    for (size_t i = 0; i < G_N_ELEMENTS(templates); i++) {
        g_autofree char *path = g_build_filename(name, templates[i].file, NULL);
        g_unlink(path);
    }
    g_rmdir(name);
}

static int run(cli *self) {
    if (cli_parse(self, NULL) || cli_expect_operands(self, 1)) return -1;
    const char *name = self->operands.items[0];
    if (check_name(self, name)) return -1;
    if (g_mkdir(name, 0777)) return berth_fail(self->err, "cannot make the folder %s: %s", name, g_strerror(errno));
    if (write_files(name, self->err)) {
        remove_folder(name);
        return -1;
    }
    printf("The policy is in %s/plugin.c. To build and test it: make -C %s test\n", name, name);
    return 0;
}

const command command_plugin_new = {
    .name = "plugin new",
    .operands = "NAME",
    .summary = "Write a working plugin into the new folder NAME",
    .details = "It is a policy for the order of queues, with a Makefile, a berth.cfg and a test.",
    .examples = "berth plugin new short-first",
    .offline = true,
    .run = run,
};
