/* An item's entry is named by its key, its delivery and its number. Every entry counts as cold, since only
 * the storage's own expiry deletes it. */
#include "patterns/engine/retention.h"

#include <endian.h>

#include "base/containers/hash.h"

struct retention {
    const struct retention_type *type;
    void *context;
    struct entries *entries;
    struct table latest; /* One for each version and key. */
    GQueue all;          /* The oldest first. Those that are not stored are the last. */
    GList *unwritten;
    size_t unwritten_count;
    uint64_t last_number;
    event_time expired_at;
    struct buffer name, value;
};

struct suffix {
    uint64_t delivered, number; /* Big-endian, so that they sort. */
};

static const uint64_t SIGN = UINT64_C(1) << 63;

static struct suffix suffix_of(event_time delivered, uint64_t number) {
    return (struct suffix){htobe64((uint64_t)delivered ^ SIGN), htobe64(number)};
}

struct retention *retention_new(const struct retention_type *type, void *context, struct entries *entries,
                                struct pool *pool) {
    struct retention *retention = g_new(struct retention, 1);
    *retention = (struct retention){type, context, entries, {.pool = pool}, .expired_at = TIME_MIN};
    return retention;
}

static struct space *space_of(const struct retention *retention, const struct version *version) {
    return (struct space *)&version->spaces[retention->type->space];
}

void retention_configure(const struct retention *retention, struct version *version) {
    space_of(retention, version)->suffix_size = sizeof(struct suffix);
    space_of(retention, version)->span =
        retention->type->span +
        (retention->type->adds_within ? time_min(version->plan.within, 366 * DAY) : 0);
}

static event_time expiry_of(const struct retention *retention, const struct retained *item) {
    return time_add(item->delivered, space_of(retention, item->version)->span);
}

static uint64_t hash_in_table(const struct version *version, uint64_t hash) {
    return hash + version->member.serial * UINT64_C(0x9E3779B97F4A7C15);
}

static struct retained *find(const struct retention *retention, const struct version *version,
                             struct text key, uint64_t hash) {
    struct retained *item = NULL;
    hash = hash_in_table(version, hash);
    for (size_t at = table_first(&retention->latest, hash);
         (item = table_next(&retention->latest, hash, &at));) {
        if (item->version == version && text_equal(item->key, key)) break;
    }
    return item;
}

struct retained *retention_latest(const struct retention *retention, const struct version *version,
                                  struct text key) {
    return retention->all.head ? find(retention, version, key, hash_bytes(key.data, key.size)) : NULL;
}

static void replace_latest(struct retention *retention, struct retained *old, struct retained *new) {
    if (old) table_remove(&retention->latest, hash_in_table(old->version, old->hash), old);
    if (new) table_add(&retention->latest, hash_in_table(new->version, new->hash), new);
}

void retention_add(struct retention *retention, struct retained *item) {
    item->hash = hash_bytes(item->key.data, item->key.size);
    item->number = ++retention->last_number;
    item->link.data = item;
    if ((item->earlier = find(retention, item->version, item->key, item->hash))) item->earlier->later = item;
    replace_latest(retention, item->earlier, item);
    g_queue_push_tail_link(&retention->all, &item->link);
    if (!retention->unwritten_count++) retention->unwritten = &item->link;
}

static void forget(struct retention *retention, struct retained *item) {
    if (item->earlier) item->earlier->later = item->later;
    if (item->later) item->later->earlier = item->earlier;
    if (!item->later) replace_latest(retention, item, item->earlier);
    if (retention->unwritten == &item->link) retention->unwritten = item->link.next;
    retention->unwritten_count -= !item->is_stored;
    g_queue_unlink(&retention->all, &item->link);
    retention->type->free(retention->context, item);
}

void retention_free(struct retention *retention) {
    while (retention->all.head) forget(retention, retention->all.head->data);
    table_fini(&retention->latest);
    buffer_fini(&retention->name);
    buffer_fini(&retention->value);
    g_free(retention);
}

static struct entry entry_of(struct retention *retention, const struct retained *item) {
    struct suffix suffix = suffix_of(item->delivered, item->number);
    retention->name.size = 0;
    buffer_add_text(&retention->name, item->key);
    buffer_add(&retention->name, &suffix, sizeof suffix);
    return (struct entry){item->hash,
                          buffer_text(&retention->name),
                          {expiry_of(retention, item), LIST_SILENT},
                          buffer_text(&retention->value)};
}

void retention_remove(struct retention *retention, struct retained *item) {
    if (item->is_stored && !retention_has_expired(retention, item, retention->expired_at)) {
        struct entry entry = entry_of(retention, item);
        entries_mark_hot(retention->entries, space_of(retention, item->version), &entry);
        entries_remove(retention->entries, space_of(retention, item->version), &entry);
    }
    forget(retention, item);
}

/* ---- Expiry. */

bool retention_has_expired(const struct retention *retention, const struct retained *item, event_time time) {
    return expiry_of(retention, item) <= time;
}

void retention_expire(struct retention *retention, event_time time) {
    retention->expired_at = time;
    while (retention->all.head && retention_has_expired(retention, retention->all.head->data, time))
        forget(retention, retention->all.head->data);
}

void retention_tidy(struct retention *retention, struct version *version) {
    entries_expire(retention->entries, space_of(retention, version), retention->expired_at);
}

void retention_clear(struct retention *retention, struct version *version) {
    for (GList *link = version->plan.guard_gates ? retention->all.head : NULL; link;) {
        struct retained *item = link->data;
        link = link->next;
        if (item->version == version) forget(retention, item);
    }
    entries_drop(retention->entries, space_of(retention, version));
}

/* ---- The storage. */

size_t retention_count_unwritten(const struct retention *retention) {
    return retention->unwritten_count;
}

size_t retention_write(struct retention *retention, size_t most) {
    size_t count = 0;
    for (; retention->unwritten && count < most; retention->unwritten = retention->unwritten->next, count++) {
        struct retained *item = retention->unwritten->data;
        retention->value.size = 0;
        retention->type->encode(retention->context, item, &retention->value);
        struct entry entry = entry_of(retention, item);
        entries_put(retention->entries, space_of(retention, item->version), &entry, NULL);
        entries_mark_cold(retention->entries, space_of(retention, item->version), &entry);
        item->is_stored = true;
    }
    retention->unwritten_count -= count;
    return count;
}

bool retention_evict(struct retention *retention) {
    if (!retention->all.head) return false;
    struct retained *oldest = retention->all.head->data;
    if (!oldest->is_stored) retention_write(retention, 1);
    oldest->version->has_evicted_retained = true;
    forget(retention, oldest);
    return true;
}

bool retention_may_have_cold(const struct retention *retention, const struct version *version,
                             struct text key) {
    return version->has_evicted_retained &&
           entries_may_be_cold(retention->entries, space_of(retention, version),
                               hash_bytes(key.data, key.size));
}

struct loading {
    struct retention *retention;
    struct retained model;
    GPtrArray *items;
};

static bool load_item(void *context, const struct entry *entry) {
    struct loading *loading = context;
    struct retention *retention = loading->retention;
    struct suffix suffix = {0};
    struct wire wire = {entry->value, false};
    if (!wire_expect(&wire, entry->name.size == loading->model.key.size + sizeof suffix)) return true;
    memcpy(&suffix, entry->name.data + loading->model.key.size, sizeof suffix);
    loading->model.hash = entry->hash;
    loading->model.delivered = (event_time)(be64toh(suffix.delivered) ^ SIGN);
    loading->model.number = be64toh(suffix.number);
    struct retained *item = retention->type->decode(retention->context, &loading->model, &wire);
    if (item) g_ptr_array_add(loading->items, item);
    return entries_expect(retention->entries, !wire.failed);
}

void retention_load(struct retention *retention, struct version *version, struct text key, event_time since) {
    if (!retention_may_have_cold(retention, version, key)) return;
    struct retained *first = retention_latest(retention, version, key);
    while (first && first->earlier && first->delivered >= since) first = first->earlier;
    if (first && first->delivered < since) return;
    struct suffix from = suffix_of(since, 0), until = first ? suffix_of(first->delivered, first->number)
                                                            : suffix_of(TIME_MAX, UINT64_MAX);
    struct loading loading = {
        retention, {.version = version, .key = key, .is_stored = true}, g_ptr_array_new()};
    entries_visit_suffixed(retention->entries, space_of(retention, version), key,
                           (struct text){(const char *)&from, sizeof from},
                           (struct text){(const char *)&until, sizeof until}, load_item, &loading);
    for (guint i = loading.items->len; i--; first = loading.items->pdata[i]) {
        struct retained *item = loading.items->pdata[i];
        item->link.data = item;
        item->later = first;
        if (first) first->earlier = item;
        if (!first) replace_latest(retention, NULL, item);
        g_queue_push_head_link(&retention->all, &item->link);
    }
    g_ptr_array_unref(loading.items);
}

uint64_t retention_last_number(const struct retention *retention) {
    return retention->last_number;
}

void retention_number_after(struct retention *retention, uint64_t number) {
    retention->last_number = MAX(retention->last_number, number);
}
