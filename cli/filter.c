/* Reads the options that select jobs. The host does the selecting. */
#include "cli/filter.h"

#include "base/clock.h"
#include "base/terminal.h"
#include "formats/batch/batch.h"

#include <inttypes.h>
#include <stdio.h>

static int add_label_test(cli *self, const char *text, berth_job_filter *filter) {
    const berth_label wanted = cli_label(self, text);
    if (!*wanted.name) return cli_usage(self, "--label must be KEY or KEY=VALUE, not \"%s\"", text);
    if (!filter->labels) filter->labels = berth_alloc(self->arena, sizeof *filter->labels);
    berth_requirement *test = BERTH_ADD(self->arena, filter->labels->requirements);
    test->key = wanted.name;
    test->operator_ = wanted.value ? BERTH_LABEL_OPERATOR_IN : BERTH_LABEL_OPERATOR_EXISTS;
    if (wanted.value) BERTH_PUSH(self->arena, test->values, wanted.value);
    return 0;
}

static int add_states(cli *self, const char *text, berth_job_filter *filter) {
    g_auto(GStrv) words = g_strsplit(text, ",", 0);
    for (char **word = words; *word; word++) {
        const char *const *state = codec_words_job_state;
        while (*state && g_ascii_strcasecmp(*state, *word) != 0) state++;
        if (!*state) {
            g_autofree char *all = g_strjoinv(", ", (char **)codec_words_job_state);
            return cli_usage(self, "--state must be one of %s, not \"%s\"", all, *word);
        }
        BERTH_PUSH(self->arena, filter->states, *state);
    }
    return 0;
}

static int read_time(cli *self, const char *option, const char *text, berth_time *time) {
    if (!text || batch_parse_time(text, clock_wall(), BATCH_BACK, time, self->err) == 0) return 0;
    return cli_usage(self, "%s: %s", option, self->err->message);
}

int filter_parse(cli *self, const GOptionEntry *own, berth_job_filter **filter) {
    berth_job_filter *made = berth_alloc(self->arena, sizeof *made);
    char **states = NULL, **labels = NULL;
    const char *since = NULL, *until = NULL;
    const GOptionEntry shared[] = {
        OPTION_TEXT("user", 'u', &made->user, "NAME", "Only the jobs of this user"),
        OPTION_LIST("state", 0, &states, "LIST", "Only the jobs in these states, such as pending,failed"),
        OPTION_TEXT("name", 0, &made->name, "PATTERN", "Only the jobs with this name, which may have * and ?"),
        OPTION_LIST("label", 'l', &labels, "KEY[=VALUE]", "Only the jobs with this label; may be repeated"),
        OPTION_TEXT("since", 0, &since, "TIME", "Only those submitted since, such as 2h (ago), today or 2030-01-31"),
        OPTION_TEXT("until", 0, &until, "TIME", "Only those submitted before then"),
        {0}};
    if (cli_parse(self, cli_join_options(self, own, shared)) || read_time(self, "--since", since, &made->since) ||
        read_time(self, "--until", until, &made->until))
        return -1;
    if (until && made->until <= made->since) return cli_usage(self, "--until must be later than --since");
    for (char **text = states; text && *text; text++)
        if (add_states(self, *text, made)) return -1;
    for (char **text = labels; text && *text; text++)
        if (add_label_test(self, *text, made)) return -1;
    *filter = made->user || made->name || states || labels || since || until ? made : NULL;
    return 0;
}

int filter_choose(cli *self, char **queues, berth_job_filter **filter, berth_integers *ids) {
    if (!*filter && !queues) return cli_job_ids(self, ids);
    if (self->operands.count) return cli_usage(self, "give job ids or %s, not both", *filter ? "filters" : "-q");
    if (queues && queues[1]) return cli_usage(self, "only one -q can select jobs");
    if (!*filter) *filter = berth_alloc(self->arena, sizeof **filter);
    if (queues) (*filter)->queue = queues[0];
    return 0;
}

int filter_tell(cli *self, berth_topic topic, const void *request, const berth_job_filter *filter) {
    const berth_reply_done *reply = cli_ask(self, topic, request);
    if (!reply) return -1;
    terminal_warn(&reply->warnings);
    if (filter) printf("matched %" PRId64 " %s\n", reply->matched, reply->matched == 1 ? "job" : "jobs");
    return 0;
}
