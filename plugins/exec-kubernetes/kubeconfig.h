/* Where the API server is, whom to trust for it, and who Berth is there. */
#pragma once

#include <berth/manifests.h>
#include <berth/plugin.h>

/* Reads the kubeconfig files, or else the pod's service account. The texts are the arena's. */
int kubeconfig_load(const berth_plugin *plugin, berth_arena *arena, berth_kubeconfig *config, berth_error *err);
