/* Reads AWS's profiles, from ~/.aws/credentials and ~/.aws/config. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "support/aws/credentials/lookup.h"

char *aws_read_file(berth_arena *arena, const char *path) {
    FILE *file = fopen(path, "re");
    if (!file) return NULL;
    char *text = berth_alloc(arena, LOOKUP_MAX_BYTES + 1);
    size_t size = fread(text, 1, LOOKUP_MAX_BYTES + 1, file);
    int error = ferror(file) ? errno : size > LOOKUP_MAX_BYTES ? EFBIG : memchr(text, 0, size) ? EILSEQ : 0;
    fclose(file);
    errno = error;
    if (error) return NULL;
    return g_str_has_prefix(text, "\xEF\xBB\xBF") ? text + 3 : text;
}

/* Drops what AWS's files may hold and key files may not: `;` comments, comments after a heading, and the indented
 * settings of one service. */
static char *as_key_file(const char *text) {
    static const char pattern[] = "^[ \\t]*;[^\\n]*"
                                  "|^\\[[^]\\n]*]\\K[^\\n]+"
                                  "|^\\w+[ \\t]*=[ \\t\\r]*(?:\\n[ \\t]+[^\\n]*)++";
    g_autoptr(GRegex) foreign = g_regex_new(pattern, G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return g_regex_replace_literal(foreign, valid, -1, 0, "", 0, NULL);
}

static int read_profiles(GKeyFile *file, berth_arena *arena, const char *variable, const char *usual,
                         berth_error *err) {
    const char *path = aws_variable(variable) ? aws_variable(variable) : usual;
    if (g_str_has_prefix(path, "~/")) path = berth_format(arena, "%s%s", g_get_home_dir(), path + 1);
    const char *text = aws_read_file(arena, path);
    if (!text) return errno == ENOENT || errno == ENOTDIR ? 0 : berth_fail(err, "%s: %s", path, g_strerror(errno));
    g_autofree char *plain = as_key_file(text);
    /* GLib's message would quote the line, which may be a secret. */
    if (!plain || !g_key_file_load_from_data(file, plain, strlen(plain), G_KEY_FILE_NONE, NULL))
        return berth_fail(err, "%s: expected only [profile] headings, each followed by `name = value` lines", path);
    return 0;
}

int aws_profiles_read(aws_profiles *self, berth_arena *arena, berth_error *err) {
    *self = (aws_profiles){g_key_file_new(), g_key_file_new()};
    if (read_profiles(self->credentials, arena, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", err) < 0)
        return -1;
    return read_profiles(self->config, arena, "AWS_CONFIG_FILE", "~/.aws/config", err);
}

void aws_profiles_clear(aws_profiles *self) {
    g_clear_pointer(&self->credentials, g_key_file_unref);
    g_clear_pointer(&self->config, g_key_file_unref);
}

const char *aws_profile_name(void) {
    const char *name = aws_variable("AWS_PROFILE");
    if (!name) name = aws_variable("AWS_DEFAULT_PROFILE");
    return name ? name : "default";
}

/* The profile's heading in the config file, for g_free. Only the default profile may go without the prefix. */
static char *config_heading(const aws_profiles *self, const char *profile) {
    if (g_str_equal(profile, "default") && !g_key_file_has_group(self->config, "profile default"))
        return g_strdup(profile);
    char *quoted = g_strdup_printf("profile \"%s\"", profile);
    if (g_key_file_has_group(self->config, quoted)) return quoted;
    g_free(quoted);
    return g_strconcat("profile ", profile, NULL);
}

bool aws_profile_exists(const aws_profiles *self, const char *profile) {
    g_autofree char *heading = config_heading(self, profile);
    return g_key_file_has_group(self->credentials, profile) || g_key_file_has_group(self->config, heading);
}

/* Names are not case-sensitive. */
static const char *setting(GKeyFile *file, berth_arena *arena, const char *heading, const char *key) {
    g_auto(GStrv) names = g_key_file_get_keys(file, heading, NULL, NULL);
    for (char **name = names; name && *name; name++) {
        if (g_ascii_strcasecmp(*name, key) != 0) continue;
        g_autofree char *value = g_key_file_get_value(file, heading, *name, NULL);
        if (value && *g_strstrip(value)) return berth_format(arena, "%s", value);
    }
    return NULL;
}

const char *aws_profile_get(const aws_profiles *self, berth_arena *arena, aws_files files, const char *profile,
                            const char *key) {
    const char *value = files & IN_CREDENTIALS ? setting(self->credentials, arena, profile, key) : NULL;
    if (value || !(files & IN_CONFIG)) return value;
    g_autofree char *heading = config_heading(self, profile);
    return setting(self->config, arena, heading, key);
}
