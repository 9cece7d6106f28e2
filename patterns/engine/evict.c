/* What the matcher gives up at its limits. It drops whole keys, so that no match comes out with events
 * missing. */
#include <stdlib.h>

#include "patterns/engine/engine.h"

static void report_eviction(const struct matcher *matcher, const struct key_state *key, bool is_for_memory,
                            uint64_t count) {
    matcher->options.on_eviction(matcher->options.context,
                                 &(struct eviction){key_rule(key), key_name(key), is_for_memory, count,
                                                    *evaluator_present(matcher->work.evaluator)});
}

void evict_runs(struct matcher *matcher, struct key_state *key) {
    report_eviction(matcher, key, false, runs_count(key_runs(key)));
    runs_clear(matcher->runner, key_runs(key), key);
}

/* The key may be on another level than the one that is running, so its queued matches are lost too. */
static void evict_key(struct matcher *matcher, struct key_state *key) {
    report_eviction(matcher, key, true,
                    runs_count(key_runs(key)) + runs_queued(key_runs(key)) + (key->monitor != NULL));
    monitor_abandon(&matcher->reporter, key, REASON_NO_DATA, false);
    keys_delete(matcher->store, key);
    runner_collect(matcher->runner);
}

static uint64_t weight_of(const struct key_state *key) {
    return sizeof *key + monitor_weight(key->monitor) + runs_weight(key_runs(key));
}

static struct version *heaviest_version(const struct matcher *matcher) {
    struct version *heaviest = NULL;
    uint64_t most = 0;
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        const struct key_state *key;
        uint64_t weight = 0;
        for (size_t at = 0; version && (key = keys_next(version, &at));) weight += weight_of(key);
        if (weight <= most) continue;
        most = weight;
        heaviest = version;
    }
    return heaviest;
}

struct weighed {
    struct key_state *key;
    uint64_t weight;
};

static int heaviest_first(const void *left, const void *right) {
    const struct weighed *a = left, *b = right;
    return (a->weight < b->weight) - (a->weight > b->weight);
}

/* It goes down to four fifths of the limit, so that its look at every key is paid for by what it frees. */
void evict_for_memory(struct matcher *matcher) {
    struct key_store *store = matcher->store;
    size_t goal = matcher->options.bytes_max / 5 * 4;
    while (keys_bytes(store) > goal && late_guards_oldest(matcher->late_guards))
        late_guards_remove(matcher->late_guards, late_guards_oldest(matcher->late_guards));
    struct absences *absences = matcher->reporter.absences;
    while (keys_bytes(store) > goal && absences_oldest(absences))
        absences_remove(absences, absences_oldest(absences));
    if (keys_bytes(store) <= matcher->options.bytes_max) return;
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        if (matcher->versions->pdata[slot]) keys_expand_starts(store, matcher->versions->pdata[slot]);
    }
    runner_collect(matcher->runner);
    if (keys_bytes(store) <= matcher->options.bytes_max) return;
    for (struct version *version; keys_bytes(store) > goal && (version = heaviest_version(matcher));) {
        struct weighed *keys = alloc_zeroed(version->keys.count, sizeof *keys);
        struct key_state *key;
        size_t count = 0;
        for (size_t at = 0; (key = keys_next(version, &at));)
            keys[count++] = (struct weighed){key, weight_of(key)};
        qsort(keys, count, sizeof *keys, heaviest_first);
        for (size_t i = 0; i < count && keys_bytes(store) > goal; i++) evict_key(matcher, keys[i].key);
        free(keys);
    }
}
