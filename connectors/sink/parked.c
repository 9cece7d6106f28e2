/* A pass is the time from one resending to the next. A key is marked under the pass in which it was refused,
 * so a resending can tell a new refusal from the one that it is undoing.
 *
 *     'a' sequence  ->  why it was refused, or nothing for a follower | record
 *     'k' pass key  ->  the first sequence of the key that was refused in that pass
 */
#include "connectors/sink/parked.h"

#include <glib.h>
#include <inttypes.h>

#include "base/containers/hash.h"
#include "connectors/sink/sequence_key.h"

enum { ALERT = 'a', KEY = 'k' };
enum { MEMORY_BYTES = 4 << 20, READ_AT_ONCE = 256 };

struct parked {
    char name[32];
    struct database_options options;
    struct database *database;
    uint64_t count, pass;
    uint64_t next;   /* The sequence at which a resending goes on, or 0 if there is none. */
    bool is_stalled; /* The one at `next` has found no room, and `stalled` has its severity. */
    struct sink_record stalled;
    struct buffer key, value;
};

struct parked *parked_open(const struct sink_options *options, struct stage *stage, struct wire *saved,
                           struct error *err) {
    struct parked *parked = g_new0(struct parked, 1);
    snprintf(parked->name, sizeof parked->name, "parked-%016" PRIx64,
             hash_bytes(options->name, strlen(options->name)));
    parked->options = (struct database_options){parked->name, options->folders, MEMORY_BYTES,
                                                .log = options->log, .stage = stage};
    parked->database = database_open(&parked->options, saved ? options->restored : NULL, err);
    if (!parked->database) {
        g_free(parked);
        return NULL;
    }
    if (!saved) return parked;
    parked->count = wire_get(saved);
    parked->pass = wire_get(saved);
    parked->next = wire_get(saved);
    return parked;
}

void parked_close(struct parked *parked) {
    if (!parked) return;
    database_close(parked->database);
    buffer_fini(&parked->key);
    buffer_fini(&parked->value);
    g_free(parked);
}

void parked_save(struct parked *parked, struct buffer *out, struct checkpoint *checkpoint) {
    wire_put(out, parked->count);
    wire_put(out, parked->pass);
    wire_put(out, parked->next);
    database_save(parked->database, checkpoint);
}

uint64_t parked_count(const struct parked *parked) {
    return parked->count;
}

/* ---- Parking */

static struct text mark_key(struct parked *parked, uint64_t pass, struct text key) {
    parked->key.size = 0;
    buffer_add_text(&parked->key, sequence_key(&(struct sequence_key){0}, KEY, pass));
    buffer_add_text(&parked->key, key);
    return buffer_text(&parked->key);
}

/* Whether the record, or an earlier one of its key, was refused in that pass. */
static bool is_marked(struct parked *parked, uint64_t pass, const struct sink_record *record) {
    return database_get(parked->database, mark_key(parked, pass, record->key), &parked->value) &&
           sequence_of_key(buffer_text(&parked->value)) <= record->sequence;
}

static void put(struct parked *parked, const struct sink_record *record, const char *why) {
    parked->value.size = 0;
    wire_put_string(&parked->value, why);
    sink_record_save(&parked->value, record);
    database_put(parked->database, sequence_key(&(struct sequence_key){0}, ALERT, record->sequence),
                 buffer_text(&parked->value));
}

/* A sink that was rewound meets the same records again. */
static bool is_parked(struct parked *parked, uint64_t sequence) {
    return database_get(parked->database, sequence_key(&(struct sequence_key){0}, ALERT, sequence),
                        &parked->value) &&
           *wire_get_string(&(struct wire){buffer_text(&parked->value), false});
}

void parked_add(struct parked *parked, const struct sink_record *record, const char *why) {
    bool was_marked = parked->count && is_marked(parked, parked->pass, record);
    parked->count += !parked->count || !is_parked(parked, record->sequence);
    put(parked, record, why);
    if (!was_marked)
        database_put(parked->database, mark_key(parked, parked->pass, record->key),
                     sequence_key(&(struct sequence_key){0}, ALERT, record->sequence));
}

void parked_follow(struct parked *parked, const struct sink_record *record) {
    bool follows =
        (parked->count && is_marked(parked, parked->pass, record)) ||
        (parked->next && record->sequence >= parked->next && is_marked(parked, parked->pass - 1, record));
    if (follows && !is_parked(parked, record->sequence)) put(parked, record, "");
}

/* A new database frees the files and the memory of the old one. With nothing to restore, it cannot fail. */
void parked_clear(struct parked *parked) {
    database_close(parked->database);
    parked->database = database_open(&parked->options, NULL, &(struct error){0});
    parked->count = parked->next = 0;
}

void parked_withdraw(struct parked *parked, uint64_t sequence) {
    if (!parked->count || !is_parked(parked, sequence)) return;
    database_delete(parked->database, sequence_key(&(struct sequence_key){0}, ALERT, sequence));
    if (!--parked->count && !parked->next) parked_clear(parked);
}

/* ---- Reading */

static struct database_cursor *scan_from(struct parked *parked, uint64_t sequence) {
    return database_scan(parked->database, sequence_key(&(struct sequence_key){0}, ALERT, sequence),
                         sequence_key(&(struct sequence_key){0}, ALERT, UINT64_MAX));
}

/* Returns why it was refused, or NULL at the end. */
static const char *next_record(struct database_cursor *cursor, struct sink_record *record) {
    struct text key;
    struct wire value = {0};
    if (!database_next(cursor, &key, &value.rest)) return NULL;
    const char *why = wire_get_string(&value);
    if (!sink_record_load(&value, record)) return NULL;
    record->sequence = sequence_of_key(key);
    return why;
}

void parked_visit(struct parked *parked, uint64_t after,
                  bool (*visit)(void *context, const struct sink_record *record, const char *why),
                  void *context) {
    if (!parked->count) return;
    struct database_cursor *cursor = scan_from(parked, after + 1);
    struct sink_record record;
    for (const char *why; (why = next_record(cursor, &record));) {
        if (*why && !visit(context, &record, why)) break;
    }
    database_end_scan(cursor);
}

void parked_resend(struct parked *parked) {
    if (!parked->count) return;
    parked->pass++;
    parked->next = 1;
    parked->is_stalled = false;
}

bool parked_is_resending(const struct parked *parked) {
    return parked->next != 0;
}

static void hand_over(struct parked *parked, const struct sink_record *record, bool is_follower,
                      const struct sink_intake *intake) {
    parked->count -= !is_follower;
    parked->next = record->sequence + 1;
    database_delete(parked->database, sequence_key(&(struct sequence_key){0}, ALERT, record->sequence));
    intake->take(intake->context, record);
}

static void end_resending(struct parked *parked) {
    if (parked->count) {
        database_delete_range(parked->database, sequence_key(&(struct sequence_key){0}, KEY, 0),
                              sequence_key(&(struct sequence_key){0}, KEY, parked->pass));
    } else {
        parked_clear(parked);
    }
}

event_time parked_read(struct parked *parked, const struct sink_intake *intake) {
    if (!parked->next || (parked->is_stalled && !intake->has_room(intake->context, &parked->stalled)))
        return TIME_MAX;
    struct database_cursor *cursor = scan_from(parked, parked->next);
    parked->is_stalled = false;
    for (size_t count = 0; count < READ_AT_ONCE && parked->next && !parked->is_stalled; count++) {
        struct sink_record record;
        const char *why = next_record(cursor, &record);
        if (!why) {
            parked->next = 0;
        } else if (intake->has_room(intake->context, &record)) {
            hand_over(parked, &record, !*why, intake);
        } else {
            parked->is_stalled = true;
            parked->stalled.severity = record.severity;
        }
    }
    database_end_scan(cursor);
    if (!parked->next) end_resending(parked);
    return 0;
}
