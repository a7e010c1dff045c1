/* What a command is, and what it is given. To add one, define `command_NAME` in cli/NAME.c and list it in COMMANDS. */
#pragma once

#include "base/table.h"
#include "bus/client/client.h"
#include "cli/common/log_reader.h"
#include "cli/common/output.h"
#include "cli/common/phrases.h"
#include "cli/common/progress.h"
#include "formats/input/input.h"

/* In the order of `berth help`. */
/* clang-format off */
#define COMMANDS(X) \
    X(serve) X(plan) X(simulate) X(submit) X(run) X(exec) \
    X(explain) X(trace) X(wait) X(logs) X(cancel) X(hold) X(release) X(requeue) \
    X(priority) X(jobs) X(show) X(queues) X(nodes) X(reserve) X(fleet) X(blocks) X(usage) X(budgets) X(plugins) \
    X(dashboard) X(apply) X(delete) X(events) X(plugin) \
    X(keygen) X(key) X(check) X(backup) X(migrate) X(hosts) X(failover)
/* clang-format on */

typedef struct command command;

/* As the options give it; a variable stands in for any that is NULL. */
typedef struct {
    const char *address; /* several are joined by commas */
    const char *key, *host_key;
} cli_connection;

/* One run of a command. All of it is freed afterwards. */
typedef struct {
    const command *command;
    char **argv; /* from the command's name on */
    berth_arena *arena;
    client *host;
    input *input;              /* empty until cli_read_files */
    berth_strings operands;    /* set by cli_parse */
    bool elsewhere;            /* the host was named by its address; set by cli_parse */
    cli_connection connection; /* how, with the environment filled in; set by cli_parse */
    bool json;                 /* set by cli_parse */
    const char *config; /* this and `files` are set by cli_parse if the command is `configured`; either may be NULL */
    char **files;
    berth_error *err;
    int status; /* the exit status of a failure, if not 1; an empty message is not printed */
} cli;

struct command {
    const char *name;     /* with its verb, as in "fleet status" */
    const char *operands; /* as in the usage line; NULL if it takes none */
    const char *summary, *details, *examples;
    bool has_json;               /* takes -o */
    bool offline;                /* talks to no host, so it takes no --connect */
    bool options_first;          /* the first operand ends the options */
    bool configured;             /* takes -c FILE and -f FILE... */
    const command *const *verbs; /* ending in NULL, if it is a family of commands; it then has no `run` */
    /* Returns 0, or -1 having filled `err`. */
    int (*run)(cli *self);
};

#define DECLARE_COMMAND(name) extern const command command_##name;
COMMANDS(DECLARE_COMMAND)

/* Error codes that choose the exit status: 2, and 0 without a message. Any other gives 1. */
#define CLI_USAGE "usage"
#define CLI_HELPED "helped"

#define cli_usage(self, ...) berth_fail_as((self)->err, CLI_USAGE, __VA_ARGS__)

/* options.c */

/* Entries for cli_parse. Values are the user's bytes in any locale, and live in the arena: a `const char *` for
 * OPTION_TEXT, a `char **` ending in NULL for OPTION_LIST, and a gboolean for OPTION_FLAG. */
#define OPTION_FLAG(name, letter, place, help)                                                                         \
    { name, letter, 0, G_OPTION_ARG_NONE, place, help, NULL }
#define OPTION_TEXT(name, letter, place, value, help)                                                                  \
    { name, letter, 0, G_OPTION_ARG_FILENAME, (void *)(place), help, value }
#define OPTION_LIST(name, letter, place, value, help)                                                                  \
    { name, letter, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)(place), help, value }

#define OPTION_MANIFESTS(place)                                                                                        \
    OPTION_LIST("file", 'f', place, "FILE", "Read manifests (YAML or JSON; - is standard input); may be repeated")

/* Reads the command line by `options`, which may be NULL. Given --help, prints it and fails with CLI_HELPED. */
int cli_parse(cli *self, const GOptionEntry *options);
/* Both lists as one, in the arena. Either may be NULL. */
const GOptionEntry *cli_join_options(cli *self, const GOptionEntry *first, const GOptionEntry *second);
/* Fails unless there are exactly this many operands. */
int cli_expect_operands(cli *self, uint32_t count);
/* These two leave the result alone if `text` is NULL. `what` names the argument in an error. */
int cli_integer(cli *self, const char *what, const char *text, int64_t least, int64_t *value);
int cli_duration(cli *self, const char *what, const char *text, berth_time *span);
berth_strings cli_strings(char **list);
/* Splits KEY=VALUE. The value is NULL if the text has no `=`. */
berth_label cli_label(const cli *self, const char *text);

/* job_ids.c */

/* An id, or ID_INDEX for a task of an array, which the host is asked for. `what` names the argument in an error. */
int cli_job_id(cli *self, const char *what, const char *text, berth_job_id *id);
/* The operands as such ids, of which there must be one at least. */
int cli_job_ids(cli *self, berth_integers *ids);

/* help.c */

/* `options` is the command's whole list. */
void cli_print_help(const command *about, const GOptionEntry *options);
/* "status" of "fleet status". */
static inline const char *cli_verb(const command *member) { return strchr(member->name, ' ') + 1; }

/* connection.c */

/* Points `host` at others than the state directory's, if any are named. */
int cli_aim(cli *self, cli_connection given);

/* listing.c */

typedef void cli_row_writer(table *rows, const void *view, berth_arena *arena);
/* Prints a list of structs of that type as JSON, or as a table with a row for each. */
void cli_print_list(const cli *self, const codec_type *type, const void *list, const char *headings,
                    cli_row_writer *add_row);

/* files.c */

/* Reads a berth.cfg and manifests, either of which may be NULL, into `input`, and prints the readers' warnings. */
int cli_read_files(cli *self, const char *config, char **manifests);
/* The list followed by the operands: `-f *.yaml` leaves all but the first file among those. */
char **cli_with_operands(cli *self, char **files);
/* The objects of `input` that are not jobs. */
berth_object_list cli_objects(cli *self);

/* explain.c */

/* Asks for an explanation and prints it. */
int cli_explain(cli *self, const berth_request_job_explain *request);

/* wait.c */

/* Waits for jobs and arrays to end, and fails unless all succeed. `status` gets the highest exit status of the rest. */
int cli_wait(cli *self, berth_integers ids, int *status);

/* requests.c */

/* How long a request that is safe to repeat waits for a host that died under it. */
enum { CLI_PATIENCE_MS = 5000 };

/* Returns the reply, in the arena. */
void *cli_ask(cli *self, berth_topic topic, const void *request);
/* Sends a request that is answered by reply.done, and prints its warnings. */
int cli_tell(cli *self, berth_topic topic, const void *request);

typedef void cli_job_visitor(const berth_job_view *job, void *context);

/* Visits the jobs that `query` selects, a page at a time; a view lasts only for its visit. If `seq` is not NULL, it
 * gets an event that every view reflects. */
int cli_each_job(cli *self, berth_request_job_list query, cli_job_visitor *visit, void *context, int64_t *seq);

static inline bool cli_has_ended(berth_job_state state) {
    return state == BERTH_JOB_STATE_SUCCEEDED || state == BERTH_JOB_STATE_FAILED || state == BERTH_JOB_STATE_CANCELLED;
}
