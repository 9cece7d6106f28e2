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

static void abandon_incidents(struct matcher *matcher, const struct version *version,
                              enum resolve_reason reason, bool is_in_turn) {
    struct key_state *key;
    for (size_t at = 0; version->has_monitor && (key = keys_next(version, &at));) {
        monitor_abandon(&matcher->reporter, key, reason, is_in_turn);
        keys_put(matcher->store, key);
    }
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

static void delete_idle_keys(struct matcher *matcher, const struct version *version) {
    GPtrArray *idle = g_ptr_array_new();
    struct key_state *key;
    for (size_t at = 0; (key = keys_next(version, &at));) {
        if (!runs_count(key_runs(key)) && !monitor_is_needed(key)) g_ptr_array_add(idle, key);
    }
    for (guint i = idle->len; i--;) keys_delete(matcher->store, idle->pdata[i]);
    g_ptr_array_unref(idle);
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
    keys_configure(matcher->store, version, is_new);
    if (member->retiring && !version->finished) g_ptr_array_add(matcher->retiring, version);
}

/* A successor on another level is at another time, so the matches that the old version has yet to finish
 * cannot be subject to it. */
static void retire(struct matcher *matcher, struct version *old, struct version *successor) {
    old->successor = successor;
    if (successor && successor->member.rule->input_version == old->member.rule->input_version) {
        if (old->has_just_retired && old->has_monitor) monitors_inherit(&matcher->reporter, old, successor);
        if (successor->has_monitor && successor->level == old->level) old->heir = successor;
    } else if (old->has_just_retired) {
        abandon_incidents(matcher, old, successor ? REASON_CHANGED : REASON_DELETED, false);
    }
    if (old->has_monitor) delete_idle_keys(matcher, old);
}

void matcher_add_levels(struct matcher *matcher, uint32_t count) {
    while (matcher->levels->len < count) {
        struct level *level = alloc_bytes(sizeof *level);
        *level = (struct level){.reached = TIME_MIN, .waiting = g_ptr_array_new(), .instant = TIME_MAX};
        g_ptr_array_add(matcher->levels, level);
    }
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
    for (guint i = 0; i < matcher->retiring->len; i++) {
        struct version *old = matcher->retiring->pdata[i];
        retire(matcher, old, g_hash_table_lookup(current, old->member.rule->variable));
    }
    uint64_t dropped = 0;
    for (size_t slot = 0; slot < gone_count; slot++) {
        if (!gone[slot]) continue;
        const struct version *successor = g_hash_table_lookup(current, gone[slot]->member.rule->variable);
        gone[slot]->member.is_read = successor && successor->member.is_read;
        abandon_incidents(matcher, gone[slot], successor ? REASON_CHANGED : REASON_DELETED, false);
        dropped += keys_clear(matcher->store, gone[slot]);
        late_guards_clear(matcher->late_guards, gone[slot]);
        absences_clear(matcher->reporter.absences, gone[slot]);
        free(gone[slot]);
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
        abandon_incidents(matcher, version, REASON_DISABLED, is_in_turn);
        dropped += keys_clear(matcher->store, version);
    }
    return dropped;
}

uint32_t matcher_take_finished(struct matcher *matcher) {
    for (guint i = 0; i < matcher->retiring->len; i++) {
        struct version *version = matcher->retiring->pdata[i];
        if (version->keys.count) continue;
        g_ptr_array_remove_index_fast(matcher->retiring, i);
        version->finished = true;
        return version->member.serial;
    }
    return 0;
}

/* No more of a backlog can come, so the deadlines that the clocks have yet to reach are real. */
static void catch_up_all(struct matcher *matcher, const struct version *version, event_time time) {
    GPtrArray *behind = g_ptr_array_new();
    struct key_state *key;
    for (size_t at = 0; (key = keys_next(version, &at));) {
        if (key_is_behind(key)) g_ptr_array_add(behind, key);
    }
    for (guint i = 0; i < behind->len; i++) catch_up(matcher, behind->pdata[i], time);
    g_ptr_array_unref(behind);
}

uint64_t matcher_finish(struct matcher *matcher, uint32_t level, event_time time) {
    uint64_t pending = 0;
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        const struct version *version = matcher->versions->pdata[slot];
        if (version && version->member.level == level) catch_up_all(matcher, version, time);
    }
    matcher_advance(matcher, level, time);
    matcher->work.evaluator->now = time;
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (!version || version->member.level != level) continue;
        struct key_state *key;
        for (size_t at = 0; (key = keys_next(version, &at));) {
            pending +=
                runs_count_with_deadline(key_runs(key)) + (key->monitor && monitor_is_pending(key->monitor));
            runs_clear(matcher->runner, key_runs(key), key);
        }
        pending += keys_clear(matcher->store, version); /* Only compact starts are left to count. */
    }
    return pending;
}
