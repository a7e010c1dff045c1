/* The guardian does the submitting, so there is no moment at which a job exists and nobody knows its id. It has a
 * session of its own, which no signal of the terminal reaches, and learns of its parent's end from a socket. */
#include "cli/guardian.h"

#include "cli/entry.h"
#include "cli/submission.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define ANNOTATION "berth/run"

enum { RETRY_US = G_USEC_PER_SEC / 2, MOST_TRIES = 2 * 24 * 3600 };

typedef struct {
    berth_job_id job;
    berth_error failure;
} receipt;

/* A host that has come back with another history may have given the id to another job. */
static int cancel(cli *self, const guardian *it) {
    berth_job_id id = it->job;
    const berth_job_view *job = entry_look_up(self, id, self->arena);
    if (!job) return g_str_equal(self->err->code, "not-found") ? 0 : -1;
    if (cli_has_ended(job->state) || g_strcmp0(berth_label_of(&job->annotations, ANNOTATION), it->key) != 0) return 0;
    const berth_request_job_cancel request = {.jobs = {.items = &id, .count = 1}, .exit_code = it->exit_code};
    return cli_ask(self, BERTH_REQUEST_JOB_CANCEL, &request) ? 0 : -1;
}

static bool may_pass(const cli *self) {
    if (!self->elsewhere && !g_file_test(client_state_dir(self->host), G_FILE_TEST_IS_DIR)) return false;
    return client_host_is_away(self->err) || g_str_equal(self->err->code, "unavailable") ||
           g_str_equal(self->err->code, CLIENT_NOT_LEADER);
}

/* Whoever reads the command's output must not wait for the guardian. */
static void let_go_of_streams(void) {
    const int nothing = open("/dev/null", O_RDWR);
    for (int stream = STDIN_FILENO; nothing >= 0 && stream <= STDERR_FILENO; stream++) dup2(nothing, stream);
    if (nothing > STDERR_FILENO) close(nothing);
}

/* Whoever kills `berth run` by its name or its command line must miss this one. */
static void change_name(const cli *self) {
    prctl(PR_SET_NAME, "berth-guardian");
    for (char **word = self->argv; *word; word++) memset(*word, ' ', strlen(*word));
}

static _Noreturn void guard(cli *self, const berth_request_job_submit *request, guardian *it) {
    static const int ignored[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE};
    setsid();
    change_name(self);
    for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++) (void)signal(ignored[i], SIG_IGN);
    const berth_reply_submitted *reply = submission_send(self, request);
    it->job = reply ? reply->jobs.items[0] : 0;
    let_go_of_streams();
    send(it->link, &(receipt){it->job, *self->err}, sizeof(receipt), MSG_NOSIGNAL);
    if (!reply) _exit(0);
    TEMP_FAILURE_RETRY(read(it->link, &it->exit_code, sizeof it->exit_code));
    for (int tries = 1; cancel(self, it) && may_pass(self) && tries < MOST_TRIES; tries++) g_usleep(RETRY_US);
    _exit(0);
}

static void send_away(const guardian *it) {
    if (it->pid > 0 && kill(it->pid, SIGKILL) == 0) waitpid(it->pid, NULL, 0);
    close(it->link);
}

int guardian_start(cli *self, berth_request_job_submit *request, guardian *started) {
    int ends[2];
    BERTH_PUSH(self->arena, request->submissions.items[0]->annotations, (berth_label){ANNOTATION, request->key});
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return berth_fail(self->err, "cannot open a socket: %s", g_strerror(errno));
    client_hang_up(self->host);
    const pid_t child = fork();
    receipt got = {0};
    berth_fail(&got.failure, "cannot keep a process to watch the job: %s", child < 0 ? g_strerror(errno) : "it died");
    *started = (guardian){.pid = child, .link = ends[child == 0], .key = request->key};
    close(ends[child != 0]);
    if (child == 0) guard(self, request, started);
    TEMP_FAILURE_RETRY(read(started->link, &got, sizeof got));
    started->job = got.job;
    if (got.job) return 0;
    send_away(started);
    *self->err = got.failure;
    return -1;
}

int guardian_finish(cli *self, const guardian *it) {
    if (cancel(self, it)) {
        send(it->link, &it->exit_code, sizeof it->exit_code, MSG_NOSIGNAL);
        return -1;
    }
    send_away(it);
    return 0;
}
