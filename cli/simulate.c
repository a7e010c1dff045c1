/* berth simulate: replays a trace under one configuration or two. Every file is read before anything runs. */
#include "base/terminal.h"
#include "cli/common/common.h"
#include "formats/tree/tree.h"
#include "simulator/replay/replay.h"
#include "simulator/report/report.h"

#include <math.h>
#include <sys/stat.h>

/* 2026-01-01T00:00:00Z. The present would make two runs differ. */
#define DEFAULT_START ((berth_time)1767225600000)

typedef struct {
    const char *compare, *path, *nodes, *html, *jobs;
    gboolean isolate;
    trace_format format;
    trace_fitting fitting;
    berth_time start, until;
} request;

/* One configuration's run. */
typedef struct {
    const char *label;
    input *input;
    trace load;
    tally *tally;
    json_t *plugins; /* as configured */
} trial;

static void trial_clear(trial *self) {
    input_free(self->input);
    json_decref(self->plugins);
    if (self->tally) tally_free(self->tally);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(trial, trial_clear)

static int parse_format(cli *self, const char *text, trace_format *format) {
    static const char *const NAMES[] = {"auto",  "csv",       "alibaba", "helios", "swf",
                                        "sacct", "generator", "journal", NULL};
    for (*format = TRACE_AUTO; NAMES[*format]; ++*format)
        if (!text || g_str_equal(text, NAMES[*format])) return 0;
    g_autofree char *all = g_strjoinv(", ", (char **)NAMES);
    return cli_usage(self, "--format must be one of %s, not \"%s\"", all, text);
}

static int parse_fitting(cli *self, char **maps, const char *factor, trace_fitting *how) {
    for (; maps && *maps; maps++) {
        char *equals = strrchr(*maps, '=');
        if (!equals) return cli_usage(self, "--map must be TENANT=QUEUE, not \"%s\"", *maps);
        *equals = '\0';
        if (berth_label_of(&how->queues, *maps)) return cli_usage(self, "--map names \"%s\" twice", *maps);
        BERTH_PUSH(self->arena, how->queues, (berth_label){*maps, equals + 1});
    }
    char *end = NULL;
    how->time_limits = factor ? g_ascii_strtod(factor, &end) : -1;
    if (!factor || (end != factor && !*end && isfinite(how->time_limits) && how->time_limits >= 0)) return 0;
    return cli_usage(self, "--time-limit-factor must be a factor such as 2, or 0 for none, not \"%s\"", factor);
}

static bool is_same_file(const char *one, const char *other) {
    struct stat left, right;
    return one && other && stat(one, &left) == 0 && stat(other, &right) == 0 && S_ISREG(left.st_mode) &&
           left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

static int check_outputs(cli *self, const request *given) {
    if (!g_strcmp0(given->html, "-") || !g_strcmp0(given->jobs, "-"))
        return cli_usage(self, "--html and --jobs need a file's name, not \"-\": standard output has the figures");
    if (!given->html || !given->jobs) return 0;
    g_autofree char *page = g_canonicalize_filename(given->html, NULL);
    g_autofree char *rows = g_canonicalize_filename(given->jobs, NULL);
    return g_str_equal(page, rows) ? cli_usage(self, "--html and --jobs would both write %s", given->jobs) : 0;
}

static int check_inputs(cli *self, const request *given) {
    berth_strings reads = {0};
    BERTH_PUSH(self->arena, reads, given->path);
    const char *const configs[] = {self->config, given->compare};
    for (size_t run = 0; run < (given->compare ? 2 : 1); run++) {
        BERTH_PUSH(self->arena, reads, configs[run]);
        BERTH_PUSH(self->arena, reads, given->nodes);
        for (char **file = self->files; file && *file; file++) BERTH_PUSH(self->arena, reads, *file);
    }
    int from_stdin = 0;
    for (uint32_t i = 0; i < reads.count; i++) {
        from_stdin += !g_strcmp0(reads.items[i], "-");
        if (is_same_file(reads.items[i], given->html) || is_same_file(reads.items[i], given->jobs))
            return cli_usage(self, "%s is an input, and --html or --jobs would write over it", reads.items[i]);
    }
    return from_stdin > 1 ? cli_usage(self, "standard input would be read twice; save it to a file") : 0;
}

static int parse(cli *self, request *given) {
    const char *format = NULL, *factor = NULL, *start = NULL, *until = NULL;
    char **maps = NULL;
    const GOptionEntry options[] = {
        OPTION_TEXT("nodes", 0, &given->nodes, "FILE", "Add the nodes of an Alibaba node list"),
        OPTION_TEXT("trace", 0, &given->path, "FILE", "The jobs (it may be gzipped), or a state directory"),
        OPTION_TEXT("format", 0, &format, "NAME",
                    "csv, alibaba, helios, swf, sacct, generator or journal (default: auto)"),
        OPTION_LIST("map", 0, &maps, "TENANT=QUEUE", "Send a tenant's jobs to this queue; may be repeated"),
        OPTION_TEXT("queue", 'q', &given->fitting.queue, "QUEUE", "Send all other jobs to this queue"),
        OPTION_TEXT("time-limit-factor", 0, &factor, "FACTOR",
                    "Limit each job to FACTOR times its duration; 0 for no limits"),
        OPTION_TEXT("start", 0, &start, "TIME", "When the trace starts (default: its own, or 2026-01-01T00:00:00Z)"),
        OPTION_TEXT("until", 0, &until, "SPAN", "Stop this long after the start, such as 30d"),
        OPTION_TEXT("compare", 0, &given->compare, "FILE",
                    "Run again with this berth.cfg in place of -c, and show both"),
        OPTION_TEXT("html", 0, &given->html, "FILE", "Write a report with charts"),
        OPTION_TEXT("jobs", 0, &given->jobs, "FILE", "Write a CSV row for each job"),
        OPTION_FLAG("isolate", 0, &given->isolate, "Run each plugin that decides in a child process"),
        {0}};
    if (cli_parse(self, options) || parse_format(self, format, &given->format) ||
        parse_fitting(self, maps, factor, &given->fitting) || cli_duration(self, "--until", until, &given->until))
        return -1;
    if (start && berth_time_parse(start, &given->start, self->err))
        return cli_usage(self, "--start: %s", self->err->message);
    if (start && given->start <= 0) return cli_usage(self, "--start must be after 1970-01-01T00:00:00Z");
    if (!given->path) return cli_usage(self, "--trace FILE is needed");
    return check_outputs(self, given) ? -1 : check_inputs(self, given);
}

static int flush_warnings(input *in, int status) {
    terminal_warn(&in->warnings);
    in->warnings.count = 0;
    return status;
}

static int read_trace(cli *self, const request *given, recording *result) {
    if (given->format == TRACE_JOURNAL || (given->format == TRACE_AUTO && journal_trace_fits(given->path)))
        return journal_trace_read(self->input, given->path, result, self->err);
    return trace_read(self->input, given->path, given->format, result, self->err);
}

/* Files without queues may still change the policy and the plugins. */
static int adopt(cli *self, const berth_config *stored) {
    input *in = self->input;
    berth_policy *policy = in->config.policy;
    if (cli_objects(self).count || in->config.pools.count)
        return berth_fail(self->err, "the files define no queue; define them too, or leave all objects to the journal");
    in->config = *(berth_config *)codec_copy(in->arena, &codec_config, stored);
    if (policy) in->config.policy = policy;
    return 0;
}

static int prepare(const cli *self, const request *given, const recording *recorded, const char *config,
                   trial *result) {
    cli own = *self;
    input *in = own.input = result->input = input_new();
    result->label = config ? config : self->files ? self->files[0] : given->nodes ? given->nodes : given->path;
    if (cli_read_files(&own, config, self->files)) return -1;
    if (recorded->config && !in->config.queues.count && adopt(&own, recorded->config)) return -1;
    if (given->nodes && trace_read_nodes(in, given->nodes, self->err)) return -1;
    if (flush_warnings(in, trace_fit(in, recorded, &given->fitting, &result->load, self->err)) == 0) return 0;
    return given->compare ? berth_fail(self->err, "with %s: %s", result->label, self->err->message) : -1;
}

static int64_t jobs_in(const berth_submission *job) { return job->array ? job->array->indices.count : 1; }

static int64_t count_jobs(const trial *each) {
    int64_t jobs = 0;
    for (uint32_t i = 0; i < each->load.arrivals.count; i++) jobs += jobs_in(each->load.arrivals.items[i].job);
    for (uint32_t i = 0; i < each->input->jobs.count; i++) jobs += jobs_in(each->input->jobs.items[i]);
    return jobs;
}

static int replay(const request *given, trial *each, berth_error *err) {
    const berth_time start = given->start ? given->start : each->load.start > 0 ? each->load.start : DEFAULT_START;
    const host_options options = {.input = each->input, .isolate = given->isolate, .ignore_image = true};
    each->tally = tally_new(each->label);
    progress shown = {
        .next = tally_spectator(each->tally), .label = each->label, .start = start, .jobs = count_jobs(each)};
    const spectator viewer = progress_spectator(&shown);
    each->plugins = report_plugins(&each->input->settings);
    const int status = replay_trace(&options, &each->load, start, berth_add(start, given->until), &viewer, err);
    tally_note_plugins(each->tally, &each->input->settings);
    return flush_warnings(each->input, status);
}

static bool differ(const json_t *one, const json_t *other, const char *plugin) {
    const json_t *left = json_object_get(one, plugin), *right = json_object_get(other, plugin);
    return left != right && !json_equal(left, right);
}

/* Two equal columns would seem to say that the change makes no difference. */
static void warn_of_untried_plugins(const trial *first, const trial *other) {
    json_auto_t *ran_first = report_plugins(&first->input->settings);
    json_auto_t *ran_other = report_plugins(&other->input->settings);
    json_auto_t *named = json_copy(first->plugins);
    json_object_update(named, other->plugins);
    input *in = first->input;
    for (void *at = json_object_iter(named); at; at = json_object_iter_next(named, at)) {
        const char *name = json_object_iter_key(at);
        if (differ(first->plugins, other->plugins, name) && !differ(ran_first, ran_other, name))
            BERTH_PUSH(in->arena, in->warnings,
                       berth_format(in->arena,
                                    "the configurations differ in plugin \"%s\", which the figures do not show: "
                                    "a simulation leaves out a plugin that acts, or runs the built-in one in its place",
                                    name));
    }
    flush_warnings(in, 0);
}

/* The figures come first, so that a file which cannot be written does not lose a long run. */
static int publish(cli *self, const request *given, const tally *first, const tally *other) {
    if (self->json)
        output_line(report_json(first, other));
    else
        report_print_table(first, other);
    if (given->html && report_write_html(first, other, given->html, self->err)) return -1;
    return given->jobs ? report_write_jobs(first, other, given->jobs, self->err) : 0;
}

static int run(cli *self) {
    request given = {.until = BERTH_NEVER};
    recording recorded = {0};
    g_auto(trial) first = {0};
    g_auto(trial) other = {0};
    if (parse(self, &given) || flush_warnings(self->input, read_trace(self, &given, &recorded)) ||
        prepare(self, &given, &recorded, self->config, &first) ||
        (given.compare && prepare(self, &given, &recorded, given.compare, &other)))
        return -1;
    if (replay(&given, &first, self->err) || (given.compare && replay(&given, &other, self->err))) return -1;
    if (given.compare) warn_of_untried_plugins(&first, &other);
    return publish(self, &given, first.tally, other.tally);
}

const command command_simulate = {
    .name = "simulate",
    .summary = "Replay a trace of jobs, and report waits, use and cost",
    .details = "Runs the real scheduler on a virtual clock. Nothing is started, bought or stored, and the same\n"
               "files give the same result.",
    .examples = "berth simulate -c berth.cfg --trace month.yaml --html report.html\n"
                "berth simulate -c berth.cfg --trace sacct.txt.gz --compare more-gpus.cfg\n"
                "berth simulate --trace ~/.local/state/berth -o json",
    .has_json = true,
    .offline = true,
    .configured = true,
    .run = run,
};
