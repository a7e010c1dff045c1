/* Runs a plugin in a unit test, with no host: the test makes the state, sends messages and reads the answers.
 * Nothing is vetted as a host would vet it. What is returned lasts until berth_test_free. */
#ifndef BERTH_TESTING_H
#define BERTH_TESTING_H

#include <berth/plugin.h>

typedef struct berth_test berth_test;

/* Starts the plugin on an empty state. `settings` may be NULL. Returns NULL if it fails to start. */
BERTH_API berth_test *berth_test_new(const berth_plugin_descriptor *plugin, const berth_labels *settings,
                                     berth_error *err);
BERTH_API void berth_test_free(berth_test *self);
/* For calling a hook directly, and for berth_replica. */
BERTH_API berth_plugin *berth_test_plugin(const berth_test *self);
/* Applies an event, whose `seq`, `time` and `prev` it fills in, and tells the plugin. */
BERTH_API int berth_test_event(berth_test *self, berth_topic topic, void *event, berth_error *err);
/* Defines a queue that has so many cpus of a flavor `default` and evicts lower priorities, and a node with as many. */
BERTH_API void berth_test_queue(berth_test *self, const char *name, int64_t cpus);
/* Queues a job of one pod. Returns its id. */
BERTH_API berth_job_id berth_test_submit(berth_test *self, const char *queue, int64_t cpus, int64_t priority);
/* What such a job is given in a queue of berth_test_queue: the flavor, and the queue's node. */
BERTH_API berth_assignment_list berth_test_assignment(berth_test *self, berth_job_id job);
/* Admits it with that. */
BERTH_API void berth_test_admit(berth_test *self, berth_job_id job);
/* The stamp of a new round on the present state. */
BERTH_API berth_stamp *berth_test_stamp(berth_test *self);
/* Sends the plugin a message, and lets it handle that. */
BERTH_API void berth_test_send(berth_test *self, berth_topic topic, const void *message);
/* The oldest message of the topic that the plugin has sent and that has not been taken, or NULL. */
BERTH_API const void *berth_test_take(berth_test *self, berth_topic topic);

#endif
