/* Numbers that tasks keep up to date, and that any thread may read at any time, even while the tasks are held
 * up. A meter is one series of a family, told from the others by its labels. */
#ifndef WEIR_BASE_REPORT_METERS_H
#define WEIR_BASE_REPORT_METERS_H

#include <stdatomic.h>
#include <stdint.h>

enum { METER_LABELS_MAX = 3 };

/* A gauge with this value is left out. It is also TIME_MIN. */
#define METER_UNKNOWN INT64_MIN

/* A sum is a gauge to which each task adds its share. */
enum meter_kind { METER_COUNTER, METER_GAUGE, METER_SUM };

struct meter_family {
    const char *name, *help; /* One whose name has `_seconds` is kept in nanoseconds. */
    enum meter_kind kind;
    const char *labels[METER_LABELS_MAX];
};

struct meter {
    _Atomic int64_t value;
    const struct meter_family *family;
    char *labels[METER_LABELS_MAX];
    uint32_t users;
};

struct meters;

struct meters *meters_new(void);
/* Frees the meters that are still in use too. Accepts NULL. */
void meters_free(struct meters *meters);
/* Finds the meter, or adds it at zero. It takes a lock, so keep the result. The family must outlive the set.
 * `labels` are copied, and may be NULL if the family has none. */
struct meter *meters_use(struct meters *meters, const struct meter_family *family, const char *const *labels);
/* For a meter that is to vanish, as a deleted rule's does: it goes when all its users have left. */
void meters_leave(struct meters *meters, struct meter *meter);
/* By name and then by labels, with the set locked. */
void meters_visit(struct meters *meters, void (*visit)(void *context, const struct meter *meter),
                  void *context);

/* Several tasks may add to one meter, but each addition costs an atomic operation: count in a plain variable,
 * and add once for a batch. */
static inline void meter_add(struct meter *meter, int64_t amount) {
    if (amount) atomic_fetch_add_explicit(&meter->value, amount, memory_order_relaxed);
}

static inline void meter_set(struct meter *meter, int64_t value) {
    atomic_store_explicit(&meter->value, value, memory_order_relaxed);
}

#endif
