/* Holds the current keys and decides when to look for new ones.
 * While `running`, the thread owns `search`, and the caller's thread owns everything else. */
#include "support/aws/credentials/credentials.h"

#include <curl/curl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "support/aws/credentials/lookup.h"

/* In milliseconds. */
enum {
    RENEW_AHEAD = 15 * 60 * 1000,
    RETRY_WITHIN = 60 * 1000,
    SHORTEST_PAUSE = 1000,
    TRANSIT = 10 * 1000, /* keys this close to expiry might not last until EC2 checks them */
};

struct ec2_credentials {
    char *region;
    int ended, cancel;
    bool running;
    pthread_t thread;
    lookup search;
    int outcome;
    ec2_keys keys;
    berth_time usable_until, renew_at;
};

static berth_time wall_clock(void) { return g_get_real_time() / 1000; }

static void clear_keys(ec2_keys *keys) {
    g_free(keys->key);
    g_free(keys->secret);
    g_free(keys->token);
}

static void *search(void *context) {
    ec2_credentials *self = context;
    self->outcome = lookup_run(&self->search);
    eventfd_write(self->ended, 1);
    return NULL;
}

static int start(ec2_credentials *self, berth_error *err) {
    self->search = (lookup){.arena = berth_arena_new(), .region = self->region, .cancel = self->cancel};
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int error = pthread_create(&self->thread, NULL, search, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    self->running = !error;
    if (!error) return 0;
    berth_arena_free(self->search.arena);
    return berth_fail(err, "cannot start looking for AWS credentials: %s", g_strerror(error));
}

static void adopt(ec2_credentials *self, const found_keys *found, berth_time now) {
    clear_keys(&self->keys);
    self->keys = (ec2_keys){g_strdup(found->key), g_strdup(found->secret), g_strdup(found->token)};
    berth_time life = found->expiry - now;
    self->usable_until = found->expiry - MIN(TRANSIT, life / 10);
    /* A source may give the same keys again, so each pause is at least half of what is left. */
    self->renew_at = now + MAX(SHORTEST_PAUSE, life - MIN(RENEW_AHEAD, life / 2));
}

/* Takes the result of a lookup that has ended. A failure matters only if there are no keys to go on with. */
static int collect(ec2_credentials *self, berth_time now, berth_error *err) {
    pthread_join(self->thread, NULL);
    self->running = false;
    int result = 0;
    if (self->outcome == 0)
        adopt(self, &self->search.found, now);
    else if (now < self->usable_until)
        self->renew_at = now + CLAMP((self->usable_until - now) / 4, SHORTEST_PAUSE, RETRY_WITHIN);
    else
        result = berth_fail(err, "%s", self->search.err.message);
    berth_arena_free(self->search.arena);
    return result;
}

ec2_credentials *ec2_credentials_new(const char *region) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    ec2_credentials *self = g_new0(ec2_credentials, 1);
    self->region = g_strdup(region);
    self->ended = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    self->cancel = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return self;
}

void ec2_credentials_free(ec2_credentials *self) {
    if (!self) return;
    if (self->running) {
        eventfd_write(self->cancel, 1);
        pthread_join(self->thread, NULL);
        berth_arena_free(self->search.arena);
    }
    close(self->ended);
    close(self->cancel);
    clear_keys(&self->keys);
    g_free(self->region);
    g_free(self);
    curl_global_cleanup();
}

int ec2_credentials_fd(const ec2_credentials *self) { return self->ended; }

int ec2_credentials_get(ec2_credentials *self, const ec2_keys **keys, berth_error *err) {
    if (self->ended < 0 || self->cancel < 0)
        return berth_fail(err, "cannot look for AWS credentials: out of file descriptors");
    berth_time now = wall_clock();
    eventfd_t count = 0;
    if (eventfd_read(self->ended, &count) == 0 && collect(self, now, err) < 0) return -1;
    bool usable = now < self->usable_until;
    if (!self->running && (!usable || now >= self->renew_at) && start(self, err) < 0 && !usable) return -1;
    if (!usable) return 1;
    *keys = &self->keys;
    return 0;
}

void ec2_credentials_reject(ec2_credentials *self) { self->usable_until = 0; }

char *ec2_default_region(void) {
    const char *region = aws_variable("AWS_REGION");
    if (!region) region = aws_variable("AWS_DEFAULT_REGION");
    if (region) return g_strdup(region);

    berth_arena *arena = berth_arena_new();
    aws_profiles profiles;
    berth_error ignored;
    if (aws_profiles_read(&profiles, arena, &ignored) == 0)
        region = aws_profile_get(&profiles, arena, IN_EITHER, aws_profile_name(), "region");
    char *copy = g_strdup(region);
    aws_profiles_clear(&profiles);
    berth_arena_free(arena);
    return copy;
}
