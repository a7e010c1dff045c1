/* Turns a libconfig file into a tree. libconfig 1.5 wraps a large integer without complaint, counts lines in
 * 16 bits, searches a group for each setting that it adds, exits if an @include cannot be read and drops all that
 * follows a comment or quote that is left open, so the text is screened for those first. */
#include "formats/config/sections.h"

#include <libconfig.h>
#include <string.h>

enum { MAX_FILE_MIB = 4, MAX_LINES = 65535, MAX_GROUP_SETTINGS = 1000 };

static const char word_letters[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-+_*.";

/* The length of the string, comment, word or single character at the start of the text; 0 if it is left open. */
static size_t token_length(const char *text) {
    if (*text == '"') {
        size_t length = 1;
        while (text[length] && text[length] != '"') length += text[length] == '\\' && text[length + 1] ? 2 : 1;
        return text[length] ? length + 1 : 0;
    }
    if (*text == '#' || strncmp(text, "//", 2) == 0) return strcspn(text, "\n");
    if (strncmp(text, "/*", 2) == 0) {
        const char *end = strstr(text + 2, "*/");
        return end ? (size_t)(end - text) + 2 : 0;
    }
    size_t length = strspn(text, word_letters);
    return length ? length : 1;
}

static void check_integer(reader *r, const datum *place, const char *text, size_t length) {
    g_autofree char *word = g_strndup(text, length);
    bool wide = g_str_has_suffix(word, "L");
    bool hexadecimal = g_ascii_strncasecmp(word, "0x", 2) == 0;
    g_autoptr(GError) error = NULL;
    g_ascii_string_to_signed(g_strchomp(g_strdelimit(word, "L", ' ')) + (hexadecimal ? 2 : 0), hexadecimal ? 16 : 10,
                             wide ? INT64_MIN : INT32_MIN, wide ? INT64_MAX : INT32_MAX, NULL, &error);
    if (g_error_matches(error, G_NUMBER_PARSER_ERROR, G_NUMBER_PARSER_ERROR_OUT_OF_BOUNDS))
        datum_fail(r, place, "%.64s is too large for a bare number; put it in quotes", word);
}

static void screen(reader *r, const char *text) {
    datum place = {.line = 1};
    int settings[DATUM_MAX_DEPTH + 1] = {0}, depth = 0;
    while (*text && !r->failed) {
        size_t length = token_length(text);
        if (!length) {
            datum_fail(r, &place, "%s",
                       *text == '"' ? "a quote is left open, here or earlier"
                                    : "a comment is left open; end it with */");
        } else if (strchr("{([", *text)) {
            if (depth == DATUM_MAX_DEPTH)
                datum_fail(r, &place, "nested more than %d levels deep", DATUM_MAX_DEPTH);
            else
                settings[++depth] = 0;
        } else if (strchr("})]", *text) && depth > 0) {
            depth--;
        } else if (strchr("=:", *text) && ++settings[depth] > MAX_GROUP_SETTINGS) {
            datum_fail(r, &place, "more than %d settings in one group", MAX_GROUP_SETTINGS);
        } else if (*text == '@') {
            datum_fail(r, &place, "@include is not supported; \"import\" reads manifests");
        } else if (strchr(G_CSET_DIGITS "+-", *text)) {
            check_integer(r, &place, text, length);
        }
        if (place.line > MAX_LINES) datum_fail(r, &place, "longer than the limit of %d lines", MAX_LINES);
        for (; length > 0; length--) place.line += *text++ == '\n';
    }
}

static const char *scalar_text(berth_arena *arena, const config_setting_t *setting) {
    switch (config_setting_type(setting)) {
    case CONFIG_TYPE_BOOL: return config_setting_get_bool(setting) ? "true" : "false";
    case CONFIG_TYPE_STRING: return berth_format(arena, "%s", config_setting_get_string(setting));
    case CONFIG_TYPE_FLOAT: return berth_format(arena, "%.15g", config_setting_get_float(setting));
    default: return berth_format(arena, "%lld", config_setting_get_int64(setting));
    }
}

static const datum *convert(reader *r, berth_arena *arena, const config_setting_t *setting, const char *key) {
    datum *value = berth_alloc(arena, sizeof *value);
    value->line = MAX(config_setting_source_line(setting), 1U);
    value->key = config_setting_name(setting) ? berth_format(arena, "%s", config_setting_name(setting)) : key;
    if (!config_setting_is_aggregate(setting)) {
        value->kind = DATUM_SCALAR;
        value->text = scalar_text(arena, setting);
        if (!g_utf8_validate(value->text, -1, NULL)) datum_fail(r, value, "%s is not UTF-8 text", value->key);
        return value;
    }
    value->kind = config_setting_is_group(setting) ? DATUM_MAP : DATUM_LIST;
    for (int i = 0; i < config_setting_length(setting); i++) {
        const datum *child = convert(r, arena, config_setting_get_elem(setting, (unsigned)i), value->key);
        BERTH_PUSH(arena, value->children, child);
    }
    return value;
}

/* libconfig says little more than "syntax error", so the line is quoted. */
static void fail_syntax(reader *r, const config_t *config, const char *text) {
    datum place = {.line = (uint32_t)config_error_line(config)};
    text = text_file_line(text, place.line);
    g_autofree char *quoted = g_strndup(text, strcspn(text, "\n"));
    if (*text)
        datum_fail(r, &place, "%s in: %.120s", config_error_text(config), g_strstrip(quoted));
    else
        datum_fail(r, &place, "%s at the end; is a bracket left open?", config_error_text(config));
}

const datum *config_parse(reader *r, const char *path, berth_arena *arena) {
    g_autofree char *text = text_file_read(path, MAX_FILE_MIB, r->err);
    if (!text) {
        r->failed = true;
        return NULL;
    }
    screen(r, text);
    if (r->failed) return NULL;
    /* libconfig takes a comment only if a newline ends it. */
    g_autofree char *ended = g_strconcat(text, "\n", NULL);
    config_t config;
    config_init(&config);
    const datum *root = NULL;
    if (config_read_string(&config, ended))
        root = convert(r, arena, config_root_setting(&config), NULL);
    else
        fail_syntax(r, &config, ended);
    config_destroy(&config);
    return r->failed ? NULL : root;
}
