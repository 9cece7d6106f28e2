/* Drives the rollout's two state machines, the coordinator's and a match task's, in a model of a job:
 *
 *     coordinator ─▶ sources ═▶ match tasks ─▶ coordinator
 *
 * Each source has one event at each whole time. Channels keep their order and deliver at any pace. A message
 * that is lost or repeated breaks its channel, as the numbering of batches does, and the job fails some time
 * later. Checkpoints fail, or are left in doubt by a change of leader. The job crashes or is stopped, and
 * starts again from what is stored. SEEDS=FIRST-LAST chooses the seeds. */
#include "cep/control/rollout.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cep/rules/safe_updates.h"

enum {
    TASKS_MAX = 3,
    UPDATES_MAX = 60,
    TIMES = 400,
    QUEUE_MAX = 256,
    ROOM = 8,
    FAULTY_STEPS = 1500,
    CALM_STEPS = 30000
};
static const event_time UNKNOWN = TIME_MAX;

enum kind { EVENT, OFFER, RELEASE, BARRIER, PAUSE, RESUME, TIMED };

struct message {
    enum kind kind;
    uint64_t number; /* Of an update. For an event, the last that its source had routed for. */
    event_time time;
};

struct channel {
    struct message queue[QUEUE_MAX];
    size_t head, tail;
    bool is_broken, is_blocked;
};

/* An update's number is one more than its index. Its id stays the same across restarts. */
struct update {
    unsigned id;
    event_time at, time;
};

struct state {
    struct update updates[UPDATES_MAX];
    size_t update_count;
    event_time next[TASKS_MAX], done;
};

struct source {
    struct channel commands;
    event_time next;
    uint64_t routed_for;
    bool is_paused;
};

struct match_task {
    struct channel inputs[TASKS_MAX], reports;
    struct safe_updates safe;
    event_time watermarks[TASKS_MAX], done, times[UPDATES_MAX];
    uint64_t known, releases[TASKS_MAX], released; /* `known` counts the updates that have their time. */
    unsigned copies[UPDATES_MAX];
    uint8_t routed_for[TASKS_MAX][TIMES];
};

/* What a crash loses. */
struct job {
    struct rollout *rollout;
    struct state state, taking;
    struct source sources[TASKS_MAX];
    struct match_task tasks[TASKS_MAX];
    unsigned timed_reports[UPDATES_MAX], barrier_reports;
    uint64_t offered,
        unsent; /* The second has a bit for each update whose reply waits for the first checkpoint. */
    event_time floor;
    bool is_taking, is_final, is_paused, has_failed, has_stopped;
};

struct world {
    uint64_t seed, random;
    size_t source_count, task_count;
    event_time now, interval, sent_mark;
    bool has_faults, is_disk_full, is_at_disk_limit;
    struct state stored;
    unsigned id_count;
    event_time promised[UPDATES_MAX];    /* By id: the time that its sender was told. */
    uint64_t in_force[TASKS_MAX][TIMES]; /* For each event that has been matched: one more than the set of its
                                            updates. */
    struct job job;
};

static void require(const struct world *world, bool holds, const char *invariant) {
    if (holds) return;
    printf("not ok 1 - rollout\n# seed %" PRIu64 ": %s\n", world->seed, invariant);
    exit(1);
}

static uint64_t below(struct world *world, uint64_t limit) {
    world->random = world->random * 6364136223846793005U + 1442695040888963407U;
    return (world->random >> 33) % limit;
}

static bool strikes(struct world *world, uint64_t odds) {
    return world->has_faults && !below(world, odds);
}

/* ---- Channels. */

static void send(struct world *world, struct channel *channel, struct message message) {
    channel->is_broken |= strikes(world, 3000);
    if (channel->is_broken) return;
    require(world, channel->tail - channel->head < QUEUE_MAX, "a channel stays within its bounds");
    channel->queue[channel->tail++ % QUEUE_MAX] = message;
}

static bool receive(struct world *world, struct channel *channel, struct message *message) {
    world->job.has_failed |= channel->is_broken && !below(world, 20);
    if (channel->head == channel->tail || channel->is_blocked) return false;
    *message = channel->queue[channel->head++ % QUEUE_MAX];
    return true;
}

static void command_sources(struct world *world, struct message message) {
    for (size_t i = 0; i < world->source_count; i++) send(world, &world->job.sources[i].commands, message);
}

/* ---- The coordinator. */

static void send_replies(struct world *world) {
    struct job *job = &world->job;
    for (size_t i = 0; rollout_has_begun(job->rollout) && job->unsent; job->unsent &= ~(UINT64_C(1) << i++)) {
        if (!(job->unsent >> i & 1)) continue;
        const struct update *update = &job->state.updates[i];
        require(world, world->promised[update->id] == UNKNOWN || world->promised[update->id] == update->time,
                "an update that was accepted keeps its time");
        require(world, i < world->stored.update_count && world->stored.updates[i].id == update->id,
                "an update is accepted only once a stored checkpoint holds it");
        world->promised[update->id] = update->time;
    }
}

static void start_checkpoint(struct world *world, bool is_final) {
    struct job *job = &world->job;
    require(world, !job->is_taking, "one barrier is on its way at a time");
    require(world, !is_final || job->is_paused, "reading ends before the final barrier");
    job->is_taking = true;
    job->is_final = is_final;
    job->barrier_reports = 0;
    command_sources(world, (struct message){BARRIER, 0, 0});
}

static void carry_out(void *context, enum rollout_effect effect, uint64_t number) {
    struct world *world = context;
    struct job *job = &world->job;
    switch (effect) {
    case ROLLOUT_OFFER:
        require(world, number == job->offered, "each update is offered once");
        for (; job->offered < job->state.update_count; job->offered++)
            command_sources(world,
                            (struct message){OFFER, job->offered + 1, job->state.updates[job->offered].at});
        break;
    case ROLLOUT_ANNOUNCE:
        for (; number < job->state.update_count; number++) job->unsent |= UINT64_C(1) << number;
        break;
    case ROLLOUT_RELEASE: command_sources(world, (struct message){RELEASE, number, 0}); break;
    case ROLLOUT_CHECKPOINT:
    case ROLLOUT_FINAL_CHECKPOINT: start_checkpoint(world, effect == ROLLOUT_FINAL_CHECKPOINT); break;
    case ROLLOUT_PAUSE_SOURCES:
    case ROLLOUT_RESUME_SOURCES:
        job->is_paused = effect == ROLLOUT_PAUSE_SOURCES;
        command_sources(world, (struct message){job->is_paused ? PAUSE : RESUME, 0, 0});
        break;
    case ROLLOUT_STOP_SOURCES: job->has_stopped = true; break;
    case ROLLOUT_FAIL: job->has_failed = true; break;
    }
}

/* Some updates ask for a time in the future. */
static bool commit(struct world *world) {
    struct job *job = &world->job;
    if (world->id_count == UPDATES_MAX) return false;
    event_time at = time_max(job->floor, below(world, 4) ? TIME_MIN : (event_time)below(world, TIMES / 2));
    job->state.updates[job->state.update_count++] = (struct update){world->id_count++, at, UNKNOWN};
    return true;
}

static void store(struct world *world) {
    struct job *job = &world->job;
    for (size_t i = 0; i < job->state.update_count; i++)
        require(world, job->state.updates[i].time != UNKNOWN, "a checkpoint has each update with its time");
    memcpy(job->taking.updates, job->state.updates, sizeof job->taking.updates);
    job->taking.update_count = job->state.update_count;
    enum checkpoint_outcome outcome = strikes(world, 15)    ? CHECKPOINT_IN_DOUBT
                                      : world->is_disk_full ? CHECKPOINT_FAILED
                                      : strikes(world, 8)   ? CHECKPOINT_PROVISIONAL
                                                            : CHECKPOINT_STORED;
    if (outcome == CHECKPOINT_IN_DOUBT ? below(world, 2) : outcome != CHECKPOINT_FAILED)
        world->stored = job->taking;
    job->is_taking = false;
    rollout_on_checkpoint(job->rollout, world->now, outcome);
    require(world, outcome != CHECKPOINT_IN_DOUBT || job->has_failed,
            "a leader that may have been deposed does not go on");
    require(world, job->has_failed || job->is_paused || !rollout_blocks_matching(job->rollout),
            "nothing is read while all matching waits");
}

static void take_report(struct world *world, struct message report) {
    struct job *job = &world->job;
    if (report.kind == BARRIER) {
        require(world, !job->barrier_reports++ || job->taking.done == report.time, "the tasks save one time");
        job->taking.done = report.time;
        return;
    }
    struct update *update = &job->state.updates[report.number - 1];
    require(world, update->time == UNKNOWN || update->time == report.time,
            "every task gives an update the same time");
    update->time = report.time;
    if (++job->timed_reports[report.number - 1] == world->task_count &&
        rollout_is_safe(job->rollout, report.number))
        job->unsent |= UINT64_C(1) << (report.number - 1);
}

static void step_coordinator(struct world *world) {
    struct job *job = &world->job;
    struct message report;
    while (receive(world, &job->tasks[below(world, world->task_count)].reports, &report))
        take_report(world, report);
    if (strikes(world, 150)) rollout_on_stop(job->rollout);
    rollout_on_disk(job->rollout, world->is_at_disk_limit);
    require(world, job->is_paused || !world->is_at_disk_limit, "nothing is read at the disk's limit");
    if (job->is_taking && job->barrier_reports == world->task_count) store(world);
    bool has_backlog = false;
    while (rollout_phase(job->rollout) == ROLLOUT_OPEN && strikes(world, 4) && commit(world)) {
        rollout_on_commit(job->rollout, job->state.update_count, (enum update_urgency)below(world, 3));
        has_backlog = !below(world, 3);
    }
    send_replies(world);
    rollout_on_tick(job->rollout, world->now, has_backlog, strikes(world, 30));
}

/* ---- Sources. */

static void step_source(struct world *world, size_t index) {
    struct job *job = &world->job;
    struct source *source = &job->sources[index];
    struct message message;
    for (size_t i = 0; i < world->task_count; i++) {
        if (job->tasks[i].inputs[index].tail - job->tasks[i].inputs[index].head >= ROOM) return;
    }
    if (!receive(world, &source->commands, &message)) {
        if (source->is_paused || source->next == (world->has_faults ? TIMES / 2 : TIMES)) return;
        message = (struct message){EVENT, source->routed_for, source->next++};
    } else if (message.kind == PAUSE || message.kind == RESUME) {
        source->is_paused = message.kind == PAUSE;
        return;
    } else if (message.kind == OFFER) {
        source->routed_for = message.number;
        message.time = time_max(message.time, source->next - 1);
    } else if (message.kind == BARRIER) {
        job->taking.next[index] = source->next;
    }
    for (size_t i = 0; i < world->task_count; i++) send(world, &job->tasks[i].inputs[index], message);
}

/* ---- Match tasks. */

static void schedule(struct world *world, struct match_task *task, event_time time) {
    task->times[task->known++] = time;
    safe_updates_on_offer(&task->safe, task->known, time);
    send(world, &task->reports, (struct message){TIMED, task->known, time});
}

static void match(struct world *world, const struct match_task *task, size_t source, event_time time) {
    uint64_t in_force = 0, *before = &world->in_force[source][time];
    for (size_t i = 0; i < task->known; i++) {
        if (task->times[i] >= time) continue;
        in_force |= UINT64_C(1) << world->job.state.updates[i].id;
        require(world, task->routed_for[source][time] > i,
                "an event was routed for each update that it is matched under");
    }
    require(world, !*before || *before == in_force + 1,
            "an event that is matched again meets the same updates");
    *before = in_force + 1;
    world->sent_mark = time_max(world->sent_mark, time);
}

static void take_input(struct world *world, struct match_task *task, size_t source, struct message message) {
    if (message.kind == EVENT) {
        task->routed_for[source][message.time] = (uint8_t)message.number;
        task->watermarks[source] = message.time + 1;
    } else if (message.kind == OFFER) {
        size_t index = message.number - 1;
        task->times[index] =
            task->copies[index]++ ? time_max(task->times[index], message.time) : message.time;
        if (task->copies[index] == world->source_count) schedule(world, task, task->times[index]);
    } else if (message.kind == RELEASE) {
        bool is_last_copy = true;
        task->releases[source]++;
        for (size_t i = 0; i < world->source_count; i++) is_last_copy &= task->releases[i] > task->released;
        task->released += is_last_copy;
        if (is_last_copy) safe_updates_on_release(&task->safe, message.number);
    } else {
        task->inputs[source].is_blocked = true;
    }
}

static void step_match_task(struct world *world, size_t index) {
    struct match_task *task = &world->job.tasks[index];
    size_t from = below(world, world->source_count);
    struct message message;
    for (uint64_t n = 1 + below(world, 4); n && receive(world, &task->inputs[from], &message); n--)
        take_input(world, task, from, message);
    event_time watermark = TIME_MAX;
    bool is_aligned = true;
    for (size_t i = 0; i < world->source_count; i++) {
        watermark = time_min(watermark, task->watermarks[i]);
        is_aligned &= task->inputs[i].is_blocked;
    }
    for (event_time limit = safe_updates_limit(&task->safe, task->done, watermark); task->done < limit;
         task->done++) {
        for (size_t i = 0; i < world->source_count; i++) {
            if ((i + (size_t)task->done) % world->task_count == index) match(world, task, i, task->done);
        }
    }
    if (!is_aligned) return;
    send(world, &task->reports, (struct message){BARRIER, 0, task->done});
    for (size_t i = 0; i < world->source_count; i++) task->inputs[i].is_blocked = false;
}

/* ---- The job. */

/* The parallelism may change, and updates that came in the meantime are among those that the tasks start
 * with. */
static void restart(struct world *world) {
    struct job *job = &world->job;
    for (size_t i = 0; job->has_stopped && !job->has_failed && i < job->state.update_count; i++)
        require(world, world->promised[job->state.updates[i].id] != UNKNOWN, "a stop answers every update");
    rollout_free(job->rollout);
    memset(job, 0, sizeof *job);
    world->task_count = 1 + below(world, TASKS_MAX);
    job->state = world->stored;
    job->floor = world->sent_mark;
    uint64_t kept = 0;
    for (size_t i = 0; i < world->source_count; i++)
        job->floor = time_max(job->floor, job->state.next[i] - 1);
    for (size_t i = 0; i < job->state.update_count; i++) {
        job->state.updates[i].at = job->state.updates[i].time;
        kept |= UINT64_C(1) << job->state.updates[i].id;
    }
    for (unsigned id = 0; id < world->id_count; id++)
        require(world, world->promised[id] == UNKNOWN || kept >> id & 1,
                "an update that was accepted is never lost");
    if (strikes(world, 2)) commit(world);
    job->offered = job->state.update_count;
    for (size_t i = 0; i < world->source_count; i++)
        job->sources[i].next = job->state.next[i], job->sources[i].routed_for = job->offered;
    for (struct match_task *task = job->tasks; task < job->tasks + world->task_count; task++) {
        task->safe = safe_updates_start(job->offered, true);
        task->done = job->state.done;
        memcpy(task->watermarks, job->state.next, sizeof task->watermarks);
        memset(task->routed_for, (int)job->offered, sizeof task->routed_for);
        for (size_t i = 0; i < job->offered; i++) schedule(world, task, job->state.updates[i].at);
    }
    job->rollout = rollout_new(world->interval, job->offered, carry_out, world);
    rollout_on_tick(job->rollout, world->now, false, false);
}

static void step(struct world *world) {
    uint64_t actor = below(world, 8);
    world->now += (event_time)below(world, 20) * MILLISECOND;
    world->is_disk_full =
        world->has_faults && world->is_disk_full != strikes(world, world->is_disk_full ? 150 : 400);
    world->is_at_disk_limit =
        world->has_faults && world->is_at_disk_limit != strikes(world, world->is_at_disk_limit ? 100 : 600);
    if (actor == 0) step_coordinator(world);
    if (actor > 0 && actor < 4) step_source(world, below(world, world->source_count));
    if (actor >= 4) step_match_task(world, below(world, world->task_count));
    if (world->job.has_failed || world->job.has_stopped || strikes(world, 600)) restart(world);
}

static bool has_settled(const struct world *world) {
    const struct job *job = &world->job;
    bool has_settled = true;
    for (size_t i = 0; i < world->task_count; i++) has_settled &= job->tasks[i].done > TIMES / 2;
    for (size_t i = 0; i < job->state.update_count; i++)
        has_settled &= world->promised[job->state.updates[i].id] != UNKNOWN;
    return has_settled;
}

static void run(struct world *world, uint64_t seed) {
    *world = (struct world){
        .seed = seed, .random = seed * 0x9e3779b97f4a7c15U, .sent_mark = -1, .has_faults = true};
    world->source_count = 1 + below(world, TASKS_MAX);
    world->interval = (event_time)(1 + below(world, 10)) * SECOND;
    for (size_t id = 0; id < UPDATES_MAX; id++) world->promised[id] = UNKNOWN;
    restart(world);
    for (int i = 0; i < FAULTY_STEPS; i++) step(world);
    world->has_faults = false;
    for (int i = 0; i < CALM_STEPS && !has_settled(world); i++) step(world);
    require(world, has_settled(world), "once faults end, every update is accepted and matching goes on");
    rollout_free(world->job.rollout);
}

int main(void) {
    const char *seeds = getenv("SEEDS");
    char *rest = NULL;
    uint64_t first = strtoull(seeds ? seeds : "1-10000", &rest, 10),
             last = *rest ? strtoull(rest + 1, NULL, 10) : first;
    struct world *world = malloc(sizeof *world);
    printf("1..1\n");
    for (uint64_t seed = first; world && seed <= last; seed++) run(world, seed);
    printf("%s 1 - rollout\n", world ? "ok" : "not ok");
    free(world);
    return 0;
}
