/* Keeps a matcher within its limit of memory, and does the storage's work that can wait.
 *
 * A slab is held until all its blocks are free, so evicting need not lower what is held. It does make room
 * for what comes next, though. So the limit is put on what is taken, and is lowered steeply once more than
 * the limit is held. */
#include "patterns/engine/engine.h"
#include "patterns/engine/saved.h"

enum { STEEPNESS = 8, EVICTED_AT_ONCE_BYTES = 4 << 20, STEPS_PER_TIDY = 1024, STEPS_PER_CHECK = 16 };
enum { WRITTEN_AT_ONCE = 256 };

static size_t unwritten_bytes(const struct matcher *matcher) {
    return matcher->options.storage->unwritten_bytes(matcher->options.storage->map);
}

static struct store_bytes all_bytes(const struct matcher *matcher) {
    struct store_bytes bytes = keys_bytes(matcher->store);
    size_t other = entries_bytes(matcher->entries) + unwritten_bytes(matcher);
    return (struct store_bytes){bytes.taken + other, bytes.held + other, bytes.spare};
}

static size_t goal_of(const struct matcher *matcher) {
    return matcher->options.bytes_max / (STEEPNESS + 1) * STEEPNESS;
}

static size_t pressure_of(const struct matcher *matcher, struct store_bytes bytes) {
    return bytes.taken + STEEPNESS * (bytes.held - MIN(bytes.held, goal_of(matcher)));
}

static size_t step_of(const struct matcher *matcher) {
    return MIN(matcher->options.bytes_max / 16, EVICTED_AT_ONCE_BYTES);
}

static size_t write_and_measure(struct matcher *matcher, size_t unwritten_max) {
    if (unwritten_bytes(matcher) > unwritten_max)
        matcher->options.storage->write(matcher->options.storage->map);
    return pressure_of(matcher, all_bytes(matcher));
}

/* What is retained for late events goes first, since it is seldom read. Two looks at every key evict all that
 * can be. */
static void evict(struct matcher *matcher) {
    size_t step = step_of(matcher), goal = goal_of(matcher) - step;
    size_t pressure = write_and_measure(matcher, step / 4);
    for (size_t i = 0; i < RETENTIONS; i++) {
        while (pressure > goal && retention_evict(matcher->retentions[i]))
            pressure = write_and_measure(matcher, step / 4);
    }
    double share = (double)step / (double)(pressure + 1);
    for (double looked_at = 0; pressure > goal && looked_at < 2; looked_at += share) {
        share = CLAMP(looked_at / 2, share, 1);
        if (!step) share = 1;
        keys_evict_share(matcher->store, share);
        pressure = write_and_measure(matcher, step / 4);
    }
    matcher->pressure_left = pressure > goal && step ? pressure : 0;
}

/* If the goal was out of reach, it tries again only after some growth. */
static void check(struct matcher *matcher) {
    struct store_bytes bytes = all_bytes(matcher);
    size_t pressure = pressure_of(matcher, bytes), step = step_of(matcher);
    matcher->pressure_left = MIN(matcher->pressure_left, pressure);
    if (pressure > MAX(goal_of(matcher), matcher->pressure_left + matcher->pressure_left / 8)) {
        evict(matcher);
        bytes = all_bytes(matcher);
    }
    if (step && bytes.spare > 2 * step && bytes.held + bytes.spare > matcher->options.bytes_max)
        keys_trim(matcher->store);
    matcher->next_check_bytes = matcher->work.pool.bytes_taken + step / STEPS_PER_CHECK;
}

static bool tidy(struct matcher *matcher) {
    if (entries_are_unused(matcher->entries)) return false;
    bool has_more = entries_tidy(matcher->entries);
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (!version || !version_has_entries(version)) continue;
        keys_expire_cold(matcher->store, version);
        for (size_t i = 0; i < RETENTIONS; i++) retention_tidy(matcher->retentions[i], version);
    }
    keys_recount_cold(matcher->store);
    return has_more;
}

void keep_within_limit(struct matcher *matcher) {
    if (!matcher->options.storage) {
        matcher->next_check_bytes = matcher->next_check_step = SIZE_MAX;
        return;
    }
    if (matcher->steps >= matcher->next_tidy_step) {
        tidy(matcher);
        matcher->next_tidy_step = matcher->steps + STEPS_PER_TIDY;
    }
    check(matcher);
    matcher->next_check_step = matcher->steps + (step_of(matcher) ? STEPS_PER_CHECK * STEPS_PER_CHECK : 0);
}

bool is_near_limit(const struct matcher *matcher) {
    return matcher->options.storage && all_bytes(matcher).held > matcher->options.bytes_max / 2;
}

bool matcher_tidy(struct matcher *matcher) {
    bool has_more = tidy(matcher);
    check(matcher);
    return has_more;
}

void matcher_trim(struct matcher *matcher) {
    keys_sweep_now(matcher->store);
    keys_trim(matcher->store);
}

struct matcher_usage matcher_usage(const struct matcher *matcher) {
    struct store_bytes bytes = all_bytes(matcher);
    struct matcher_usage usage = {.bytes = bytes.held + bytes.spare,
                                  .loads = keys_count_loads(matcher->store)};
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        const struct version *version = matcher->versions->pdata[slot];
        if (!version) continue;
        const struct space *keys = &version->spaces[SPACE_KEYS];
        usage.cold_keys += space_cold(keys) - keys->lists[LIST_SILENT].cold +
                           space_estimate_silent(keys, version->level->reached);
    }
    return usage;
}

size_t matcher_count_unwritten(const struct matcher *matcher) {
    size_t count = keys_count_dirty(matcher->store);
    for (size_t i = 0; i < RETENTIONS; i++) count += retention_count_unwritten(matcher->retentions[i]);
    return count;
}

void write_if_much(struct matcher *matcher) {
    if (unwritten_bytes(matcher) > CLAMP(matcher->options.bytes_max / 16, 1 << 20, 256 << 20))
        matcher->options.storage->write(matcher->options.storage->map);
}

/* Changes are usually left for the checkpoint's own thread to write. */
bool matcher_write_some(struct matcher *matcher) {
    size_t count = keys_write(matcher->store, WRITTEN_AT_ONCE);
    for (size_t i = 0; i < RETENTIONS; i++) count += retention_write(matcher->retentions[i], WRITTEN_AT_ONCE);
    write_if_much(matcher);
    return count;
}
