#include "patterns/runs/search.h"

#include "patterns/runs/budget.h"
#include "patterns/runs/transition.h"

enum { FRAME_BYTES_KEPT = 64 * 1024, NO_STEP = SEARCH_STEPS_MAX };

/* What comes of a way, unless it takes an entry. */
#define WAY_STAYS_OPEN SIZE_MAX
#define WAY_CLOSES (SIZE_MAX - 1)

/* A run on the path, which follows it in memory. The first is the empty one. */
struct frame {
    size_t last;     /* The entry that it took last; for the empty one, the start. */
    uint32_t rounds; /* Of the step that took it. */
    uint64_t untried, open;
};

struct search {
    struct runner *runner;
    struct event_log *log;
    const struct search_plan *plan;
    struct run_plan replay_plan;
    struct runs replay; /* Only to lead transition_of() to the replayed rule. */
    size_t frame_size;
    bool skips_dominated;

    /* It has one of these aims. */
    uint32_t taking_step;
    bool wants_any_run;
    const struct run_visitor *visitor;

    bool is_done;
    struct trail *taker;
    /* For each of the plan's bits: no entry between these two has it. The second has, or is the log's end. */
    struct range gaps[2 * SEARCH_STEPS_MAX];
};

static struct run *run_of(struct frame *frame) {
    return (struct run *)(frame + 1);
}

static struct frame *top_frame(const struct search *search) {
    const struct buffer *frames = &search->runner->frames;
    return (struct frame *)(frames->data + frames->size - search->frame_size);
}

/* ---- Following one way. */

static size_t scan(const struct search *search, size_t after, size_t end, uint64_t bit) {
    size_t at = after + 1;
    while (at < end && !(log_at(search->log, at)->bits & bit)) at++;
    search->runner->spent += (at - after) * COST_PASS_OVER;
    return at;
}

/* A loop's runs ask in turn for the same later entry, so the last answer spares most of each scan. */
static size_t next_with_bit(struct search *search, size_t after, uint64_t bit) {
    size_t length = log_length(search->log);
    struct range *gap = &search->gaps[__builtin_ctzll(bit)];
    if (!log_count(search->log, bit)) return length;
    if (after >= gap->to) {
        *gap = (struct range){after, scan(search, after, length, bit)};
    } else if (after < gap->from) {
        size_t found = scan(search, after, gap->from + 1, bit);
        *gap = (struct range){after, found > gap->from ? gap->to : found};
    }
    return gap->to;
}

static size_t next_with_any(struct search *search, size_t after, uint64_t bits) {
    size_t next = log_length(search->log);
    if (after + 1 == next || log_at(search->log, after + 1)->bits & bits) return after + 1;
    for (; bits; bits &= bits - 1) {
        size_t found = next_with_bit(search, after, bits & -bits);
        if (found < next) next = found;
    }
    return next;
}

static struct transition replay(struct search *search, const struct run *run, size_t index) {
    const struct log_entry *entry = log_at(search->log, index);
    struct evaluator *evaluator = search->runner->work->evaluator;
    uint64_t recalled = evaluator->events_recalled;
    evaluator->event = entry->event;
    struct transition transition = transition_of(search->runner, &search->replay, run, entry->bits);
    search->runner->spent += COST_VISIT + (evaluator->events_recalled - recalled) * COST_RECALL;
    return transition;
}

/* The next entry that matters to the run's open ways. It closes those that an interruption has. */
static size_t next_entry(struct search *search, struct run *run, size_t after) {
    const struct rule *rule = &search->plan->replayed;
    const struct state *state = run_state(rule, run);
    uint64_t bits = 0;
    for (uint32_t i = 0; i < state->guard_count; i++) bits |= rule->steps[state->guards[i]].where.gate;
    for (uint64_t ways = run->open; ways; ways &= ways - 1) {
        const struct way *way = &state->ways[__builtin_ctzll(ways)];
        if (way->kind != WAY_NEXT) {
            bits |= rule->steps[way->step].where.gate | rule->steps[way->step].until.gate;
        } else if (log_at(search->log, after)->bits & ENTRY_INTERRUPTED) {
            run->open &= ~(ways & -ways);
        } else {
            return after + 1;
        }
    }
    return next_with_any(search, after, bits);
}

static void close_gaps(const struct way *ways, struct run *run, event_time time) {
    for (uint64_t open = run->open; open; open &= open - 1) {
        if (time_add(run->trail->event->time, ways[__builtin_ctzll(open)].gap) <= time)
            run->open &= ~(open & -open);
    }
}

/* Returns the entry that the way takes. The ways that can close it are followed along with it. */
static size_t follow(struct search *search, struct frame *frame, unsigned way_index) {
    struct run *run = run_of(frame);
    const struct way *ways = run_state(&search->plan->replayed, run)->ways;
    uint64_t bit = UINT64_C(1) << way_index;
    run->open = bit | ways[way_index].yields_to | ways->supersedes;
    if (!run->trail) return replay(search, run, frame->last).took & bit ? frame->last : WAY_CLOSES;
    for (size_t at = frame->last; !budget_is_exceeded(search->runner);) {
        at = next_entry(search, run, at);
        if (search->plan->replayed.automaton.has_gaps)
            close_gaps(ways, run,
                       at < log_length(search->log) ? log_at(search->log, at)->event->time
                                                    : search->runner->work->evaluator->now);
        if (!(run->open & bit)) break;
        if (at == log_length(search->log)) return WAY_STAYS_OPEN;
        struct transition transition = replay(search, run, at);
        if (transition.took & bit) return at;
        run->open = transition.open;
        if (!(run->open & bit)) break;
    }
    return WAY_CLOSES;
}

/* ---- The path. */

static void push_start(struct search *search, size_t index) {
    struct frame *frame =
        memset(buffer_extend(&search->runner->frames, search->frame_size), 0, search->frame_size);
    frame->last = index;
    frame->untried = state_all_ways(search->plan->replayed.automaton.states);
    run_of(frame)->start = search->log->first_tick + index;
    run_of(frame)->start_time = log_at(search->log, index)->event->time;
}

static void push_longer(struct search *search, unsigned way_index, size_t index, uint32_t rounds) {
    const struct rule *rule = &search->plan->replayed;
    const struct log_entry *entry = log_at(search->log, index);
    char *room = buffer_extend(&search->runner->frames, search->frame_size);
    struct frame *frame = memcpy(room, room - search->frame_size, search->frame_size);
    struct run *run = run_of(frame);
    const struct way *way = &run_state(rule, run)->ways[way_index];
    if (run->trail) trail_retain(run->trail);
    run->trail =
        trail_retain(trail_extend(&search->runner->work->pool, run->trail, ++run->length, entry->event,
                                  search->log->first_tick + index, way->step, (uint8_t)way_index));
    run->state = way->target;
    run->silenced |= (entry->bits & ENTRY_TIMED_OUT) != 0;
    update_registers(&rule->steps[way->step], run);
    const struct state *state = run_state(rule, run);
    *frame = (struct frame){index, rounds, state->way_count ? state_all_ways(state) : 0, 0};
    search->runner->spent += COST_MAKE;
}

static void pop(struct search *search) {
    trail_release(&search->runner->work->pool, run_of(top_frame(search))->trail);
    search->runner->frames.size -= search->frame_size;
}

/* If not, it notes the run as one that has been tried. */
static bool is_dominated(const struct search *search, uint32_t step_index, size_t index, uint32_t rounds) {
    const struct search_step *step = &search->plan->steps[step_index];
    if (!search->skips_dominated || step->dominance == DOMINANCE_NONE) return false;
    struct log_visit *visit = &log_at(search->log, index)->visits[step_index];
    bool has_had_enough = step->dominance == DOMINANCE_AS_MANY_ROUNDS &&
                          (visit->rounds > rounds || visit->rounds >= step->enough_rounds);
    if (visit->search == search->log->searches && (visit->rounds == rounds || has_had_enough)) return true;
    *visit = (struct log_visit){search->log->searches, rounds};
    return false;
}

/* False if nothing that grows from the run by that way can be the taker that is wanted. */
static bool may_lead_to_taker(const struct search *search, const struct run *run, const struct way *way) {
    if (way->kind == WAY_SILENCE || way->step >= search->taking_step)
        return way->kind != WAY_SILENCE && way->step == search->taking_step;
    const struct search_step *step = &search->plan->steps[search->taking_step];
    struct evaluator *evaluator = search->runner->work->evaluator;
    uint64_t recalled = evaluator->events_recalled;
    uint32_t leaves = run->trail ? run->trail->step : 0;
    bool holds = true;
    for (size_t i = 0; i < step->early_test_count && holds; i++) {
        const struct early_test *test = &step->early_tests[i];
        if (test->reads_up_to < leaves || test->reads_up_to >= way->step) continue;
        evaluator->event = log_at(search->log, log_length(search->log) - 1)->event;
        evaluator->trail = run->trail;
        evaluator->registers = run->registers;
        holds = evaluate_condition(evaluator, test->condition);
        evaluator_forget(evaluator);
    }
    search->runner->spent += (evaluator->events_recalled - recalled) * COST_RECALL;
    return holds;
}

static bool is_taker(const struct search *search, const struct way *way, size_t index) {
    const struct search_plan *plan = search->plan;
    return way->step == search->taking_step && index + 1 == log_length(search->log) &&
           (way->step + 1U < plan->step_count || plan->replayed.automaton.states[way->target].completes);
}

/* If any run will do, the last way is tried first, since it leads out of a loop. */
static void try_next_way(struct search *search, struct frame *frame) {
    unsigned way_index = (unsigned)(search->wants_any_run ? 63 - __builtin_clzll(frame->untried)
                                                          : __builtin_ctzll(frame->untried));
    frame->untried &= ~(UINT64_C(1) << way_index);
    const struct way *way = &run_state(&search->plan->replayed, run_of(frame))->ways[way_index];
    if (search->taking_step != NO_STEP && !may_lead_to_taker(search, run_of(frame), way)) return;
    size_t index = follow(search, frame, way_index);
    uint32_t rounds = way->repeats ? frame->rounds + 1 : 1;
    if (index == WAY_CLOSES) return;
    if (index == WAY_STAYS_OPEN) {
        frame->open |= UINT64_C(1) << way_index;
        search->is_done = search->wants_any_run;
    } else if (is_taker(search, way, index)) {
        push_longer(search, way_index, index, rounds);
        search->taker = trail_retain(run_of(top_frame(search))->trail);
        search->is_done = true;
    } else if (!(log_at(search->log, index)->bits & ENTRY_USED) &&
               !is_dominated(search, way->step, index, rounds)) {
        push_longer(search, way_index, index, rounds);
    }
}

static void try_start(struct search *search, size_t index) {
    push_start(search, index);
    while (search->runner->frames.size) {
        struct frame *frame = top_frame(search);
        search->is_done |= budget_is_exceeded(search->runner);
        if (frame->untried && !search->is_done) {
            try_next_way(search, frame);
            continue;
        }
        run_of(frame)->open = frame->open;
        if (frame->open && search->visitor && !search->is_done)
            search->is_done = !search->visitor->visit(search->visitor->context, run_of(frame));
        pop(search);
    }
}

/* ---- Searches. */

/* The aim must have been set. Returns the entry at whose start it was done, or `to`. */
static size_t run_search(struct search *search, const struct runs *runs, size_t from, size_t to) {
    /* What it costs to find a start ended is earned by its removal, which comes only once. */
    enum { EARNED_BY_START = 256 * COST_VISIT };
    struct runner *runner = search->runner;
    const struct event *current = runner->work->evaluator->event;
    search->log = runs->log;
    search->plan = runs->plan->rule->search;
    search->replay_plan.rule = &search->plan->replayed;
    search->replay.plan = &search->replay_plan;
    search->frame_size = sizeof(struct frame) + runs->plan->run_size;
    search->skips_dominated &= !(search->plan->has_sums && log_count(runs->log, ENTRY_IRREGULAR));
    if (!++runs->log->searches) runs->log->searches++;
    size_t index = from;
    for (; index < to; index++) {
        uint64_t before = runner->spent += COST_PASS_OVER;
        if (log_at(runs->log, index)->bits & ENTRY_STARTS) try_start(search, index);
        if (search->is_done) break;
        if (search->wants_any_run) runner->spent -= MIN(runner->spent - before, EARNED_BY_START);
    }
    runner->work->evaluator->event = current;
    if (runner->frames.capacity > FRAME_BYTES_KEPT) buffer_fini(&runner->frames);
    return index;
}

struct trail *search_taker(struct runner *runner, const struct runs *runs, uint32_t step) {
    struct search search = {runner, .skips_dominated = true, .taking_step = step};
    run_search(&search, runs, 0, log_length(runs->log));
    return search.taker;
}

size_t search_first_start(struct runner *runner, const struct runs *runs) {
    struct search search = {runner, .skips_dominated = true, .taking_step = NO_STEP, .wants_any_run = true};
    return run_search(&search, runs, 0, log_length(runs->log));
}

void search_runs(struct runner *runner, const struct runs *runs, const struct run_visitor *visitor) {
    struct search search = {runner, .skips_dominated = !visitor->wants_dominated, .taking_step = NO_STEP,
                            .visitor = visitor};
    run_search(&search, runs, visitor->from, visitor->to);
}
