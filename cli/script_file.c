/* Decides whether a command names a script, and reads it.
 *
 * A kept script runs from a copy, where it cannot find the files beside it. So a program that could run as it is, and
 * has no #SBATCH lines, is kept only if it is a shell script that does not ask where it lies. */
#include "base/terminal.h"
#include "cli/script.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    const char *word, *path;
    bool follows_dashes; /* as in `berth submit -- ./train.sh` */
    bool runs;           /* as a command, without being kept */
    GString *bytes;      /* up to one more than the limit */
} candidate;

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_RAW, 0);
}

static bool is_named_as_script(const char *path) { return matches("\\.(sh|bash|sbatch|slurm)$", path); }

static bool is_file(const char *path) {
    struct stat found;
    return stat(path, &found) == 0 && (S_ISREG(found.st_mode) || S_ISFIFO(found.st_mode));
}

/* The executor would look for a command from the job's directory, and for a bare name in PATH. */
static void locate(cli *self, const berth_command *what, const char *directory, candidate *file) {
    const char *word = file->word;
    const char *there = directory && *word != '/' ? berth_format(self->arena, "%s/%s", directory, word) : word;
    file->path = is_file(there) && (file->follows_dashes || !is_file(word)) ? there : word;
    g_autofree char *in_path = strchr(word, '/') ? NULL : g_find_program_in_path(word);
    if (what->image)
        file->runs = file->follows_dashes || *word == '/' || !is_named_as_script(word);
    else if (strchr(word, '/'))
        file->runs = file->path == there && access(there, X_OK) == 0;
    else
        file->runs = in_path;
}

/* Returns 0 or an errno. */
static int read_bytes(candidate *file) {
    FILE *stream = g_str_equal(file->word, "-") ? stdin : fopen(file->path, "rbe");
    if (!stream) return errno;
    g_string_set_size(file->bytes, BATCH_MAX_SCRIPT + 1);
    g_string_truncate(file->bytes, fread(file->bytes->str, 1, file->bytes->len, stream));
    const int cause = ferror(stream) ? errno : 0;
    if (stream != stdin) (void)fclose(stream);
    return cause;
}

/* No shell takes a byte order mark or the line ends of Windows. All else stays, in whatever encoding. */
static const char *clean(berth_arena *arena, const char *bytes) {
    static const char MARK[] = "\xef\xbb\xbf";
    char *text = (char *)berth_format(arena, "%s", g_str_has_prefix(bytes, MARK) ? bytes + strlen(MARK) : bytes);
    if (!strchr(text, '\n')) g_strdelimit(text, "\r", '\n');
    char *out = text;
    for (const char *at = text; *at; at++)
        if (*at != '\r' || (at[1] && at[1] != '\n')) *out++ = *at;
    *out = '\0';
    return text;
}

static bool is_binary(const candidate *file) { return strlen(file->bytes->str) < file->bytes->len; }

static bool is_wanted(const candidate *file, const berth_command *what, const char *text) {
    if (batch_has_directives(text)) return true;
    if (!file->runs) return !file->follows_dashes || g_str_has_prefix(text, "#!") || is_named_as_script(file->word);
    if (what->image || !strchr(file->word, '/') || is_binary(file) || !*text) return false;
    if (file->follows_dashes && file->bytes->len > BATCH_MAX_SCRIPT) return false;
    if (matches("\\A(?!#!)|\\A#!.*[/ ](ba|da|k|z)?sh\\b", text) && !matches("\\$\\{?0|BASH_SOURCE", text)) return true;
    if (!file->follows_dashes)
        terminal_say("%s may need the files beside it, so it runs from its own file, as that is then", file->word);
    return false;
}

static int check(cli *self, const candidate *file, const char *name, const char *text) {
    if (g_str_has_prefix(text, "\xff\xfe") || g_str_has_prefix(text, "\xfe\xff"))
        return berth_fail(self->err, "%s: it is UTF-16, which no shell reads; save it as UTF-8", name);
    if (is_binary(file))
        return berth_fail(self->err,
                          "%s: it has binary data, so it is not a script; a program must be executable, "
                          "and be in PATH or named as in ./program",
                          name);
    if (file->bytes->len > BATCH_MAX_SCRIPT)
        return berth_fail(self->err, "%s: a script may have at most %d MiB; submit one that starts this file", name,
                          BATCH_MAX_SCRIPT >> 20);
    if (!text[strspn(text, " \t\n")]) return berth_fail(self->err, "%s: the script is empty", name);
    if (matches("\\A\\s+#!", text))
        return berth_fail(self->err, "%s: #! must be the file's first two bytes; remove what stands before it", name);
    if (g_str_has_prefix(text, "#!") || file->runs || g_str_equal(file->word, "-")) return 0;
    if (!batch_has_directives(text) && !is_named_as_script(name))
        return berth_fail(self->err, "%s: it has no #! line, so it is not a script; add one, or give a manifest to -f",
                          name);
    terminal_say("warning: %s has no #! line, so /bin/sh runs it", name);
    return 0;
}

int script_find(cli *self, const berth_command *what, const char *directory, batch_script *script) {
    if (!what->argv.count) return 0;
    g_autoptr(GString) bytes = g_string_new(NULL);
    const char *before = self->argv[g_strv_length(self->argv) - what->argv.count - 1];
    candidate file = {.word = what->argv.items[0], .follows_dashes = g_str_equal(before, "--"), .bytes = bytes};
    const bool is_input = g_str_equal(file.word, "-");
    locate(self, what, directory, &file);
    /* Another machine may have a program that this one lacks. */
    const bool must_be_here = !file.runs && !file.follows_dashes && !self->elsewhere && is_named_as_script(file.word);
    if (!is_input && !is_file(file.path) && !must_be_here) return 0;
    const int cause = read_bytes(&file);
    const char *name = is_input ? "<stdin>" : file.path;
    if (cause) return file.runs ? 0 : berth_fail(self->err, "%s: cannot read it: %s", name, g_strerror(cause));
    const char *text = clean(self->arena, bytes->str);
    if (!is_input && !is_wanted(&file, what, text)) return 0;
    if (check(self, &file, name, text)) return -1;
    script->path = name;
    script->text = text;
    return 0;
}
