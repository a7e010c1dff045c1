/* The program shares the process group, so what the terminal sends reaches it without help. */
#include "cli/foreground.h"

#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

static void prepare_child(void *mask) {
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    sigprocmask(SIG_SETMASK, mask, NULL);
}

/* A terminal that hangs up tells only the leader of its session. */
static int await_exit(pid_t child, const sigset_t *watched) {
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t got;
        const int number = sigwaitinfo(watched, &got);
        if (number > 0 && number != SIGCHLD && (got.si_code != SI_KERNEL || number == SIGHUP)) kill(child, number);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int foreground_run(char **argv, int *status, berth_error *err) {
    static const int numbers[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t watched, before;
    sigemptyset(&watched);
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) sigaddset(&watched, numbers[i]);
    struct termios modes;
    const bool has_terminal = isatty(STDOUT_FILENO) && tcgetattr(STDIN_FILENO, &modes) == 0;
    pthread_sigmask(SIG_BLOCK, &watched, &before);
    GPid child = 0;
    g_autoptr(GError) failure = NULL;
    if (g_spawn_async(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_CHILD_INHERITS_STDIN,
                      prepare_child, &before, &child, &failure))
        *status = await_exit(child, &watched);
    if (has_terminal) tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    while (sigtimedwait(&watched, NULL, &(struct timespec){0}) > 0) continue;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return failure ? berth_fail(err, "cannot run %s: %s", argv[0], failure->message) : 0;
}
