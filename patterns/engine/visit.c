/* Takes every key of a version to a visitor, also those that are cold, within the limit of memory. */
#include "patterns/engine/engine.h"

struct visiting {
    struct matcher *matcher;
    struct version *version;
    const struct key_visitor *visitor;
};

static void visit_key(const struct visiting *visiting, struct key_state *key) {
    keys_load_successor(visiting->matcher->store, key);
    visiting->visitor->visit(visiting->visitor->context, key);
}

static bool visit_entry(void *context, const struct entry *entry) {
    const struct visiting *visiting = context;
    struct matcher *matcher = visiting->matcher;
    const struct key_visitor *visitor = visiting->visitor;
    if (visitor->passes_over && !keys_is_hot(matcher->store, visiting->version, entry) &&
        visitor->passes_over(visitor->context, key_header_read(&(struct wire){entry->value, false})))
        return true;
    struct key_state *key = keys_load(matcher->store, visiting->version, entry);
    if (key) visit_key(visiting, key);
    count_step(matcher);
    return true;
}

static void visit_hot(const struct visiting *visiting) {
    g_autoptr(GPtrArray) hot = keys_list_hot(visiting->version);
    for (guint i = 0; i < hot->len; i++) visit_key(visiting, hot->pdata[i]);
}

/* Keys come and go meanwhile, so one scan of the storage has to find them all. Those that must stay in memory
 * are passed over by it, and nothing but their own visit frees them. */
void visit_keys(struct matcher *matcher, struct version *version, const struct key_visitor *visitor) {
    struct visiting visiting = {matcher, version, visitor};
    const struct space *space = &version->spaces[SPACE_KEYS];
    if (!space->lists[LIST_KEYS].cold && !space->lists[LIST_INCIDENTS].cold &&
        !(visitor->takes_memory && is_near_limit(matcher))) {
        visit_hot(&visiting);
        return;
    }
    keys_evict_all(matcher->store, version);
    g_autoptr(GPtrArray) staying = keys_list_hot(version);
    entries_visit(matcher->entries, space, visitor->wants_only_incidents ? LIST_INCIDENTS : LIST_KEYS,
                  LIST_INCIDENTS, visit_entry, &visiting);
    for (guint i = 0; i < staying->len; i++) visit_key(&visiting, staying->pdata[i]);
}
