/* Has a shim run a command, and stands in for it: passes on input, signals and the window's size, and gives back its
 * output and exit status. */
#include "client.h"

#include "entry.h"
#include "relay.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <unistd.h>

enum { STREAMS = 3, RUNNING = -1 };

typedef struct {
    entry_request request;
    int socket, signals;
    relay relays[STREAMS];
    int status;
} client;

static int fail(const char *cause) {
    g_printerr("berth: cannot enter the job: %s\n", cause);
    return EXIT_FAILURE;
}

/* A raw terminal does not return the carriage by itself. */
static void say(const client *self, const char *text) {
    g_printerr(self->request.has_terminal ? "\r\nberth: %s\r\n" : "berth: %s\n", text);
}

static const char *send_request(client *self, char **command) {
    if (self->request.has_terminal && tcgetattr(STDIN_FILENO, &self->request.modes) < 0) return g_strerror(errno);
    ioctl(STDIN_FILENO, TIOCGWINSZ, &self->request.size);
    g_autoptr(GString) bytes = g_string_new_len((const char *)&self->request, sizeof self->request);
    g_string_append_c(g_string_append(bytes, g_getenv("TERM") ? g_getenv("TERM") : ""), '\0');
    for (; *command; command++) g_string_append_c(g_string_append(bytes, *command), '\0');
    if (bytes->len > ENTRY_MOST_BYTES) return "the command is longer than 128 KiB";
    return send(self->socket, bytes->str, bytes->len, MSG_NOSIGNAL) < 0 ? g_strerror(errno) : NULL;
}

/* One that is ignored, as under nohup, stays so. */
static int watch_signals(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH};
    sigset_t watched;
    sigemptyset(&watched);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&watched, numbers[i]);
    }
    (void)signal(SIGPIPE, SIG_IGN);
    sigprocmask(SIG_BLOCK, &watched, NULL);
    return signalfd(-1, &watched, SFD_CLOEXEC);
}

static void pass_on_size(const client *self) {
    struct winsize size;
    if (self->request.has_terminal && ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(self->relays[STDOUT_FILENO].own, TIOCSWINSZ, &size);
}

/* Returns false to hang up. A shell on a terminal ignores SIGTERM, so there that hangs up too. */
static bool take_signal(client *self) {
    struct signalfd_siginfo got;
    if (read(self->signals, &got, sizeof got) != sizeof got) return true;
    const int number = (int)got.ssi_signo;
    if (number == SIGWINCH) {
        pass_on_size(self);
    } else if (number == SIGHUP || self->status != RUNNING || (number == SIGTERM && self->request.has_terminal)) {
        self->status = 128 + number;
        return false;
    } else {
        packet_send(self->socket, &(packet){.kind = ENTRY_SIGNAL, .number = number}, NULL, 0);
    }
    return true;
}

/* A shim that ends kills what is left, and tells nobody. */
static void take_news(client *self) {
    packet news;
    /* A signal that the shim left unread is reported first, as a reset, and its last words only then. */
    errno = 0;
    if (!packet_receive(self->socket, &news, NULL)) {
        if (errno == ECONNRESET) return;
        say(self, "the job has ended, and the command with it");
        self->status = 128 + SIGKILL;
    } else if (news.kind == ENTRY_NOTE) {
        say(self, news.text);
    } else if (news.kind == ENTRY_EXITED) {
        self->status = news.number;
    }
}

static bool goes_on(client *self) {
    if (self->status == RUNNING) return true;
    relay_close(&self->relays[STDIN_FILENO]);
    relay_wind_up(&self->relays[STDOUT_FILENO]);
    relay_wind_up(&self->relays[STDERR_FILENO]);
    return self->relays[STDOUT_FILENO].own >= 0 || self->relays[STDERR_FILENO].own >= 0;
}

static void attend(client *self) {
    enum { SIGNALS = STREAMS, SOCKET, TERMINAL, WATCHED };
    while (goes_on(self)) {
        struct pollfd watched[WATCHED] = {[SIGNALS] = {self->signals, POLLIN, 0},
                                          [SOCKET] = {self->status == RUNNING ? self->socket : -1, POLLIN, 0},
                                          [TERMINAL] = {self->request.has_terminal ? STDIN_FILENO : -1, 0, 0}};
        for (int i = 0; i < STREAMS; i++) watched[i] = relay_interest(&self->relays[i]);
        if (poll(watched, WATCHED, -1) < 0) continue;
        if (watched[TERMINAL].revents) {
            self->status = 128 + SIGHUP;
            return;
        }
        if (watched[SIGNALS].revents && !take_signal(self)) return;
        if (watched[SOCKET].revents) take_news(self);
        for (int i = 0; i < STREAMS; i++)
            if (watched[i].revents) relay_step(&self->relays[i]);
    }
}

static void attend_terminal(client *self) {
    struct termios raw = self->request.modes;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    attend(self);
    tcsetattr(STDIN_FILENO, TCSANOW, &self->request.modes);
}

static int run(client *self, char **command) {
    packet answer;
    int fds[PACKET_FDS];
    const char *obstacle = send_request(self, command);
    if (obstacle) return fail(obstacle);
    if (!packet_receive(self->socket, &answer, fds)) return fail("it has ended, or has too many commands inside");
    if (answer.kind != ENTRY_OPENED) return fail(answer.text);
    if (self->request.has_terminal) fds[STDOUT_FILENO] = dup(fds[STDIN_FILENO]);
    self->signals = watch_signals();
    if (self->signals < 0 || fds[STDOUT_FILENO] < 0) return fail(g_strerror(EMFILE));
    relay_open(&self->relays[STDIN_FILENO], STDIN_FILENO, fds[STDIN_FILENO], fds[STDIN_FILENO]);
    for (int i = STDOUT_FILENO; i < STREAMS; i++) relay_open(&self->relays[i], fds[i], i, fds[i]);
    pass_on_size(self);
    (self->request.has_terminal ? attend_terminal : attend)(self);
    return self->status;
}

int client_enter(char **arguments) {
    client self = {.request = {.rank = (uint32_t)g_ascii_strtoull(arguments[1], NULL, 10),
                               .has_terminal = g_str_equal(arguments[2], "--terminal")},
                   .socket = entry_connect(arguments[0]),
                   .status = RUNNING};
    if (self.socket >= 0) return run(&self, arguments + 3);
    if (errno == ENOENT || errno == ECONNREFUSED) return fail("it has ended, or an older Berth started it");
    return fail(errno == EACCES ? "only its owner and the host's admins may" : g_strerror(errno));
}
