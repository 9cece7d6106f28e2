/* A task: one thread that runs a chain of operators between its channels. For the files of streams/ only.
 *
 *     inputs ═▶ stage ▸ stage ▸ stage ═▶ edges, each with an output to every receiver
 */
#ifndef WEIR_STREAMS_RUNTIME_TASK_H
#define WEIR_STREAMS_RUNTIME_TASK_H

#include <glib.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

#include "streams/api/operator.h"
#include "streams/graph/graph.h"
#include "streams/transport/channel.h"

struct task;

/* How far a task's source has come, or the sources of another host, and what the task waits for of the
 * others. */
struct progress {
    _Atomic event_time *times; /* As stage_share_stream_progress() has them. */
    uint64_t seen;             /* A digest of the least times, when the task last learnt them. */
    _Atomic uint64_t awaited;  /* That digest, or 0. Whoever resets it makes `wake_fd` readable. */
    int wake_fd;               /* A request wakes the task by it too. */
};

/* What the tasks of a job have in common. */
struct job_state {
    const struct clock *clock;
    struct meters *meters;
    struct fast_paths *fast_paths;
    pthread_mutex_t request_lock;
    pthread_cond_t request_changed;
    atomic_bool stopping, failed, checkpoint_wanted;
    _Atomic uint64_t last_checkpoint;
    int stop_fd, failure_fd, finished_fd; /* Each becomes readable, and stays so. */
    struct error failure;                 /* Written by whoever sets `failed`. */
    struct progress *progress;            /* One for each task, and then one for each host. */
    size_t progress_count, time_count;
    size_t task_count, own_task_count;       /* On all hosts, and on this. */
    _Atomic(struct checkpoint *) checkpoint; /* The one whose barrier is on its way. */
    atomic_size_t running;                   /* Threads, and the launch itself. */
};

enum { STAGE_IN, STAGE_OUT, STAGE_BLOCKED_TIME, STAGE_BLOCKED, STAGE_METERS };

struct stage {
    const struct operator_type *type;
    const void *settings;
    void *self;
    uint32_t node;
    struct task *task;
    struct stage *next;
    event_time watermark; /* The last that it has sent. */
    bool ended;
    unsigned attributes;                /* Those that the plan uses. */
    uint64_t emitted;                   /* Since the meters were published. */
    struct meter *meters[STAGE_METERS]; /* NULL in a stage that the planner has added. */
};

struct input {
    struct channel_end end;
    event_time watermark;
    bool feedback, ended;
    bool at_barrier;  /* It waits for the other inputs. A barrier is always the last element of its batch. */
    GQueue set_aside; /* Feedback that came while the task waited to send. */
};

/* One for each subscription. */
struct inbox {
    uint64_t identity;
    struct stage *stage;
    const struct subscription *subscription;
    GQueue *waiting; /* For each input, the copies that are not yet aligned. */
};

struct output {
    struct channel_end end;
    struct task *receiver;
    size_t batch_bytes;
    nng_msg *unsent;      /* A sealed batch that the channel has had no room for. */
    event_time watermark; /* The last that was put in a batch; TIME_MAX in an output that carries none. */
    event_time sealed_at; /* By the steady clock. */
    bool feedback;
    bool urgent; /* It holds a broadcast event. */
};

struct out_edge {
    enum edge_kind kind;
    struct output *outputs;
    uint32_t output_count;
    struct stage *receiver; /* The head of one of the tasks at the far end. Only types are read from it. */
};

struct task_request {
    void (*run)(void *context, void *self);
    void *context;
    const struct stage *stage;
    bool is_taken, is_done;
};

struct task {
    struct job_state *job_state;
    const char *name;
    size_t number; /* In the job. */
    uint32_t index, parallelism;
    uint32_t host;
    bool is_own, starts_late, has_thread;
    atomic_bool is_started;
    pthread_t thread;
    _Atomic(struct task_request *) request; /* Set only with the job's request lock. */
    struct stage *head, *tail;

    struct input **inputs;
    size_t input_count, inputs_open;
    event_time watermark;
    struct ending ending;
    bool holding;
    uint64_t records_taken; /* Since the meters were published. */
    struct arena *copies;   /* Of this turn's records, for the stages that may keep them. */

    struct inbox *inboxes;
    size_t inbox_count;
    struct arena *decoded;
    struct buffer encoded;

    struct out_edge *out_edges;
    size_t out_edge_count;
    struct output **outputs; /* Of all edges. */
    size_t output_count;

    struct pollfd *watched; /* Room for every input, every output, and four more. */
};

/* task.c */
/* Does nothing if it has been started, or is another host's. The caller must count as running. */
void task_start(struct task *task);
void job_state_leave(struct job_state *job_state);
void job_state_fail(struct job_state *job_state, const struct error *err);

/* stage.c: hands the stage what comes from before it. */
void stage_take_watermark(struct stage *stage, event_time watermark);
void stage_take_barrier(struct stage *stage, struct checkpoint *checkpoint);
void stage_take_end(struct stage *stage, struct ending ending);

/* progress.c */
void job_progress_open(struct job_state *job_state, struct arena *arena, size_t stream_count,
                       const struct layout *layout);
/* For a source's task, which holds all times back until it has spoken. */
void job_progress_hold(struct job_state *job_state, size_t task);
/* For the transport, with the job's state as the context. */
void job_progress_write(void *context, struct buffer *out);
void job_progress_read(void *context, uint32_t host, struct text bytes);

/* input.c: handles at most one batch from each input. False if there was none. */
bool input_receive(struct task *task);

bool input_is_wanted(const struct task *task, const struct input *input);
void input_set_feedback_aside(struct task *task);

/* meters.c */
void meters_open_stage(struct stage *stage, const char *name);
void meters_publish(struct task *task);

/* request.c */
bool task_request_send(struct task *task, struct task_request *request, event_time patience);
void task_request_run(struct task *task);

/* broadcast.c */
void broadcast_open(struct task *task, struct arena *arena);
void broadcast_close(struct task *task);
/* False if nothing subscribes to it. */
bool broadcast_receive(struct task *task, size_t input, const struct record *item);
/* Delivers what waited only for an input that has ended. */
void broadcast_realign(struct task *task, bool feedback);

/* output.c */
void output_add_watermark(const struct task *task, struct output *output);
void output_add(struct task *task, struct output *output, enum item_type type, const struct record *record);
/* Sends what has gathered, waiting for room if need be. A task that is `idle` sends its records at once; the
 * rest waits for the flush interval. Returns how soon to call again. */
event_time output_flush(struct task *task, bool idle);
void output_barrier(struct task *task, struct checkpoint *checkpoint);
void output_end(struct task *task, struct ending ending);

#endif
