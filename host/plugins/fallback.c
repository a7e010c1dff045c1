/* Lets the installed plugin of a stage stand in while the configured one is down or keeps failing. Rounds go on
 * without a placer, so that needs none. */
#include "host/plugins/hosted.h"

static const struct {
    uint32_t provides;
    berth_topic question;
} STAGES[] = {{BERTH_PROVIDES_ORDER, BERTH_ROUND_OPEN},
              {BERTH_PROVIDES_ASSIGNMENT, BERTH_ROUND_HEADS},
              {BERTH_PROVIDES_PREEMPTION, BERTH_ROUND_SEARCH}};

enum { STAGE_COUNT = G_N_ELEMENTS(STAGES) };

/* NULL if none is installed. */
static const char *installed_for(int stage) {
    g_autoptr(GArray) providers = selection_make(&(host_settings){0}, STAGES[stage].provides);
    return providers->len ? g_array_index(providers, plugin_setting, 0).name : NULL;
}

void fallback_open(plugins *self) {
    for (guint i = 0; i < self->expected->len; i++) {
        const uint32_t provides = selection_provides(&g_array_index(self->expected, plugin_setting, i));
        for (int stage = 0; stage < STAGE_COUNT; stage++)
            self->stages[stage].is_expected |= provides & STAGES[stage].provides;
    }
    for (guint i = 0; i < self->hosted->len; i++) {
        const hosted *each = self->hosted->pdata[i];
        const uint32_t provides = each->is_restored ? selection_provides(&each->setting) : 0;
        for (int stage = 0; stage < STAGE_COUNT; stage++)
            self->stages[stage].is_expected |= provides & STAGES[stage].provides;
    }
}

static bool is_served(const plugins *self, int stage) {
    for (guint i = 0; i < self->hub->peers->len; i++) {
        const peer *each = self->hub->peers->pdata[i];
        if (each->part == PEER_SERVES && peer_decides(each, STAGES[stage].question)) return true;
    }
    return false;
}

static hosted *stand_in_for(const plugins *self, int stage) {
    for (guint i = 0; i < self->hosted->len; i++) {
        hosted *each = self->hosted->pdata[i];
        if (each->part == PEER_STANDS_IN && each->descriptor && each->descriptor->provides & STAGES[stage].provides)
            return each;
    }
    return NULL;
}

static void announce(const plugins *self, const char *name, const char *verb) {
    const berth_event_plugin_changed event = {.plugin = name, .verb = verb, .wakes = true};
    self->setup.on_event(self->setup.context, BERTH_EVENT_PLUGIN_CHANGED, &event, true);
}

static void fall_back(plugins *self, int stage) {
    const char *installed = installed_for(stage);
    self->stages[stage].down_since = monotonic_now();
    if (!installed) return;
    g_autofree char *name = g_strconcat(installed, "-fallback", NULL), *path = loader_built_in(installed);
    const plugin_setting *entry = stored_configured(self, installed);
    hosted *fresh =
        hosted_new(self, &(plugin_setting){.name = g_intern_string(name),
                                           .path = path,
                                           .settings = entry && !entry->path ? entry->settings : (berth_labels){0}});
    fresh->part = PEER_STANDS_IN;
    berth_error err;
    if (hosted_launch(self, fresh, &err)) {
        log_at(BERTH_LOG_ERROR, "berth", "nothing can stand in for the stage that handles %s: %s",
               codec_topics[STAGES[stage].question].name, err.message);
        hosted_retire(self, fresh);
        return;
    }
    log_at(BERTH_LOG_ERROR, "berth",
           "the stage that handles %s is down, so the built-in %s stands in for it; its policy may differ",
           codec_topics[STAGES[stage].question].name, installed);
    announce(self, fresh->setting.name, "fell back");
}

static void recover(plugins *self, hosted *stand_in) {
    const char *name = stand_in->setting.name;
    log_at(BERTH_LOG_INFO, "berth", "plugin \"%s\" is no longer needed", name);
    hosted_retire(self, stand_in);
    announce(self, name, "recovered");
}

void fallback_tend(plugins *self) {
    if (self->setup.clock || !*self->setup.started) return;
    for (int stage = 0; stage < STAGE_COUNT; stage++) {
        hosted *stand_in = stand_in_for(self, stage);
        berth_time *since = &self->stages[stage].down_since;
        const bool is_up = is_served(self, stage);
        self->stages[stage].is_expected |= is_up;
        if (is_up || !self->stages[stage].is_expected) {
            *since = 0;
            if (stand_in) recover(self, stand_in);
        } else if (!*since) {
            *since = monotonic_now();
        } else if (!stand_in && monotonic_now() - *since >= self->settings->fallback_after) {
            fall_back(self, stage);
        }
    }
}

bool plugins_stage_is_down(const plugins *self) {
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if (self->stages[stage].is_expected && !is_served(self, stage)) return true;
    return false;
}

void fallback_forgive(plugins *self, const char *name) {
    g_hash_table_remove(self->benched, g_intern_string(name));
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if (!self->stages[stage].down_since) self->stages[stage].is_expected = false;
}

void plugins_give_up_on(plugins *self, const char *post) {
    const hosted *own = hosted_named(self, post);
    g_autofree char *built_in = loader_built_in(post);
    if (self->setup.clock || self->settings->fallback_after == BERTH_NEVER ||
        (own && (own->part != PEER_SERVES || g_str_equal(own->path, built_in))))
        return;
    log_at(BERTH_LOG_ERROR, "berth", "plugin \"%s\" keeps failing, and takes no part in rounds until it is %s", post,
           own ? "swapped" : "started again");
    if (own) g_hash_table_add(self->benched, (char *)post);
    for (guint i = 0; i < self->hub->peers->len; i++) {
        peer *each = self->hub->peers->pdata[i];
        each->standby |= each->post == post;
    }
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        if (!is_served(self, stage)) self->stages[stage].down_since = monotonic_now() - self->settings->fallback_after;
}
