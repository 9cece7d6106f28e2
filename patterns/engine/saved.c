/* The summary:
 *
 *     | entries | last number of each retention | ( serial | runs | starts | incidents | its spaces )... |
 *
 * Format 2 has, for each member that has keys: its serial, their number, and for each key
 *
 *     | name | number of runs and queued matches | size of its state | state |
 */
#include "patterns/engine/saved.h"

#include "base/containers/hash.h"
#include "patterns/engine/engine.h"

void matcher_save(struct matcher *matcher, struct buffer *summary) {
    keys_sweep_now(matcher->store);
    while (matcher_write_some(matcher)) {
    }
    entries_save(matcher->entries, summary);
    for (size_t i = 0; i < RETENTIONS; i++) wire_put(summary, retention_last_number(matcher->retentions[i]));
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (!version || !version_has_entries(version)) continue;
        wire_put(summary, version->member.serial);
        wire_put(summary, version->run_count);
        wire_put(summary, keys_count_starts(matcher->store, version));
        wire_put(summary, version->incident_count);
        for (size_t i = 0; i < SPACE_COUNT; i++) space_save(&version->spaces[i], summary);
    }
}

/* `matcher` may be NULL. */
static void read_head(struct matcher *matcher, struct entries *entries, struct wire *summary) {
    entries_load(entries, summary);
    for (size_t i = 0; i < RETENTIONS; i++) {
        uint64_t last = wire_get(summary);
        if (matcher) retention_number_after(matcher->retentions[i], last);
    }
}

struct saved_version {
    uint64_t serial, run_count, start_count, incident_count;
    struct space spaces[SPACE_COUNT];
};

/* `saved` is zeroed at first, and has to be given until it returns false. */
static bool next_version(struct wire *summary, struct saved_version *saved) {
    for (size_t i = 0; i < SPACE_COUNT; i++) space_fini(&saved->spaces[i]);
    if (!wire_has_more(summary)) return false;
    *saved = (struct saved_version){.serial = wire_get(summary)};
    saved->run_count = wire_get(summary);
    saved->start_count = wire_get(summary);
    saved->incident_count = wire_get(summary);
    for (size_t i = 0; i < SPACE_COUNT; i++) space_load(&saved->spaces[i], summary);
    return !summary->failed || next_version(summary, saved);
}

void matcher_restore(struct matcher *matcher, struct wire *summary) {
    read_head(matcher, matcher->entries, summary);
    for (struct saved_version saved = {0}; next_version(summary, &saved);) {
        struct version *version = version_by_serial(matcher, saved.serial);
        if (!wire_expect(summary, version && !version_has_entries(version)) || !version) continue;
        version->run_count = saved.run_count;
        version->incident_count = saved.incident_count;
        version->has_evicted_retained = true;
        for (size_t i = 0; i < SPACE_COUNT; i++)
            entries_adopt(matcher->entries, &version->spaces[i], &saved.spaces[i]);
    }
}

struct importing {
    struct matcher *matcher;
    struct ownership ownership;
    struct version *version;
    enum version_space space;
};

static bool import_entry(void *context, const struct entry *entry) {
    const struct importing *importing = context;
    struct version *version = importing->version;
    if (!importing->ownership.owns(importing->ownership.context, entry->hash)) return true;
    entries_put(importing->matcher->entries, &version->spaces[importing->space], entry, NULL);
    entries_mark_cold(importing->matcher->entries, &version->spaces[importing->space], entry);
    if (importing->space == SPACE_KEYS) {
        struct key_header header = key_header_read(&(struct wire){entry->value, false});
        version->run_count += header.run_count;
        version->incident_count += header.has_incident;
    }
    write_if_much(importing->matcher);
    return true;
}

void matcher_import(struct matcher *matcher, struct wire *summary, const struct storage *storage,
                    struct ownership ownership) {
    struct entries *entries = entries_new(storage, 0);
    read_head(matcher, entries, summary);
    for (struct saved_version saved = {0}; next_version(summary, &saved);) {
        struct version *version = version_by_serial(matcher, saved.serial);
        if (!wire_expect(summary, version) || !version) continue;
        version->has_evicted_retained = true;
        for (enum version_space i = 0; i < SPACE_COUNT; i++) {
            saved.spaces[i].suffix_size = version->spaces[i].suffix_size;
            struct importing importing = {matcher, ownership, version, i};
            entries_visit(entries, &saved.spaces[i], LIST_KEYS, LIST_QUEUED, import_entry, &importing);
            entries_visit_silent(entries, &saved.spaces[i], import_entry, &importing);
        }
    }
    entries_free(entries);
}

/* The runner has to know of every queued match, and each level when its first cold key is really due. */
void matcher_end_restoring(struct matcher *matcher) {
    for (guint slot = 0; slot < matcher->versions->len; slot++) {
        struct version *version = matcher->versions->pdata[slot];
        if (!version) continue;
        while (version->spaces[SPACE_KEYS].lists[LIST_QUEUED].cold)
            keys_load_some(matcher->store, version, LIST_QUEUED);
        keys_load_some(matcher->store, version, LIST_KEYS);
        keys_load_some(matcher->store, version, LIST_INCIDENTS);
        count_step(matcher);
    }
    keys_recount_cold(matcher->store);
}

void matcher_import_format_2(struct matcher *matcher, struct wire *wire, event_reader *read,
                             struct ownership ownership) {
    const struct stored_events events = {&matcher->work, matcher->events.codec, read};
    while (wire_has_more(wire)) {
        struct version *version = version_by_serial(matcher, wire_get(wire));
        size_t count = wire_get_count(wire);
        if (!wire_expect(wire, version) || !version) break;
        /* Keys that come in the order of one table would pile up in a smaller one. */
        table_reserve(&version->keys, MIN(version->keys.count + count, matcher->options.bytes_max / 256));
        for (; count && !wire->failed; count--) {
            struct text name = wire_get_text(wire);
            uint64_t hash = hash_bytes(name.data, name.size);
            wire_get(wire);
            struct wire state = {wire_get_text(wire), false};
            if (!ownership.owns(ownership.context, hash)) continue;
            struct key_state *key = keys_make(matcher->store, version, name, hash);
            bool is_sound = key_state_decode(matcher->store, key, &state, &events, 2) &&
                            (key->monitor || runs_are_needed(key_runs(key)));
            (wire_expect(wire, is_sound) ? keys_put : keys_delete)(matcher->store, key);
            count_step(matcher);
        }
    }
}

static struct saved_counts count_format_2(struct wire *wire) {
    struct saved_counts counts = {.serial = wire_get(wire)};
    counts.keys = wire_get_count(wire);
    for (size_t i = 0; i < counts.keys && !wire->failed; i++) {
        wire_get_text(wire);
        counts.matches += wire_get(wire);
        wire_get_text(wire);
    }
    return counts;
}

void matcher_count_saved(struct wire *wire, unsigned format,
                         void (*visit)(void *context, struct saved_counts counts), void *context) {
    while (format == 2 && wire_has_more(wire)) visit(context, count_format_2(wire));
    if (format == 2) return;
    struct entries *entries = entries_new(NULL, 0);
    read_head(NULL, entries, wire);
    entries_free(entries);
    for (struct saved_version saved = {0}; next_version(wire, &saved);) {
        const struct space *keys = &saved.spaces[SPACE_KEYS];
        uint64_t others = space_cold(keys) - keys->lists[LIST_SILENT].cold;
        visit(context, (struct saved_counts){saved.serial, others + saved.start_count,
                                             saved.run_count + saved.start_count});
    }
}
