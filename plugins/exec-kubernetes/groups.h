/* Plain pods that wait behind a scheduling gate. A pod, or a whole group of them, is one job. */
#pragma once

#include "executor.h"

#define POD_GATE "berth/admission"
/* On a pod: the origin of its job, and the name of its pod set there. */
#define GROUP_MARK "berth/group"
#define SET_MARK "berth/pod-set"
/* Ends that origin. */
#define GROUP_SUFFIX "/pods"

/* groups.c */
void groups_open(executor *self);
/* Only after api_free. Does nothing if they were not opened. */
void groups_close(executor *self);
bool groups_are_current(const executor *self);
/* Keeps this version of one of its pods, unless a later one is known. */
void group_update(tie *self, json_t *pod);
/* Frees the tie. Its pods that are gated and unmarked wait for their group again. */
void group_disband(tie *self);
/* How many pods the pod's group has, or 0 if it does not say. */
int64_t group_size(const json_t *pod);
/* The name of the pod set that it belongs in, by what it asks for. */
const char *group_shape(berth_arena *arena, const json_t *pod);
/* Its marked pods as one object of the tie's kind. */
json_t *group_object(const tie *self, const GPtrArray *pods);
/* Where POD_GATE is among its gates, or -1. */
int pod_gate(const json_t *pod);
bool pod_has_phase(const json_t *pod, const char *phase);
bool pod_is_leaving(const json_t *pod);

/* steer_group.c: as `steer`, for a tie that has members. */
void steer_group(tie *self);
