/* The cost of the bus alone: a batch of MessagePack maps makes five hops through a hub, and nothing is decided.
 *
 *   build/bench/floor loop|threads|ipc JOBS_PER_ROUND
 *
 * loop: every stage on one thread, over inproc. threads: a thread each, over inproc. ipc: a thread each, over ipc. */
#include <msgpack.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <zmq.h>

enum { STAGES = 5 };

typedef struct {
    char topic, next_topic;
    void *out, *in;
    int jobs;
    msgpack_sbuffer buffer;
    msgpack_zone zone;
    zmq_msg_t message;
} stage;

typedef struct {
    void *in, *out;
} hub;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + (double)t.tv_nsec / 1e9;
}

static void pack_text(msgpack_packer *p, const char *text) { msgpack_pack_str_with_body(p, text, strlen(text)); }

static void publish(stage *s) {
    msgpack_packer p;
    msgpack_sbuffer_clear(&s->buffer);
    msgpack_packer_init(&p, &s->buffer, msgpack_sbuffer_write);
    msgpack_pack_array(&p, (size_t)s->jobs);
    for (int i = 0; i < s->jobs; i++) {
        msgpack_pack_map(&p, 5);
        pack_text(&p, "workload"), msgpack_pack_int(&p, 100000 + i);
        pack_text(&p, "queue"), pack_text(&p, "team-a");
        pack_text(&p, "flavor"), pack_text(&p, "on-demand");
        pack_text(&p, "cpu"), msgpack_pack_int(&p, 1000);
        pack_text(&p, "priority"), msgpack_pack_int(&p, 50);
    }
    zmq_send(s->out, &s->next_topic, 1, ZMQ_SNDMORE);
    zmq_send(s->out, s->buffer.data, s->buffer.size, 0);
}

static void receive(stage *s) {
    char topic;
    msgpack_object batch;
    size_t offset = 0;
    zmq_recv(s->in, &topic, 1, 0);
    zmq_msg_recv(&s->message, s->in, 0);
    msgpack_unpack(zmq_msg_data(&s->message), zmq_msg_size(&s->message), &offset, &s->zone, &batch);
    msgpack_zone_clear(&s->zone);
}

static void forward(const hub *h) {
    zmq_msg_t frame;
    zmq_msg_init(&frame);
    zmq_msg_recv(&frame, h->in, 0);
    zmq_msg_send(&frame, h->out, ZMQ_SNDMORE);
    zmq_msg_recv(&frame, h->in, 0);
    zmq_msg_send(&frame, h->out, 0);
}

static void *run_hub(void *h) {
    for (;;) forward(h);
    return NULL;
}

static void *run_stage(void *s) {
    for (;;) receive(s), publish(s);
    return NULL;
}

int main(int argc, char **argv) {
    const char *mode = argc == 3 ? argv[1] : "";
    int jobs = argc == 3 ? (int)strtol(argv[2], NULL, 10) : 0;
    bool loop = !strcmp(mode, "loop"), ipc = !strcmp(mode, "ipc");
    if (jobs < 1 || !(loop || ipc || !strcmp(mode, "threads"))) {
        fputs("usage: floor loop|threads|ipc JOBS_PER_ROUND\n", stderr);
        return 2;
    }

    char in[64], out[64];
    snprintf(in, sizeof in, "%sfloor-in-%d", ipc ? "ipc://@" : "inproc://", getpid());
    snprintf(out, sizeof out, "%sfloor-out-%d", ipc ? "ipc://@" : "inproc://", getpid());
    void *context = zmq_ctx_new();
    hub h = {zmq_socket(context, ZMQ_PULL), zmq_socket(context, ZMQ_XPUB)};
    if (zmq_bind(h.in, in) || zmq_bind(h.out, out)) {
        perror("floor: bind");
        return 1;
    }

    stage stages[STAGES];
    for (int i = 0; i < STAGES; i++) {
        stage *s = &stages[i];
        *s = (stage){.topic = (char)('a' + i), .next_topic = (char)('a' + (i + 1) % STAGES), .jobs = jobs};
        msgpack_zone_init(&s->zone, 1 << 16);
        zmq_msg_init(&s->message);
        s->out = zmq_socket(context, ZMQ_PUSH);
        s->in = zmq_socket(context, ZMQ_SUB);
        zmq_connect(s->out, in);
        zmq_connect(s->in, out);
        zmq_setsockopt(s->in, ZMQ_SUBSCRIBE, &s->topic, 1);
        char subscription[2];
        zmq_recv(h.out, subscription, sizeof subscription, 0);
    }
    if (!loop) {
        pthread_t thread;
        pthread_create(&thread, NULL, run_hub, &h);
        for (int i = 1; i < STAGES; i++) pthread_create(&thread, NULL, run_stage, &stages[i]);
    }

    long rounds = 0;
    double start = now();
    for (; now() - start < 1.5; rounds++) {
        if (loop)
            for (int i = 0; i < STAGES; i++) publish(&stages[i]), forward(&h), receive(&stages[(i + 1) % STAGES]);
        else
            publish(&stages[0]), receive(&stages[0]);
    }
    double each = (now() - start) / (double)rounds;
    printf("%.0f jobs/s, %.1f us a round\n", jobs / each, each * 1e6);
    fflush(stdout);
    _exit(0); /* The other threads are blocked on their sockets. */
}
