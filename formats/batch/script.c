/* Finds the #SBATCH lines of a script by the rules of sbatch(1), and cuts them into options. */
#include "formats/batch/sbatch.h"

#define DIRECTIVE "#SBATCH"

enum { MOST_NAMED = 8 };

/* The options that cannot be honoured, so that one error names them all. */
typedef struct {
    const char *message, *advice;
    uint32_t count;
} refusals;

void sbatch_warn(batch_script *script, berth_arena *arena, uint32_t line, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    BERTH_PUSH(arena, script->warnings, berth_format(arena, "%s:%u: %s", script->path, line, text));
}

berth_amounts sbatch_search(const char *text, const char *pattern, berth_arena *arena) {
    enum { MOST_FOUND = 64 };
    berth_amounts found = {0};
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (uint32_t i = 0; lines[i]; i++) {
        if (lines[i][strspn(lines[i], " \t")] == '#') continue;
        g_autoptr(GMatchInfo) match = NULL;
        for (g_regex_match(regex, lines[i], 0, &match); g_match_info_matches(match); g_match_info_next(match, NULL)) {
            g_autofree char *word = g_match_info_fetch(match, 1);
            if (found.count < MOST_FOUND && !berth_amount_of(&found, word))
                BERTH_PUSH(arena, found, (berth_named_amount){berth_format(arena, "%s", word), i + 1});
        }
    }
    return found;
}

bool batch_has_directives(const char *text) {
    return g_str_has_prefix(text, DIRECTIVE) || strstr(text, "\n" DIRECTIVE);
}

/* Unlike a shell, sbatch starts a comment at any # that is not quoted. */
static void cut_comment(char *text) {
    for (char quote = 0; *text; text++)
        if (*text == '\\' && text[1])
            text++;
        else if (*text == '"' || *text == '\'')
            quote = (char)(quote == *text ? 0 : quote ? quote : *text);
        else if (*text == '#' && !quote)
            *text-- = '\0';
}

static void refuse(const sbatch *self, refusals *all, const sbatch_option *option) {
    if (all->count++ == 0) {
        all->message = berth_format(self->arena, "%s:%u: Berth cannot honour #SBATCH --%s", self->script->path,
                                    self->line, option->name);
        all->advice = "";
    } else if (all->count <= MOST_NAMED) {
        all->message = berth_format(self->arena, "%s, --%s (line %u)", all->message, option->name, self->line);
    }
    if (option->instead && all->count <= MOST_NAMED && !strstr(all->advice, option->instead))
        all->advice = berth_format(self->arena, "%s; %s", all->advice, option->instead);
}

/* `value` gets what the word itself holds, as in --time=5 or -t5. */
static const sbatch_option *option_of(const sbatch *self, const char *word, const char **value) {
    const bool is_long = g_str_has_prefix(word, "--");
    const size_t length = is_long ? strcspn(word, "=") : MIN(strlen(word), 2);
    const char *name = berth_format(self->arena, "%.*s", (int)length, word);
    const sbatch_option *option = is_long       ? sbatch_option_named(name + 2)
                                  : length == 2 ? sbatch_option_lettered(word[1])
                                                : NULL;
    if (word[length]) *value = word + length + is_long;
    if (*word == '-' && option) return option;
    if (g_str_equal(word, "hetjob") || g_str_equal(word, "packjob"))
        berth_fail(self->err, "Berth cannot honour #SBATCH %s; give several pod sets in a manifest", word);
    else if (*word == '-')
        berth_fail(self->err, "#SBATCH %.64s is not an option of sbatch that Berth knows", name);
    else
        berth_fail(self->err, "#SBATCH has \"%.64s\" where an option should be; %s", word,
                   g_str_is_ascii(word) ? "quote a value that has spaces" : "type its dashes and spaces again");
    return NULL;
}

static int apply_option(sbatch *self, const sbatch_option *option, const char *value) {
    if (value ? !*value : option->form == SBATCH_NEEDS_VALUE)
        return berth_fail(self->err, "#SBATCH --%s needs a value", option->name);
    if (value && option->form == SBATCH_HAS_NO_VALUE)
        return berth_fail(self->err, "#SBATCH --%s takes no value, and has \"%.64s\"", option->name, value);
    if (option->read(self, value ? berth_format(self->arena, "%s", value) : NULL, (char *)self + option->offset))
        return berth_fail(self->err, "#SBATCH --%s: %s", option->name, self->err->message);
    return 0;
}

static int read_directive(sbatch *self, char *text, refusals *refused) {
    cut_comment(text);
    g_auto(GStrv) words = NULL;
    if (!*g_strchug(text)) return 0;
    if (!g_shell_parse_argv(text, NULL, &words, NULL)) return berth_fail(self->err, "a quote is not closed");
    for (char **word = words; *word; word++) {
        const char *value = NULL;
        const sbatch_option *option = option_of(self, *word, &value);
        if (!option) return -1;
        const bool goes_on = word[1] && (option->read ? option->form == SBATCH_NEEDS_VALUE : *word[1] != '-');
        if (!value && goes_on) value = *++word;
        if (!option->read)
            refuse(self, refused, option);
        else if (apply_option(self, option, value))
            return -1;
    }
    return 0;
}

/* Why a line that looks like a directive is none, or NULL. */
static const char *why_ignored(const char *line, bool in_header) {
    const char *start = line + strspn(line, " \t");
    if (in_header && (g_str_has_prefix(line, "#PBS ") || g_str_has_prefix(line, "#BSUB ")))
        return "only #SBATCH lines are read, so this one is ignored";
    if (g_ascii_strncasecmp(start, DIRECTIVE " -", strlen(DIRECTIVE " -")) != 0) return NULL;
    return in_header ? "this line is ignored, as by sbatch, since it does not start with exactly #SBATCH"
                     : "#SBATCH lines after the first command are ignored, as by sbatch";
}

static int read_lines(sbatch *self, refusals *refused) {
    g_auto(GStrv) lines = g_strsplit(self->script->text, "\n", 0);
    const char *warned = NULL;
    bool in_header = true;
    for (self->line = 1; lines[self->line - 1]; self->line++) {
        char *line = lines[self->line - 1];
        const char first = line[strspn(line, " \t")];
        in_header &= !first || first == '#';
        if (in_header && g_str_has_prefix(line, DIRECTIVE)) {
            if (read_directive(self, line + strlen(DIRECTIVE), refused))
                return berth_fail(self->err, "%s:%u: %s", self->script->path, self->line, self->err->message);
            continue;
        }
        const char *why = why_ignored(line, in_header);
        if (why && why != warned) sbatch_warn(self->script, self->arena, self->line, "%s", warned = why);
    }
    return 0;
}

int batch_read_script(batch_script *script, berth_submission *job, berth_arena *arena, berth_error *err) {
    sbatch self = {.script = script,
                   .job = job,
                   .command = job->commands.items[0],
                   .pods = job->spec->pod_sets.items[0],
                   .arena = arena,
                   .err = err};
    refusals refused = {0};
    script->keeps_environment = true;
    script->tasks = 1;
    if (read_lines(&self, &refused)) return -1;
    if (refused.count)
        return berth_fail(err, "%s%s; remove %s, or write ##SBATCH%s", refused.message,
                          refused.count > MOST_NAMED ? " and more" : "", refused.count > 1 ? "them" : "it",
                          refused.advice);
    if (!batch_has_directives(script->text)) return 0;
    sbatch_place_pods(&self);
    return sbatch_size_pods(&self);
}
