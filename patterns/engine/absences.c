#include "patterns/engine/absences.h"

#include "base/containers/hash.h"

struct absences {
    struct pool *pool;
    struct table latest; /* One for each version and key. */
    GQueue all;          /* The oldest first. */
};

struct absences *absences_new(struct pool *pool) {
    struct absences *absences = g_new0(struct absences, 1);
    absences->pool = pool;
    return absences;
}

void absences_free(struct absences *absences) {
    while (absences->all.head) absences_remove(absences, absences->all.head->data);
    table_fini(&absences->latest);
    g_free(absences);
}

static uint64_t hash_of(const struct version *version, struct text key) {
    return XXH3_64bits_withSeed(key.data, key.size, version->member.serial);
}

static struct absence *find(const struct absences *absences, const struct version *version, struct text key,
                            uint64_t hash) {
    struct absence *absence = NULL;
    for (size_t at = table_first(&absences->latest, hash);
         (absence = table_next(&absences->latest, hash, &at));) {
        if (absence->version == version && text_equal(absence->key, key)) break;
    }
    return absence;
}

struct absence *absences_latest(const struct absences *absences, const struct version *version,
                                struct text key) {
    return find(absences, version, key, hash_of(version, key));
}

static size_t size_of(const struct absence *absence) {
    return sizeof *absence + absence->key.size + absence->receipt.size;
}

void absences_add(struct absences *absences, struct absence model) {
    struct absence *absence = pool_take(absences->pool, size_of(&model));
    char *texts = (char *)(absence + 1);
    *absence = model;
    absence->key.data = memcpy(texts, model.key.data, model.key.size);
    absence->receipt.data = memcpy(texts + model.key.size, model.receipt.data, model.receipt.size);
    absence->hash = hash_of(model.version, model.key);
    absence->link.data = absence;
    trail_retain(model.trail);
    if ((absence->earlier = find(absences, model.version, model.key, absence->hash))) {
        absence->earlier->later = absence;
        table_remove(&absences->latest, absence->hash, absence->earlier);
    }
    table_add(&absences->latest, absence->hash, absence);
    g_queue_push_tail_link(&absences->all, &absence->link);
}

void absences_remove(struct absences *absences, struct absence *absence) {
    if (absence->earlier) absence->earlier->later = absence->later;
    if (absence->earlier) absence->earlier->is_superseded |= absence->is_superseded;
    if (absence->later) {
        absence->later->earlier = absence->earlier;
    } else {
        table_remove(&absences->latest, absence->hash, absence);
        if (absence->earlier) table_add(&absences->latest, absence->hash, absence->earlier);
    }
    g_queue_unlink(&absences->all, &absence->link);
    trail_release(absences->pool, absence->trail);
    pool_give(absences->pool, absence, size_of(absence));
}

struct absence *absences_oldest(const struct absences *absences) {
    return absences->all.head ? absences->all.head->data : NULL;
}

bool absence_has_expired(const struct absence *absence, event_time time) {
    return time_add(absence->delivered, DAY) <= time;
}

void absences_expire(struct absences *absences, event_time time) {
    for (struct absence *oldest; (oldest = absences_oldest(absences)) && absence_has_expired(oldest, time);)
        absences_remove(absences, oldest);
}

void absences_clear(struct absences *absences, const struct version *version) {
    for (GList *link = version->plan.guard_gates ? absences->all.head : NULL; link;) {
        struct absence *absence = link->data;
        link = link->next;
        if (absence->version == version) absences_remove(absences, absence);
    }
}
