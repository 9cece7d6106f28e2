/* The side of the store that faces the storage. A key is hot while it is in memory, and cold while only the
 * storage has it. It is dirty if it is hot and the storage does not have it as it is. */
#ifndef WEIR_PATTERNS_ENGINE_KEYS_SPILL_H
#define WEIR_PATTERNS_ENGINE_KEYS_SPILL_H

#include "patterns/engine/keys.h"

struct store_bytes {
    size_t taken, held, spare; /* As a pool counts them. */
};

struct store_bytes keys_bytes(const struct key_store *store);
/* Returns the spare memory to the system. */
void keys_trim(struct key_store *store);

/* These make keys cold, so the caller must hold none. A key stays hot while it waits for the end of an
 * instant or has a queued match, since its level or its runner knows of it then. */
/* Looks at that share of the keys, and evicts those that have not been used since the last look. */
void keys_evict_share(struct key_store *store, double share);
void keys_evict_all(struct key_store *store, struct version *version);

/* Loads the level's cold keys that are due first, and moves its `cold_due` on. */
void keys_load_due(struct key_store *store, const struct level *level);
/* After versions have changed levels, or their spaces have been loaded. */
void keys_recount_cold(struct key_store *store);
/* Loads some of the first cold keys of a list. */
void keys_load_some(struct key_store *store, struct version *version, enum entry_list list);
bool keys_is_hot(struct key_store *store, struct version *version, const struct entry *entry);
/* The key of an entry that is not silent. NULL if it is hot already, or damaged. */
struct key_state *keys_load(struct key_store *store, struct version *version, const struct entry *entry);
/* Deletes most of the stored starts that have expired. */
void keys_expire_cold(struct key_store *store, struct version *version);

uint64_t keys_count_loads(const struct key_store *store);
size_t keys_count_dirty(const struct key_store *store);
/* Puts at most so many dirty keys into the storage, and returns how many it did. */
size_t keys_write(struct key_store *store, size_t most);

/* What an entry tells without being loaded. */
struct key_header {
    uint64_t run_count, pending;
    bool has_incident, is_behind;
};

struct key_header key_header_read(struct wire *wire);
/* Reads a key's state, as a checkpoint of that format has it, into a new key. False if it fails the wire. */
bool key_state_decode(struct key_store *store, struct key_state *key, struct wire *wire,
                      const struct stored_events *events, unsigned format);

#endif
