/* What the files of this module share. */
#pragma once

#include "base/log.h"
#include "base/source.h"
#include "host/plugins/plugins.h"

/* A plugin that the host itself runs, or one replica of it. Once it has joined the hub it is a peer too. */
typedef struct {
    plugins *owner;
    plugin_setting setting;
    berth_arena *arena; /* of its settings */
    char *path;
    const berth_plugin_descriptor *descriptor; /* NULL if it runs in a process */
    GThread *thread;
    berth_plugin *runtime; /* of the thread */
    int stop_fd;
    gint thread_ended; /* atomic */
    GPid pid;
    int pidfd;       /* readable once the process has ended, or -1 */
    GSource *source; /* waits for that, and for `restart_at` */
    berth_time restart_at, started, backoff;
    berth_time absence;     /* for how long its process has run without being on the bus */
    channel *local;         /* if it runs on the loop */
    berth_plugin_kind kind; /* this and `handles` are from when it last joined */
    bool handles[CODEC_TOPICS];
    peer_part part;
    bool is_restored; /* it runs by a change from before the start, which the start does not depend on */
    bool arriving;    /* it has yet to take over, and is not started again if it ends */
    bool leaving;     /* it is retired if the change under way succeeds */
    bool retired;     /* it is off the bus for good, and is forgotten once its process or thread has ended */
} hosted;

/* How long a process that has been asked to end is given. */
enum { SUPERVISOR_PATIENCE_MS = 5000 };

/* A change of the plugins that are `arriving` or `leaving`, under way if it has an `asker`. */
typedef struct {
    const char *name;
    change_verb verb;
    bool replaces;       /* a newcomer that acts must take the post, and not merely stand by */
    bool handing_over;   /* the holder has been told to make way */
    berth_time deadline; /* for that */
    channel *asker;
    GBytes *tag;
    berth_error failure; /* of a newcomer, if it has a code */
} changeover;

struct plugins {
    plugins_setup setup;
    hub *hub;
    const host_settings *settings;
    char *address; /* of the hub, for processes */
    GPtrArray *hosted;
    GArray *expected;   /* the plugin_setting of each plugin that runs elsewhere */
    GHashTable *posts;  /* by name */
    GHashTable *fenced; /* the routes of the holders that were dropped for their silence */
    changeover change;
    GArray *configured;  /* the plugin_setting of each, as selected */
    GHashTable *benched; /* the interned posts that have been given up on */
    struct {
        bool is_expected;      /* it has been served, or is configured to be */
        berth_time down_since; /* or 0 */
    } stages[3];
};

/* script.c */
/* A descriptor with only a name and a kind. Given settings, the plugin checks them too. */
const berth_plugin_descriptor *script_open(const char *path, const berth_labels *settings, berth_error *err);

/* loader.c */
/* A path below the installation's lib folder, for g_free. */
char *loader_in_lib(const char *path);
/* The names of the plugins that are installed with Berth, in order. They are interned; the list is for g_list_free. */
GList *loader_installed(void);
/* What the file's descriptor provides, read without loading it. 0 if it has none, and -1 if it is damaged or absent. */
int64_t loader_provides(const char *path);

/* selection.c */
/* A plugin_setting for each plugin that provides what is wanted, each executor and each plugin of the settings. */
GArray *selection_make(const host_settings *settings, uint32_t wanted);
/* Fails if an installed file is damaged, or if pools need what no plugin, or more than one, would provide. */
int selection_check(const host_settings *settings, uint32_t wanted, berth_error *err);
/* What its file provides, or the installed one that it replaces. */
uint32_t selection_provides(const plugin_setting *plugin);
/* The plugin's file, for g_free. */
char *selection_path(const plugin_setting *plugin);
/* Names the plugin, and where it is configured, before the error's message. Returns -1. */
int selection_blame(const plugin_setting *plugin, berth_error *err);

/* hosted.c */
hosted *hosted_new(plugins *self, const plugin_setting *setting);
/* Starts it where its setting says. */
int hosted_launch(plugins *self, hosted *plugin, berth_error *err);
/* Starts a process for a plugin that is arriving. */
int hosted_add(plugins *self, const char *name, peer_part part, const char *path, const berth_labels *settings,
               berth_error *err);
/* Takes it off the hub and ends it, without waiting. It may be freed at once. */
void hosted_retire(plugins *self, hosted *plugin);
/* What a plugin that joins is, or NULL if it was started by someone else. */
hosted *hosted_find(const plugins *self, const channel *from, const char *name, int64_t pid);
hosted *hosted_as(const plugins *self, const peer *joined);
/* The first of that name that is neither arriving nor retired, or NULL. */
hosted *hosted_named(const plugins *self, const char *name);
/* The setting of the plugin of that name that runs elsewhere, or NULL. */
const plugin_setting *hosted_elsewhere(const plugins *self, const char *name);
/* As it has joined, or NULL. */
peer *hosted_peer(const plugins *self, const hosted *plugin);

/* supervisor.c */
/* Starts its process, and starts that again whenever it ends. */
int supervisor_spawn(hosted *plugin, berth_error *err);
/* Spawns it, or says why not and tries again later. */
void supervisor_keep(hosted *plugin);
void supervisor_end(hosted *plugin);

/* posts.c */
void posts_open(plugins *self);
void posts_close(plugins *self);
/* Says whether a plugin that acts and is about to join must stand by. Fails if it must and cannot. */
int posts_admit(plugins *self, channel *from, const char *name, const berth_request_plugin_join *request, bool *standby,
                berth_error *err);
/* Frees the posts whose holders are sure to have stopped, and appoints standbys to them. */
void posts_tend(plugins *self);
/* Has the holder of an arriving plugin's post make way, and keeps the post for such plugins until posts_release. */
void posts_reserve(plugins *self, const peer *heir);
void posts_release(plugins *self);
/* Refuses all that a peer sends, though it is off the hub, until it joins again. */
void posts_fence(const plugins *self, const peer *silent);

/* stored.c */
/* The entry of the configuration, or NULL. */
const plugin_setting *stored_configured(const plugins *self, const char *name);
/* What is to run: the configured plugins with the changes that the state holds. Those come last, from `*first_changed`.
 */
GArray *stored_selection(const plugins *self, guint *first_changed, berth_arena *arena);
/* Records what now runs under the name. */
void stored_record(plugins *self, const char *name, const char *verb, bool wakes);

/* fallback.c */
void fallback_open(plugins *self);
void fallback_tend(plugins *self);
/* The operator has changed the plugin, so a stage that is missing now is meant to be. */
void fallback_forgive(plugins *self, const char *name);

/* changeover.c */
/* The settings of `old`, which may be NULL, with the changes. An empty value removes one. */
berth_labels changeover_merge(const plugin_setting *old, const berth_labels *changes, berth_arena *arena);
/* Notes what a hosted plugin joins as. Fails if it is retired, or is arriving and cannot take its place. */
int changeover_admit(plugins *self, hosted *plugin, const berth_request_plugin_join *request, berth_error *err);
void changeover_discard(plugins *self);
