/* The plugins of a host: which of them it runs and where, who may join the hub, and which of those that act is active.
 */
#pragma once

#include "formats/input/input.h"
#include "host/hub/hub.h"

/* loader.c */
/* Opens a plugin's file and checks its ABI. It stays loaded until the process ends. */
const berth_plugin_descriptor *loader_open(const char *path, berth_error *err);
/* Whether it is a plugin in Python. */
bool script_is(const char *path);
/* Turns this process into that plugin, which finds its host by the environment. Returns only if it fails. */
int script_become(const char *path, berth_error *err);
/* Where a plugin that comes with Berth is, for g_free. */
char *loader_built_in(const char *name);
bool loader_is_built_in(const char *name);
/* The absolute path of a plugin's file, or of the built-in plugin of that name if there is no such file. */
char *loader_find(const char *file);

/* selection.c */
/* Fills in what the settings say of executors, from the flavors, the stored jobs and the plugins' descriptors. */
void plugins_survey(input *in, const berth_state *stored, berth_arena *arena);
/* What plugins must provide, as BERTH_PROVIDES_ flags. */
uint32_t plugins_wanted(const input *in, const berth_state *stored, berth_arena *arena);
/* Opens the files of those that would be started here, and checks their settings. */
int plugins_check(const host_settings *settings, uint32_t wanted, berth_error *err);
/* Leaves in the settings only the plugins that cannot act on the real world. Warnings are added to the input's. */
void plugins_disarm(input *in);
/* The executor that provides a simulation, or NULL. */
const char *plugins_simulated_executor(void);
/* The executor that the plugin of this name is: NAME for exec-NAME, and otherwise the default. */
const char *executor_of_plugin(const host_settings *settings, const char *plugin);

/* hosted.c */
typedef struct plugins plugins;

typedef struct {
    hub *hub;
    const host_settings *settings;
    uint32_t wanted;
    bool isolate;                       /* each runs in a child process */
    berth_time trust;                   /* of the welcome; 0 unless another host may take over */
    bool is_rewound;                    /* the epoch that is about to begin will say so */
    const char *state_dir, *socket_dir; /* either may be NULL */
    const berth_time *clock;            /* if set, those of this process all run on the loop and read it */
    const berth_time *now;              /* the ledger's */
    berth_simulated_cloud *cloud;
    const bool *started;  /* until then, a plugin's failure is the host's */
    berth_error *failure; /* where that goes */
    /* Told of each plugin that takes an executor's post. */
    void (*on_executor)(void *context, const char *executor, const berth_request_plugin_join *plugin);
    /* Gets the events of plugins, to be recorded `at_once` or as soon as the state may change. */
    void (*on_event)(void *context, berth_topic topic, const void *event, bool at_once);
    /* Told of a plugin whose thread hangs. */
    void (*on_hang)(void *context, const char *name);
    const char *const *hung; /* those that did so before, and now get a process; may be NULL */
    void *context;
} plugins_setup;

plugins *plugins_start(const plugins_setup *setup, berth_error *err);
void plugins_stop(plugins *self);
/* The name of one that the host has started and that has not yet caught up, or NULL. */
const char *plugins_laggard(const plugins *self);
/* Whether a plugin of that name is meant to run, here or elsewhere. */
bool plugins_expects(const plugins *self, const char *name);
/* Starts those that provide what is now wanted, unless they run. */
int plugins_provide(plugins *self, uint32_t wanted, berth_error *err);

/* joining.c */
/* Lets a plugin in, and answers it. */
int plugins_join(plugins *self, channel *from, const berth_request_plugin_join *request, GBytes *tag,
                 berth_arena *arena, berth_error *err);
/* Takes a plugin's word that it has failed. True if that is a matter for the rounds. */
bool plugins_fault(plugins *self, const peer *from, const berth_request_plugin_fault *request);

/* health.c */
/* Only a restart ends a plugin that hangs inside the host, so it is given at least this long. */
enum { PLUGINS_LEAST_HANG_MS = 10000 };
void plugins_note_ready(plugins *self, peer *from);
void plugins_note_alive(plugins *self, peer *from, int64_t seq);
/* Called once for each heartbeat. Kills or drops those that have been silent for longer than plugin_timeout. */
void plugins_check_health(plugins *self);

/* posts.c: the plugins of one name that act share a post, as do those of one executor. One holds it, and the others
 * stand by. */
void posts_resign(plugins *self, int64_t term);
/* Fails if the sender acts but does not hold its post. One that was dropped for its silence may not even stand by. */
int posts_check(const plugins *self, const channel *from, bool may_stand_by, berth_error *err);

/* changeover.c */
typedef enum { CHANGE_LOAD, CHANGE_UNLOAD, CHANGE_SWAP, CHANGE_SCALE, CHANGE_SHADOW } change_verb;

typedef struct {
    change_verb verb;
    const char *name;
    const char
        *path; /* this and `settings` are for a load, a shadow or a swap, which without a path promotes the shadow */
    berth_labels settings; /* an empty value removes one */
    int64_t replicas;      /* for scaling */
} change_order;

/* Unless this fails, `asker` is answered later. */
int plugins_change(plugins *self, const change_order *order, channel *asker, GBytes *tag, berth_arena *arena,
                   berth_error *err);
/* Completes the change under way or gives it up, if the time has come, and fills vacant posts. */
void plugins_tend(plugins *self, bool between_rounds);

/* The name under which the shadow of a plugin runs, interned. */
const char *plugins_shadow_name(const char *name);
/* Its file, or NULL if there is none. */
const char *plugins_shadow_path(const plugins *self, const char *name);

/* fallback.c */
/* Whether a stage is missing that the operator has not left out. */
bool plugins_stage_is_down(const plugins *self);
/* Takes a stage's plugin out of the rounds until it is swapped, if a built-in one can stand in for it. */
void plugins_give_up_on(plugins *self, const char *post);

/* view.c */
/* Those on the hub come first, in its order. */
berth_plugin_view_list plugins_view(const plugins *self, berth_arena *arena);
