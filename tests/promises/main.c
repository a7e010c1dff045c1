/* promises FOLDER FIRST COUNT [SABOTAGE]: runs each seed twice, once with plugins replaced all the time, and stops at
 * the first broken promise. Prints a digest of each seed's events, and how many of each kind there were in all. */
#include "tests/promises/world.h"

#include <inttypes.h>
#include <stdio.h>

enum { STEPS = 60, FIRST_SEED_WITH_PEOPLE = 1000000 };
static const berth_time start = INT64_C(1767225600000);

/* Returns the digest of the events, for g_free. */
static char *run(world self) {
    self.has_executor = self.seed % 3 == 0;
    self.has_hostile_rounds = self.seed % 2 == 1;
    self.has_journal = self.seed % 25 == 0;
    /* The simulated EC2 lives in its plugins, and would not outlast a restart. */
    self.has_cloud = self.has_executor && !self.has_journal && self.seed % 4 > 0;
    self.now = start;
    self.has_people = self.seed >= FIRST_SEED_WITH_PEOPLE;
    self.dice = g_rand_new_with_seed(self.seed);
    self.arena = berth_arena_new();
    self.fold = state_new();
    self.history = g_checksum_new(G_CHECKSUM_MD5);
    if (self.has_journal && !g_mkdtemp(self.state_dir = g_build_filename(self.folder, "state-XXXXXX", NULL)))
        broken(&self, 0, "cannot make %s", self.state_dir);
    cluster_invent(&self);
    drive_open(&self);
    drive_settle(&self);
    if (self.sabotage) sabotage(&self);
    for (self.step = 1; self.step <= STEPS; self.step++) {
        if (self.replaces_plugins) drive_replace_plugin(&self, self.step + self.seed);
        steps_take_one(&self);
    }
    steps_drain(&self);
    char *digest = g_strdup(g_checksum_get_string(self.history));
    drive_close(&self);
    g_free(self.state_dir);
    g_checksum_free(self.history);
    state_free(self.fold);
    berth_arena_free(self.arena);
    g_rand_free(self.dice);
    return digest;
}

int main(int argc, char **argv) {
    guint64 first = 0, count = 0;
    if (argc < 4 || argc > 5 || !g_ascii_string_to_unsigned(argv[2], 10, 0, G_MAXINT32, &first, NULL) ||
        !g_ascii_string_to_unsigned(argv[3], 10, 1, G_MAXINT32, &count, NULL)) {
        (void)fputs("usage: promises FOLDER FIRST COUNT [SABOTAGE]\n", stderr);
        return 2;
    }
    int64_t tally[CODEC_TOPICS] = {0};
    for (guint64 seed = first; seed < first + count; seed++) {
        world setup = {.seed = (uint32_t)seed, .folder = argv[1], .sabotage = argv[4], .tally = tally};
        g_autofree char *steady = run(setup);
        setup.replaces_plugins = true;
        g_autofree char *replaced = run(setup);
        if (!g_str_equal(steady, replaced)) broken(&setup, 5, "replacing plugins changed the events");
        printf("seed-%u %s\n", setup.seed, steady);
    }
    for (int topic = 0; topic < CODEC_TOPICS; topic++)
        if (tally[topic]) printf("%s %" PRId64 "\n", codec_topics[topic].name, tally[topic]);
    return 0;
}
