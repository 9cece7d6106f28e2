/* How the matcher takes on, rewords, retires and drops versions of rules. */
#include <stdlib.h>

#include "patterns/engine/engine.h"

struct version *version_by_serial(const struct matcher *matcher, uint64_t serial) {
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (version && version->member.serial == serial) return version;
    }
    return NULL;
}

struct abandoning {
    struct matcher *matcher;
    enum resolve_reason reason;
    bool is_in_turn;
};

static void abandon_and_delete(void *context, struct key_state *key) {
    const struct abandoning *abandoning = context;
    monitor_abandon(&abandoning->matcher->reporter, key, abandoning->reason, abandoning->is_in_turn);
    if (!runs_are_needed(key_runs(key))) {
        keys_delete(abandoning->matcher->store, key);
    } else {
        keys_put(abandoning->matcher->store, key);
    }
}

/* Resolves the incidents too. Returns how many runs and queued matches the keys had. */
static uint64_t drop_keys(struct version *version, struct abandoning abandoning) {
    if (version->incident_count)
        visit_keys(
            abandoning.matcher, version,
            &(struct key_visitor){abandon_and_delete, NULL, &abandoning, .wants_only_incidents = true});
    struct dropped_counts dropped = keys_clear(abandoning.matcher->store, version);
    return dropped.starts + dropped.others;
}

static void move_timers(const struct version *version, struct level *level) {
    struct key_state *key;
    for (size_t at = 0; (key = keys_next(version, &at));) {
        if (!timer_is_set(&key->deadline)) continue;
        event_time due = timers_due(&version->level->deadlines, &key->deadline);
        timers_set(&version->level->deadlines, &key->deadline, TIME_MAX);
        timers_set(&level->deadlines, &key->deadline, due);
    }
}

static void update_version(struct matcher *matcher, struct version *version, const struct member *member) {
    const struct rule *rule = member->rule;
    struct level *level = matcher->levels->pdata[member->level];
    bool is_new = !version->level, is_reworded = version->member.rule != rule;
    if (member->retiring || is_reworded || version->level != level)
        keys_expand_starts(matcher->store, version);
    if (version->level != level) move_timers(version, level);
    if (is_reworded) version->may_lack_fields |= rule_keeps_more(rule, version->member.rule);
    version->has_just_retired = member->retiring && !version->member.retiring;
    version->successor = version->heir = NULL;
    version->member = *member;
    version->level = level;
    version->is_on = switch_memo_for(rule->variable);
    version->has_pattern = rule->ir->pattern;
    version->has_monitor = rule->has_monitor;
    version->has_filter = rule->filter_rest;
    version->plan = run_plan_of(matcher->runner, rule, member->retiring);
    version->has_guards = version->plan.guard_gates;
    keys_configure(matcher->store, version, is_new);
    for (size_t i = 0; i < RETENTIONS; i++) retention_configure(matcher->retentions[i], version);
    if (member->retiring && !version->finished) g_ptr_array_add(matcher->retiring, version);
}

static bool is_inherited(const struct version *old) {
    return old->successor && old->successor->member.rule->input_version == old->member.rule->input_version;
}

static void retire_key(void *self, struct key_state *key) {
    struct matcher *matcher = self;
    struct version *successor = key->version->successor;
    if (is_inherited(key->version)) {
        monitor_inherit(&matcher->reporter, key, successor);
    } else {
        monitor_abandon(&matcher->reporter, key, successor ? REASON_CHANGED : REASON_DELETED, false);
    }
    (runs_are_needed(key_runs(key)) || monitor_is_needed(key) ? keys_put : keys_delete)(matcher->store, key);
}

/* A successor on another level is at another time, so the matches that the old version has yet to finish
 * cannot be subject to it. */
static void retire(struct matcher *matcher, struct version *old, struct version *successor) {
    old->successor = successor;
    bool has_heir = is_inherited(old) && successor->has_monitor;
    if (old->has_just_retired && old->has_monitor) {
        if (has_heir) keys_reserve(successor, old->keys.count);
        visit_keys(matcher, old, &(struct key_visitor){retire_key, NULL, matcher, .takes_memory = has_heir});
    }
    if (has_heir && successor->level == old->level) old->heir = successor;
}

void matcher_add_levels(struct matcher *matcher, uint32_t count) {
    while (matcher->levels->len < count) {
        struct level *level = alloc_bytes(sizeof *level);
        *level = (struct level){
            .cold_due = TIME_MAX, .reached = TIME_MIN, .waiting = g_ptr_array_new(), .instant = TIME_MAX};
        g_ptr_array_add(matcher->levels, level);
    }
}

static uint64_t drop_version(struct matcher *matcher, struct version *version,
                             const struct version *successor) {
    version->member.is_read = successor && successor->member.is_read;
    version->successor = version->heir = NULL;
    for (size_t i = 0; i < RETENTIONS; i++) retention_clear(matcher->retentions[i], version);
    uint64_t dropped =
        drop_keys(version, (struct abandoning){matcher, successor ? REASON_CHANGED : REASON_DELETED, false});
    free(version);
    return dropped;
}

uint64_t matcher_set_rules(struct matcher *matcher, const struct active_rules *active_rules) {
    GPtrArray *versions = matcher->versions;
    gsize gone_count = 0;
    struct version **gone = (struct version **)g_ptr_array_steal(versions, &gone_count);
    GHashTable *current = g_hash_table_new(NULL, NULL); /* The versions that start matches, by variable. */
    matcher_add_levels(matcher, active_rules->level_count);
    g_ptr_array_set_size(matcher->retiring, 0);
    for (size_t i = 0; i < active_rules->count; i++) {
        const struct member *member = &active_rules->members[i];
        struct version *version = member->slot < gone_count ? gone[member->slot] : NULL;
        if (version && version->member.serial == member->serial) {
            gone[member->slot] = NULL;
        } else {
            version = alloc_aligned(LINE_BYTES, sizeof *version);
            *version = (struct version){.member = *member};
        }
        if (member->slot >= versions->len) g_ptr_array_set_size(versions, (gint)member->slot + 1);
        versions->pdata[member->slot] = version;
        update_version(matcher, version, member);
        if (!member->retiring) g_hash_table_insert(current, (void *)member->rule->variable, version);
    }
    /* A compact start finds its version by the slot, so those that have lost theirs go before any eviction.
     */
    uint64_t dropped = 0;
    for (size_t slot = 0; slot < gone_count; slot++) {
        if (gone[slot] && !gone[slot]->has_monitor)
            dropped += drop_version(matcher, g_steal_pointer(&gone[slot]), NULL);
    }
    keys_recount_cold(matcher->store);
    for (guint i = 0; i < matcher->retiring->len; i++) {
        struct version *old = matcher->retiring->pdata[i];
        retire(matcher, old, g_hash_table_lookup(current, old->member.rule->variable));
    }
    for (size_t slot = 0; slot < gone_count; slot++) {
        if (gone[slot])
            dropped += drop_version(matcher, gone[slot],
                                    g_hash_table_lookup(current, gone[slot]->member.rule->variable));
    }
    g_hash_table_unref(current);
    g_free(gone);
    return dropped;
}

uint64_t matcher_drop(struct matcher *matcher, const struct variable *rule, uint32_t level, bool is_in_turn) {
    uint64_t dropped = 0;
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (!version || version->member.rule->variable != rule || version->member.level != level) continue;
        dropped += drop_keys(version, (struct abandoning){matcher, REASON_DISABLED, is_in_turn});
    }
    return dropped;
}

uint32_t matcher_take_finished(struct matcher *matcher) {
    for (guint i = 0; i < matcher->retiring->len; i++) {
        struct version *version = matcher->retiring->pdata[i];
        keys_expire_cold(matcher->store, version);
        if (version->keys.count || space_cold(&version->spaces[SPACE_KEYS])) continue;
        g_ptr_array_remove_index_fast(matcher->retiring, i);
        version->finished = true;
        return version->member.serial;
    }
    return 0;
}

struct finishing {
    struct matcher *matcher;
    event_time time;
    uint64_t pending;
};

static bool is_not_behind(void *context, struct key_header header) {
    (void)context;
    return !header.is_behind;
}

/* No more of a backlog can come, so the deadlines that the clocks have yet to reach are real. */
static void catch_up_if_behind(void *context, struct key_state *key) {
    const struct finishing *finishing = context;
    if (key_is_behind(key)) catch_up(finishing->matcher, key, finishing->time);
}

static bool count_cold(void *finishing, struct key_header header) {
    ((struct finishing *)finishing)->pending += header.pending;
    return true;
}

static void count_and_clear(void *context, struct key_state *key) {
    struct finishing *finishing = context;
    finishing->pending += key_count_pending(key);
    runs_clear(finishing->matcher->runner, key_runs(key), key);
}

uint64_t matcher_finish(struct matcher *matcher, uint32_t level, event_time time) {
    struct finishing finishing = {matcher, time, 0};
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (version && version->member.level == level)
            visit_keys(matcher, version,
                       &(struct key_visitor){catch_up_if_behind, is_not_behind, .context = &finishing});
    }
    matcher_advance(matcher, level, time);
    matcher->work.evaluator->now = time;
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (!version || version->member.level != level) continue;
        visit_keys(matcher, version,
                   &(struct key_visitor){count_and_clear, count_cold, .context = &finishing});
        finishing.pending += keys_clear(matcher->store, version).starts;
    }
    return finishing.pending;
}
