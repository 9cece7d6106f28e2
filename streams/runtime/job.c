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
    struct job_state state;
    struct transport *transport;
    size_t stream_count;
    uint64_t channel_count;
    struct task *tasks;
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
        if (node->attributes & ONLY_LATEST_MATTERS && fast_path_is_on(job->state.fast_paths, COALESCE_PATH))
            add_stage(job, task, (struct binding){&coalesce_operator, bindings[*id].type}, *id,
                      coalesce_operator.attributes);
        meters_open_stage(add_stage(job, task, bindings[*id], *id, node->attributes), node->name);
    }
}

/* Returns the number of each chain's first task. */
static size_t *add_tasks(struct job *job, const struct graph *graph, const struct plan *plan,
                         const struct binding *bindings) {
    const struct layout *layout = job->transport ? transport_layout(job->transport) : NULL;
    size_t *first = arena_alloc(job->arena, plan->chain_count * sizeof *first);
    for (size_t i = 0; i < plan->chain_count; i++) {
        first[i] = job->state.task_count;
        job->state.task_count += plan->chains[i].parallelism;
    }
    job->tasks = arena_alloc(job->arena, job->state.task_count * sizeof *job->tasks);
    job_progress_open(&job->state, job->arena, job->stream_count, layout);
    for (size_t i = 0; i < plan->chain_count; i++) {
        const struct chain *chain = &plan->chains[i];
        for (uint32_t index = 0; index < chain->parallelism; index++) {
            struct task *task = &job->tasks[first[i] + index];
            *task = (struct task){.job_state = &job->state,
                                  .name = graph->nodes[chain->nodes[0]].name,
                                  .number = first[i] + index,
                                  .index = index,
                                  .parallelism = chain->parallelism,
                                  .starts_late = chain->starts_late,
                                  .watermark = TIME_MIN,
                                  .ending.watermark = TIME_MIN};
            if (layout && graph->nodes[chain->nodes[0]].is_spread) task->host = layout_host(layout, index);
            task->is_own = !layout || task->host == layout->own;
            job->state.own_task_count += task->is_own;
            add_stages(job, task, graph, chain, bindings);
        }
    }
    return first;
}

static bool add_channel(struct job *job, const struct edge *edge, struct task *sender, struct output *output,
                        struct task *receiver, struct error *err) {
    struct input *input = arena_alloc(job->arena, sizeof *input);
    input->feedback = output->feedback = edge->to <= edge->from;
    input->watermark = TIME_MIN;
    output->receiver = receiver;
    output->batch_bytes = batch_bytes_for(receiver->parallelism);
    output->watermark = input->feedback || edge->kind == EDGE_CONTROL ? TIME_MAX : TIME_MIN;
    receiver->inputs =
        arena_extend(job->arena, receiver->inputs, receiver->input_count, sizeof(struct input *));
    receiver->inputs[receiver->input_count++] = input;
    receiver->inputs_open++;
    sender->outputs =
        arena_extend(job->arena, sender->outputs, sender->output_count, sizeof(struct output *));
    sender->outputs[sender->output_count++] = output;
    uint64_t number = job->channel_count++;
    if (sender->is_own != receiver->is_own)
        return channel_open_remote(sender->is_own ? &output->end : &input->end, job->transport,
                                   sender->is_own ? receiver->host : sender->host, number, sender->is_own,
                                   sender->index, err);
    return !sender->is_own ||
           channel_open(&output->end, &input->end,
                        arena_printf(job->arena, "inproc://weir/%p", (void *)output), sender->index, err);
}

static bool add_out_edge(struct job *job, struct task *sender, const struct edge *edge,
                         struct task *receivers, struct error *err) {
    uint32_t count = receivers->parallelism;
    struct output *outputs = arena_alloc(job->arena, count * sizeof *outputs);
    sender->out_edges =
        arena_extend(job->arena, sender->out_edges, sender->out_edge_count, sizeof *sender->out_edges);
    sender->out_edges[sender->out_edge_count++] =
        (struct out_edge){edge->kind, outputs, count, receivers->head};
    for (uint32_t i = 0; i < count; i++) {
        if (!add_channel(job, edge, sender, &outputs[i], &receivers[i], err)) return false;
    }
    return true;
}

static bool lay_out(struct job *job, const struct graph *graph, const struct binding *bindings,
                    struct error *err) {
    struct plan plan = plan_of(graph, job->arena);
    const size_t *first = add_tasks(job, graph, &plan, bindings);
    for (const struct edge *edge = plan.edges; edge < plan.edges + plan.edge_count; edge++) {
        for (uint32_t i = 0; i < plan.chains[edge->from].parallelism; i++) {
            if (!add_out_edge(job, &job->tasks[first[edge->from] + i], edge, &job->tasks[first[edge->to]],
                              err))
                return false;
        }
    }
    for (size_t i = 0; i < job->state.task_count; i++) {
        struct task *task = &job->tasks[i];
        task->watched =
            arena_alloc(job->arena, (task->input_count + task->output_count + 4) * sizeof *task->watched);
        broadcast_open(task, job->arena);
        if (!job->tasks[i].is_own) continue;
        bool is_source = task->head->type->work && !task->head->type->record;
        if (is_source) job_progress_hold(&job->state, i);
        job->state.progress[i].wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (job->state.progress[i].wake_fd < 0) return error_from_errno(err, "starting a job");
    }
    return true;
}

void job_launch(struct job *job) {
    job->state.running = 1;
    for (struct task *task = job->tasks; task < job->tasks + job->state.task_count; task++) {
        if (!task->starts_late) task_start(task);
    }
    job_state_leave(&job->state);
}

static void hear_failure(void *job_state, const struct error *err) {
    job_state_fail(job_state, err);
}

struct job *job_lay_out(const struct graph *graph, const struct binding *bindings,
                        const struct job_options *options, struct error *err) {
    struct arena *arena = arena_new();
    struct job *job = arena_alloc(arena, sizeof *job);
    job->arena = arena;
    job->transport = options->transport;
    job->stream_count = options->stream_count;
    job->state.clock = options->clock;
    job->state.meters = options->meters;
    job->state.fast_paths = options->fast_paths;
    pthread_mutex_init(&job->state.request_lock, NULL);
    pthread_cond_init(&job->state.request_changed, NULL);
    job->state.stop_fd = eventfd(0, EFD_CLOEXEC);
    job->state.failure_fd = eventfd(0, EFD_CLOEXEC);
    job->state.finished_fd = eventfd(0, EFD_CLOEXEC);
    bool ok = (job->state.stop_fd >= 0 && job->state.failure_fd >= 0 && job->state.finished_fd >= 0) ||
              error_from_errno(err, "starting a job");
    if (ok && lay_out(job, graph, bindings, err)) {
        if (job->transport)
            transport_attach(job->transport, (struct transport_job){job_progress_write, job_progress_read,
                                                                    hear_failure, &job->state});
        return job;
    }
    job_state_fail(&job->state, err);
    job_finish(job, err);
    return NULL;
}

struct checkpoint *job_take_share(struct job *job) {
    const struct checkpoint *share = job->state.checkpoint;
    return share && !share->tasks_left ? atomic_exchange(&job->state.checkpoint, NULL) : NULL;
}

void job_stop(struct job *job) {
    job->state.stopping = true;
    eventfd_write(job->state.stop_fd, 1);
}

/* NULL if the node is not in the task's chain. A coalescer goes by the node of the operator after it. */
static struct stage *stage_of(const struct task *task, uint32_t node) {
    struct stage *found = NULL;
    for (struct stage *stage = task->head; stage; stage = stage->next) {
        if (stage->node == node) found = stage;
    }
    return found;
}

bool job_visit(struct job *job, uint32_t node, uint32_t index, void (*visit)(void *context, void *self),
               void *context, event_time patience) {
    struct task *task = job->tasks;
    while (!stage_of(task, node)) task++;
    task += index;
    return task_request_send(task, &(struct task_request){visit, context, .stage = stage_of(task, node)},
                             patience);
}

int job_finished_fd(const struct job *job) {
    return job->state.finished_fd;
}

int job_failure_fd(const struct job *job) {
    return job->state.failure_fd;
}

const struct error *job_failure(const struct job *job) {
    return &job->state.failure;
}

static void close_channels(struct task *task) {
    for (size_t i = 0; i < task->output_count; i++) {
        channel_close(&task->outputs[i]->end);
        nng_msg_free(task->outputs[i]->unsent);
    }
    for (size_t i = 0; i < task->input_count; i++) {
        channel_close(&task->inputs[i]->end);
        g_queue_clear_full(&task->inputs[i]->set_aside, (GDestroyNotify)nng_msg_free);
    }
    broadcast_close(task);
}

bool job_finish(struct job *job, struct error *err) {
    /* A task that starts late comes after those that may start it. */
    for (struct task *task = job->tasks; task < job->tasks + job->state.task_count; task++) {
        if (task->has_thread) pthread_join(task->thread, NULL);
    }
    if (job->transport) transport_attach(job->transport, (struct transport_job){0});
    if (job->transport && transport_layout(job->transport)->own) checkpoint_free(job->state.checkpoint);
    for (size_t i = 0; i < job->state.task_count; i++) {
        close_channels(&job->tasks[i]);
        if (job->state.progress[i].wake_fd >= 0) close(job->state.progress[i].wake_fd);
    }
    bool ok = !job->state.failed;
    if (!ok) *err = job->state.failure;
    close(job->state.stop_fd);
    close(job->state.failure_fd);
    close(job->state.finished_fd);
    arena_free(job->arena);
    return ok;
}
