#include "streams/runtime/job.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "streams/graph/plan.h"
#include "streams/order/coalesce.h"
#include "streams/runtime/task.h"

struct job {
    struct arena *arena;
    struct commons commons;
    struct fabric *fabric;
    uint64_t channel_count;
    struct runner *runners; /* One for each task. */
    atomic_size_t running;
    int finished_fd;
};

struct runner {
    struct task task; /* First, so that a task leads to its runner. */
    struct job *job;
    uint32_t host;
    bool is_own, starts_late, has_thread;
    atomic_bool is_started;
};

static struct stage *add_stage(struct job *job, struct task *task, struct binding binding, uint32_t node,
                               unsigned attributes) {
    struct stage *stage = arena_alloc(job->arena, sizeof *stage);
    *stage = (struct stage){.type = binding.type,
                            .settings = binding.settings,
                            .node = node,
                            .task = task,
                            .watermark = TIME_MIN,
                            .attributes = attributes};
    *(task->tail ? &task->tail->next : &task->head) = stage;
    return task->tail = stage;
}

static void add_stages(struct job *job, struct task *task, const struct graph *graph,
                       const struct chain *chain, const struct binding *bindings) {
    for (const uint32_t *id = chain->nodes; id < chain->nodes + chain->node_count; id++) {
        const struct node *node = &graph->nodes[*id];
        if (node->attributes & ONLY_LATEST_MATTERS)
            add_stage(job, task, (struct binding){&coalesce_operator, bindings[*id].type}, *id,
                      coalesce_operator.attributes);
        meters_open_stage(add_stage(job, task, bindings[*id], *id, node->attributes), node->name);
    }
}

/* Returns the number of each chain's first task. */
static size_t *add_tasks(struct job *job, const struct graph *graph, const struct plan *plan,
                         const struct binding *bindings) {
    size_t *first = arena_alloc(job->arena, plan->chain_count * sizeof *first);
    for (size_t i = 0; i < plan->chain_count; i++) {
        first[i] = job->commons.task_count;
        job->commons.task_count += plan->chains[i].parallelism;
    }
    job->runners = arena_alloc(job->arena, job->commons.task_count * sizeof *job->runners);
    job->commons.progress = arena_alloc(job->arena, job->commons.task_count * sizeof *job->commons.progress);
    for (size_t i = 0; i < job->commons.task_count; i++)
        job->commons.progress[i] = (struct progress){TIME_MAX, TIME_MAX, -1};
    for (size_t i = 0; i < plan->chain_count; i++) {
        const struct chain *chain = &plan->chains[i];
        for (uint32_t index = 0; index < chain->parallelism; index++) {
            struct runner *runner = &job->runners[first[i] + index];
            *runner = (struct runner){.job = job,
                                      .starts_late = chain->starts_late,
                                      .task = {.commons = &job->commons,
                                               .name = graph->nodes[chain->nodes[0]].name,
                                               .number = first[i] + index,
                                               .index = index,
                                               .parallelism = chain->parallelism,
                                               .watermark = TIME_MIN,
                                               .ending.watermark = TIME_MIN}};
            const struct layout *layout = job->fabric ? fabric_layout(job->fabric) : NULL;
            if (layout && graph->nodes[chain->nodes[0]].is_spread) runner->host = layout_host(layout, index);
            runner->is_own = !layout || runner->host == layout->own;
            job->commons.own_task_count += runner->is_own;
            add_stages(job, &runner->task, graph, chain, bindings);
        }
    }
    return first;
}

static bool add_channel(struct job *job, const struct edge *edge, struct task *sender, struct lane *lane,
                        struct task *receiver, struct error *err) {
    struct input *input = arena_alloc(job->arena, sizeof *input);
    input->feedback = lane->feedback = edge->to <= edge->from;
    input->watermark = TIME_MIN;
    lane->receiver = receiver;
    lane->batch_bytes = batch_bytes_for(receiver->parallelism);
    lane->watermark = input->feedback || edge->kind == EDGE_CONTROL ? TIME_MAX : TIME_MIN;
    receiver->inputs =
        arena_extend(job->arena, receiver->inputs, receiver->input_count, sizeof(struct input *));
    receiver->inputs[receiver->input_count++] = input;
    receiver->inputs_open++;
    sender->lanes = arena_extend(job->arena, sender->lanes, sender->lane_count, sizeof(struct lane *));
    sender->lanes[sender->lane_count++] = lane;
    const struct runner *from = (struct runner *)sender, *to = (struct runner *)receiver;
    uint64_t number = job->channel_count++;
    if (from->is_own != to->is_own)
        return channel_open_tunnel(from->is_own ? &lane->end : &input->end, job->fabric,
                                   from->is_own ? to->host : from->host, number, from->is_own, sender->index,
                                   err);
    return !from->is_own ||
           channel_open(&lane->end, &input->end, arena_printf(job->arena, "inproc://weir/%p", (void *)lane),
                        sender->index, err);
}

static bool add_outlet(struct job *job, struct task *sender, const struct edge *edge,
                       struct runner *receivers, struct error *err) {
    uint32_t count = receivers->task.parallelism;
    struct lane *lanes = arena_alloc(job->arena, count * sizeof *lanes);
    sender->outlets =
        arena_extend(job->arena, sender->outlets, sender->outlet_count, sizeof *sender->outlets);
    sender->outlets[sender->outlet_count++] = (struct outlet){edge->kind, lanes, count, receivers->task.head};
    for (uint32_t i = 0; i < count; i++) {
        if (!add_channel(job, edge, sender, &lanes[i], &receivers[i].task, err)) return false;
    }
    return true;
}

static bool lay_out(struct job *job, const struct graph *graph, const struct binding *bindings,
                    struct error *err) {
    struct plan plan = plan_of(graph, job->arena);
    const size_t *first = add_tasks(job, graph, &plan, bindings);
    for (const struct edge *edge = plan.edges; edge < plan.edges + plan.edge_count; edge++) {
        for (uint32_t i = 0; i < plan.chains[edge->from].parallelism; i++) {
            if (!add_outlet(job, &job->runners[first[edge->from] + i].task, edge,
                            &job->runners[first[edge->to]], err))
                return false;
        }
    }
    for (size_t i = 0; i < job->commons.task_count; i++) {
        struct task *task = &job->runners[i].task;
        task->watched =
            arena_alloc(job->arena, (task->input_count + task->lane_count + 4) * sizeof *task->watched);
        broadcast_open(task, job->arena);
        if (!job->runners[i].is_own) continue;
        bool is_source = task->head->type->work && !task->head->type->record;
        if (is_source) job->commons.progress[i].watermark = TIME_MIN;
        job->commons.progress[i].wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (job->commons.progress[i].wake_fd < 0) return error_from_errno(err, "starting a job");
    }
    return true;
}

static void leave(struct job *job) {
    if (!--job->running) eventfd_write(job->finished_fd, 1);
}

static void *run(void *argument) {
    struct runner *runner = argument;
    task_run(&runner->task);
    leave(runner->job);
    return NULL;
}

/* The caller counts as running. */
static void start_task(struct task *task) {
    struct runner *runner = (struct runner *)task;
    runner->job->running++;
    int failure = pthread_create(&task->thread, NULL, run, runner);
    runner->has_thread = !failure;
    if (!failure) return;
    struct error err;
    error_set(&err, "starting a task: %s", strerror(failure));
    commons_fail(task->commons, &err);
    runner->job->running--;
}

static void start_late(struct task *task) {
    struct runner *runner = (struct runner *)task;
    if (runner->is_own && runner->starts_late && !atomic_exchange(&runner->is_started, true))
        start_task(task);
}

void job_launch(struct job *job) {
    job->running = 1;
    for (struct runner *runner = job->runners; runner < job->runners + job->commons.task_count; runner++) {
        if (runner->is_own && !runner->starts_late) start_task(&runner->task);
    }
    leave(job);
}

static event_time tell_progress(void *commons) {
    return own_progress(commons);
}

static void hear_progress(void *commons, event_time least) {
    ((struct commons *)commons)->progress_elsewhere = least;
    announce_progress(commons);
}

static void hear_failure(void *commons, const struct error *err) {
    commons_fail(commons, err);
}

struct job *job_lay_out(const struct graph *graph, const struct binding *bindings,
                        const struct job_options *options, struct error *err) {
    struct arena *arena = arena_new();
    struct job *job = arena_alloc(arena, sizeof *job);
    job->arena = arena;
    job->fabric = options->fabric;
    job->commons.progress_elsewhere =
        job->fabric && fabric_layout(job->fabric)->host_count > 1 ? TIME_MIN : TIME_MAX;
    job->commons.clock = options->clock;
    job->commons.meters = options->meters;
    job->commons.start_late = start_late;
    pthread_mutex_init(&job->commons.request_lock, NULL);
    pthread_cond_init(&job->commons.request_changed, NULL);
    job->commons.stop_fd = eventfd(0, EFD_CLOEXEC);
    job->commons.failure_fd = eventfd(0, EFD_CLOEXEC);
    job->finished_fd = eventfd(0, EFD_CLOEXEC);
    bool ok = (job->commons.stop_fd >= 0 && job->commons.failure_fd >= 0 && job->finished_fd >= 0) ||
              error_from_errno(err, "starting a job");
    if (ok && lay_out(job, graph, bindings, err)) {
        if (job->fabric)
            fabric_attach(job->fabric,
                          (struct fabric_job){tell_progress, hear_progress, hear_failure, &job->commons});
        return job;
    }
    commons_fail(&job->commons, err);
    job_finish(job, err);
    return NULL;
}

struct job *job_start(const struct graph *graph, const struct binding *bindings,
                      const struct job_options *options, struct error *err) {
    struct job *job = job_lay_out(graph, bindings, options, err);
    if (job) job_launch(job);
    return job;
}

struct checkpoint *job_take_share(struct job *job) {
    const struct checkpoint *share = job->commons.checkpoint;
    return share && !share->tasks_left ? atomic_exchange(&job->commons.checkpoint, NULL) : NULL;
}

void job_stop(struct job *job) {
    job->commons.stopping = true;
    eventfd_write(job->commons.stop_fd, 1);
}

bool job_visit(struct job *job, uint32_t node, uint32_t index, void (*visit)(void *context, void *self),
               void *context, event_time patience) {
    struct runner *first = job->runners;
    while (first->task.head->node != node) first++;
    return task_request_send(&first[index].task, &(struct task_request){.run = visit, .context = context},
                             patience);
}

int job_finished_fd(const struct job *job) {
    return job->finished_fd;
}

int job_failure_fd(const struct job *job) {
    return job->commons.failure_fd;
}

const struct error *job_failure(const struct job *job) {
    return &job->commons.failure;
}

static void close_channels(struct task *task) {
    for (size_t i = 0; i < task->lane_count; i++) {
        channel_close(&task->lanes[i]->end);
        nng_msg_free(task->lanes[i]->unsent);
    }
    for (size_t i = 0; i < task->input_count; i++) {
        channel_close(&task->inputs[i]->end);
        g_queue_clear_full(&task->inputs[i]->set_aside, (GDestroyNotify)nng_msg_free);
    }
    broadcast_close(task);
}

bool job_finish(struct job *job, struct error *err) {
    /* A task that starts late comes after those that may start it. */
    for (struct runner *runner = job->runners; runner < job->runners + job->commons.task_count; runner++) {
        if (runner->has_thread) pthread_join(runner->task.thread, NULL);
    }
    if (job->fabric) fabric_attach(job->fabric, (struct fabric_job){0});
    if (job->fabric && fabric_layout(job->fabric)->own) checkpoint_free(job->commons.checkpoint);
    for (size_t i = 0; i < job->commons.task_count; i++) {
        close_channels(&job->runners[i].task);
        if (job->commons.progress[i].wake_fd >= 0) close(job->commons.progress[i].wake_fd);
    }
    bool ok = !job->commons.failed;
    if (!ok) *err = job->commons.failure;
    close(job->commons.stop_fd);
    close(job->commons.failure_fd);
    close(job->finished_fd);
    arena_free(job->arena);
    return ok;
}
