/* Decides how far a match task may go: alone, or in a round with the others.
 *
 * When some rule has an action or is read by another, the rules are sorted into levels, and the tasks work in
 * rounds. They exchange their progress, and all take one bound: the least watermark, the next update, or the
 * earliest waiting event plus the least `after` in a cycle of rules. Each level runs to the bound, and its
 * actions and alerts are exchanged before the next level starts. */
#include "cep/operators/match/worker.h"
#include "streams/transport/batch.h"

struct progress {
    event_time limit;    /* The sender has every event before it. */
    event_time earliest; /* Of its events and deadlines. */
    event_time latest_alert;
    uint64_t is_over; /* Its input has ended, and it has handled all of it. */
};

const struct broadcast_type progress_type = {.name = "progress", .plain_size = sizeof(struct progress)};
const struct broadcast_type level_done_type = {.name = "level done", .plain_size = sizeof(uint64_t)};

static void send_progress(struct worker *worker) {
    struct progress progress = {pull_events(worker), matcher_earliest_deadline(worker->matcher),
                                worker->latest_alert, worker->done >= worker->watermark};
    progress.earliest = time_min(progress.earliest, send_unread(worker));
    if (worker->pulled.size)
        progress.earliest =
            time_min(progress.earliest, ((const struct batch_item *)worker->pulled.data)->time);
    worker->round.phase = AWAITING_PROGRESS;
    stage_hold_input(worker->stage, progress.limit < open_until(worker) || worker->barrier);
    stage_broadcast(worker->stage, &progress_type, &progress);
}

static void finish_level(struct worker *worker, uint32_t level, event_time time) {
    worker->shared->totals->pending += matcher_finish(worker->matcher, level, time);
}

void drive(struct worker *worker) {
    while (worker->round.phase == BETWEEN_ROUNDS && !stage_failed(worker->stage)) {
        apply_due_updates(worker);
        report_finished_members(worker);
        event_time limit = open_until(worker);
        bool is_behind = worker->done < limit,
             must_finish = worker->has_ended && !worker->ending.stopped && !worker->round.is_last;
        if (is_behind) begin_time(worker, time_min(limit, next_update_time(worker)));
        if (worker->active_rules->has_rounds && (is_behind || must_finish)) {
            send_progress(worker);
        } else if (is_behind) {
            event_time bound =
                time_min(worker->remote ? pull_events(worker) : limit, next_update_time(worker));
            run_level(worker, 0, bound);
            reach(worker, bound);
        } else {
            if (must_finish) finish_level(worker, 0, closing_time(worker));
            if (worker->has_ended || (worker->barrier && worker->barrier->is_final))
                report_all_limits(worker);
            if (worker->barrier) save_worker(worker, worker->barrier);
            worker->barrier = NULL;
            stage_hold_input(worker->stage, false);
            if (worker->has_ended) stage_end(worker->stage, worker->ending);
            return;
        }
    }
}

/* Runs levels until one has effects that the others must hear of before they go on. */
static void run_levels(struct worker *worker) {
    struct round *round = &worker->round;
    while (round->level < worker->active_rules->level_count) {
        uint32_t level = round->level++;
        run_level(worker, level, round->bound);
        if (round->is_last) finish_level(worker, level, round->closing_time);
        if (!worker->level_has_effects[level]) continue;
        round->phase = AWAITING_LEVEL;
        stage_broadcast(worker->stage, &level_done_type, &(uint64_t){level});
        return;
    }
    round->phase = BETWEEN_ROUNDS;
    reach(worker, round->bound);
    drive(worker);
}

/* An action on a circle cannot take effect sooner than its delay after the earliest thing that might cause
 * it. An update that some task has not heard of yet is later than that task's limit, so all take the same
 * bound. */
void on_progress(void *self, const struct broadcast *copies, size_t count) {
    struct worker *worker = self;
    struct progress all = {next_update_time(worker), TIME_MAX, TIME_MIN, true};
    for (size_t i = 0; i < count; i++) {
        const struct progress *one = copies[i].event;
        all = (struct progress){time_min(all.limit, one->limit), time_min(all.earliest, one->earliest),
                                time_max(all.latest_alert, one->latest_alert), all.is_over && one->is_over};
    }
    INVARIANT(worker->round.phase == AWAITING_PROGRESS);
    worker->round = (struct round){
        .bound = time_min(all.limit, time_add(time_add(all.earliest, worker->active_rules->least_delay), 1)),
        .is_last = all.is_over};
    if (all.is_over) worker->round.closing_time = time_max(all.latest_alert, closing_time(worker));
    run_levels(worker);
}

void on_level_done(void *self, const struct broadcast *copies, size_t count) {
    (void)copies;
    (void)count;
    INVARIANT(((struct worker *)self)->round.phase == AWAITING_LEVEL);
    run_levels(self);
}
