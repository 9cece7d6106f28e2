#include "patterns/route/tree.h"

#include <math.h>

/* Lists within lists would multiply a gate's copies without end. */
enum { COPIES_MAX = 32, DEPTH_MAX = 6, SEGMENT_OWNERS_MAX = 32 };
/* With fewer fields in a branch, it is quicker to look at each than to look up those of the event. */
enum { PRESENCE_FIELDS_MIN = 24 };

/* A predicate that a gate has yet to pass. */
struct pending {
    const struct predicate *predicate;
    const struct terms *terms; /* Those that the gate is not yet placed under, or NULL. */
};

/* A gate on its way down the tree. */
struct entry {
    const struct gate *gate;    /* NULL once it has gone further down. */
    struct pending *predicates; /* Those still to pass, as written. */
    uint32_t predicate_count, copies;
};

struct entries {
    struct entry *items;
    size_t count;
};

/* The entries that go under one term. */
struct group {
    struct text text; /* Empty unless the term is a text. */
    struct term term;
    struct entries list;
    uint64_t hash;
    struct group *next;
};

/* An index whose groups are still being gathered. Each interval is a group of its own. */
struct draft {
    struct table by_hash;
    struct group *groups;
    size_t count;
    struct draft *next;
};

/* What the branch at hand has for one field and kind of term. */
struct candidate {
    uint64_t saving; /* The cost of the predicates that an index could spare it. */
    struct draft *draft;
};

struct builder {
    struct arena *arena, *scratch;
    struct forest *forest;
    struct candidate *candidates; /* By slot, then kind. Zeroed before each step down. */
    unsigned depth;
};

static struct branch build_branch(struct builder *builder, struct entries list);

static void entries_add(struct builder *builder, struct entries *list, struct entry entry) {
    list->items = arena_extend(builder->scratch, list->items, list->count, sizeof entry);
    list->items[list->count++] = entry;
}

static struct candidate *candidate_of(const struct builder *builder, const struct term *term) {
    return &builder->candidates[term->slot * TERM_KINDS + term->kind];
}

static uint64_t *saving_of(const struct builder *builder, const struct pending *open) {
    return &candidate_of(builder, open->terms->items)->saving;
}

static void count_savings(const struct builder *builder, struct entries list, bool reset) {
    for (const struct entry *entry = list.items; entry < list.items + list.count; entry++) {
        for (const struct pending *it = entry->predicates; it < entry->predicates + entry->predicate_count;
             it++) {
            if (it->terms)
                *saving_of(builder, it) = reset ? 0 : *saving_of(builder, it) + it->predicate->cost;
        }
    }
}

/* An equality narrows things most, and an interval least. */
static int breadth_of(const struct pending *open) {
    return (open->terms->items->kind == TERM_SUBSTRING) + 2 * (open->terms->items->kind == TERM_INTERVAL);
}

/* The predicate to place it by, or NULL. Among equals, the field that most gates use keeps the indexes few.
 */
static const struct pending *choose(const struct builder *builder, const struct entry *entry) {
    const struct pending *best = NULL;
    if (builder->depth == DEPTH_MAX) return NULL;
    for (const struct pending *it = entry->predicates; it < entry->predicates + entry->predicate_count;
         it++) {
        if (!it->terms ||
            (entry->copies > 1 && it->terms->count > 1 && entry->copies * it->terms->count > COPIES_MAX))
            continue;
        if (*saving_of(builder, it) < (it->terms->items->kind == TERM_SUBSTRING ? COST_SCAN : COST_LOOK_UP))
            continue;
        if (!best || breadth_of(it) < breadth_of(best) ||
            (breadth_of(it) == breadth_of(best) && *saving_of(builder, it) > *saving_of(builder, best)))
            best = it;
    }
    return best;
}

static bool bound_one_field(const struct term *a, const struct term *b) {
    return a->kind == TERM_INTERVAL && b->kind == TERM_INTERVAL && a->slot == b->slot;
}

/* What remains of an entry below the chosen predicate's terms. All bounds on one field narrow `interval`
 * together. */
static struct entry descend(struct builder *builder, const struct entry *entry, const struct pending *chosen,
                            struct interval *interval) {
    struct entry rest = {.gate = entry->gate,
                         .predicates =
                             arena_alloc(builder->scratch, entry->predicate_count * sizeof *rest.predicates),
                         .copies = entry->copies * chosen->terms->count};
    for (const struct pending *it = entry->predicates; it < entry->predicates + entry->predicate_count;
         it++) {
        if (it->terms && bound_one_field(it->terms->items, chosen->terms->items)) {
            interval->low = fmax(interval->low, it->terms->items->interval.low);
            interval->high = fmin(interval->high, it->terms->items->interval.high);
        } else if (it != chosen) {
            rest.predicates[rest.predicate_count++] = *it;
        } else if (!it->predicate->is_exact) {
            rest.predicates[rest.predicate_count++] = (struct pending){it->predicate, chosen->terms->next};
        }
    }
    return rest;
}

static struct group *group_for(struct builder *builder, struct draft *draft, struct term term) {
    uint64_t hash =
        term.kind == TERM_TEXT
            ? hash_bytes(term.text.data, term.text.size)
            : word_hash(term.kind == TERM_SUBSTRING ? term.substring : word_of_number(term.number));
    struct text text = term.kind == TERM_TEXT ? term.text : text_of("");
    struct group *group = table_find_text(&draft->by_hash, hash, text);
    if (group) return group;
    group = arena_alloc(builder->scratch, sizeof *group);
    *group = (struct group){text, term, .hash = hash, .next = draft->groups};
    if (term.kind != TERM_INTERVAL) table_add(&draft->by_hash, hash, group);
    draft->count++;
    return draft->groups = group;
}

/* Places it under each of the chosen predicate's terms, and adds to `drafts` any that it has to start. */
static void place_under(struct builder *builder, struct draft **drafts, const struct entry *entry,
                        const struct pending *chosen) {
    struct interval interval = {-INFINITY, INFINITY};
    struct entry rest = descend(builder, entry, chosen, &interval);
    for (uint32_t i = 0; i < chosen->terms->count; i++) {
        struct term term = chosen->terms->items[i];
        if (term.kind == TERM_INTERVAL) term.interval = interval;
        struct candidate *candidate = candidate_of(builder, &term);
        if (!candidate->draft) {
            candidate->draft = arena_alloc(builder->scratch, sizeof *candidate->draft);
            *candidate->draft = (struct draft){.next = *drafts};
            *drafts = candidate->draft;
        }
        entries_add(builder, &group_for(builder, candidate->draft, term)->list, rest);
    }
}

static void release_table(void *table) {
    table_fini(table);
}

static void fill_buckets(struct builder *builder, struct index *index, const struct draft *draft) {
    arena_own(builder->arena, &index->buckets, release_table);
    table_reserve(&index->buckets, draft->count);
    for (const struct group *group = draft->groups; group; group = group->next) {
        struct text text = group->text;
        struct bucket *bucket = arena_alloc(builder->arena, sizeof *bucket + text.size);
        bucket->text = (struct text){memcpy(bucket->bytes, text.data, text.size), text.size};
        bucket->branch = build_branch(builder, group->list);
        table_add(&index->buckets, group->hash, bucket);
    }
}

/* Returns, for each cell, the nearest branch at or above it, or NULL. */
static const struct branch **fill_cells(struct builder *builder, struct segment_tree tree,
                                        const struct group *group) {
    size_t cell_count = segment_tree_leaf(tree, tree.count), cover[INTERVAL_CELLS_MAX];
    struct entries *lists = arena_alloc(builder->scratch, cell_count * sizeof *lists);
    for (; group; group = group->next) {
        size_t copies = segment_tree_cover(tree, group->term.interval, cover);
        struct entry entry = *group->list.items;
        entry.copies *= copies;
        for (size_t i = 0; i < copies; i++) entries_add(builder, &lists[cover[i]], entry);
    }
    const struct branch **cells = arena_alloc(builder->scratch, cell_count * sizeof(struct branch *));
    for (size_t cell = 1; cell < cell_count; cell++) {
        cells[cell] = cells[cell / 2];
        if (!lists[cell].count) continue;
        struct branch branch = build_branch(builder, lists[cell]);
        branch.also = cells[cell];
        cells[cell] = arena_copy(builder->arena, &branch, sizeof branch);
    }
    return cells;
}

/* Appends the owners of the branch and those above it while that is all they have. Returns the first
 * left. */
static const struct branch *copy_owners(struct buffer *owners, const struct branch *branch) {
    for (uint32_t room = SEGMENT_OWNERS_MAX; branch; branch = branch->also) {
        if (branch->residual_count || branch->index_count || branch->owner_count > room) break;
        buffer_add(owners, branch->owners, branch->owner_count * sizeof *branch->owners);
        room -= branch->owner_count;
    }
    return branch;
}

static void fill_intervals(struct builder *builder, struct index *index, const struct draft *draft) {
    struct interval *items = arena_alloc(builder->scratch, draft->count * sizeof *items);
    size_t count = 0;
    const struct gate **gates = arena_alloc(builder->arena, draft->count * sizeof(struct gate *));
    for (const struct group *group = draft->groups; group; group = group->next) {
        items[count++] = group->term.interval;
        gates[draft->count - count] = group->list.items->gate;
    }
    struct segment_tree tree = segment_tree_new(builder->arena, items, count);
    uint32_t *starts = arena_alloc(builder->arena, (tree.count + 1) * sizeof *starts);
    const struct branch **cells = fill_cells(builder, tree, draft->groups), **rest = NULL;
    struct buffer owners = {0};
    for (size_t i = 0; i < tree.count; i++) {
        const struct branch *left = copy_owners(&owners, cells[segment_tree_leaf(tree, i)]);
        starts[i + 1] = (uint32_t)(owners.size / sizeof(struct owner));
        if (left && !rest) rest = arena_alloc(builder->arena, tree.count * sizeof(struct branch *));
        if (left) rest[i] = left;
    }
    const struct owner *copied = arena_copy(builder->arena, buffer_text(&owners).data, owners.size);
    index->intervals = (struct interval_index){tree, starts, copied, rest, gates, count};
    buffer_fini(&owners);
}

static void add_indexes(struct builder *builder, struct branch *branch, struct draft *drafts) {
    for (struct draft *draft = drafts; draft; draft = draft->next, branch->index_count++) {
        candidate_of(builder, &draft->groups->term)->draft = NULL;
        table_fini(&draft->by_hash);
    }
    struct index *index = arena_alloc(builder->arena, branch->index_count * sizeof *index);
    branch->indexes = index;
    builder->depth++;
    for (const struct draft *draft = drafts; draft; draft = draft->next, index++) {
        index->kind = draft->groups->term.kind;
        index->slot = draft->groups->term.slot;
        (index->kind == TERM_INTERVAL ? fill_intervals : fill_buckets)(builder, index, draft);
    }
    builder->depth--;
}

static struct residual add_residual(struct builder *builder, const struct entry *entry) {
    struct forest *forest = builder->forest;
    struct residual residual = {entry->gate, forest->residual_order_size, entry->predicate_count};
    for (uint32_t i = 0; i < entry->predicate_count; i++) {
        forest->residual_order = arena_extend(builder->arena, forest->residual_order,
                                              forest->residual_order_size, sizeof(uint32_t));
        forest->residual_order[forest->residual_order_size++] = entry->predicates[i].predicate->number;
    }
    return residual;
}

/* For the entries that go no further. */
static struct branch build_leaf(struct builder *builder, struct entries list) {
    size_t owner_count = 0, residual_count = 0;
    for (size_t i = 0; i < list.count; i++) {
        residual_count += list.items[i].predicate_count > 0;
        owner_count += list.items[i].predicate_count ? 0 : list.items[i].gate->owner_count;
    }
    struct owner *owners = arena_alloc(builder->arena, owner_count * sizeof *owners);
    struct residual *residuals = arena_alloc(builder->arena, residual_count * sizeof *residuals);
    struct branch branch = {.owners = owners, .residuals = residuals};
    for (size_t i = 0; i < list.count; i++) {
        const struct entry *entry = &list.items[i];
        if (entry->predicate_count) {
            residuals[branch.residual_count++] = add_residual(builder, entry);
        } else {
            memcpy(owners + branch.owner_count, entry->gate->owners,
                   entry->gate->owner_count * sizeof *owners);
            branch.owner_count += entry->gate->owner_count;
        }
    }
    return branch;
}

/* NULL if the residual may pass an event that has none of its fields. */
static const struct predicate *needing_slot(const struct forest *forest, const struct residual *residual) {
    for (uint32_t i = 0; i < residual->count; i++) {
        const struct predicate *predicate = forest->predicates[forest->residual_order[residual->first + i]];
        if (predicate->needs_slot) return predicate;
    }
    return NULL;
}

static struct branch *branch_for_slot(struct arena *arena, struct index *by_presence, uint32_t slot) {
    const struct branch *found = index_find_word(by_presence, slot);
    if (found) return (struct branch *)found;
    struct bucket *bucket = arena_alloc(arena, sizeof *bucket);
    table_add(&by_presence->buckets, word_hash(slot), bucket);
    return &bucket->branch;
}

static void append_residual(struct arena *arena, struct branch *branch, struct residual residual) {
    struct residual *all =
        arena_extend(arena, (void *)branch->residuals, branch->residual_count, sizeof *all);
    all[branch->residual_count++] = residual;
    branch->residuals = all;
}

static void append_index(struct arena *arena, struct branch *branch, struct index index) {
    struct index *all = arena_extend(arena, (void *)branch->indexes, branch->index_count, sizeof *all);
    all[branch->index_count++] = index;
    branch->indexes = all;
}

/* If the branch reads many fields, each of its indexes and residuals moves under the field that it needs. An
 * event then meets only those of the fields that it has. */
static struct branch index_by_presence(struct builder *builder, struct branch branch) {
    if (branch.index_count + branch.residual_count < PRESENCE_FIELDS_MIN) return branch;
    struct arena *arena = builder->arena;
    struct index *by_presence = arena_alloc(arena, sizeof *by_presence);
    by_presence->kind = TERM_PRESENT;
    arena_own(arena, &by_presence->buckets, release_table);
    table_reserve(&by_presence->buckets, PRESENCE_FIELDS_MIN);
    struct branch rest = {branch.owners, .indexes = by_presence, .owner_count = branch.owner_count,
                          .index_count = 1};
    for (const struct index *index = branch.indexes; index < branch.indexes + branch.index_count; index++)
        append_index(arena, branch_for_slot(arena, by_presence, index->slot), *index);
    for (const struct residual *it = branch.residuals; it < branch.residuals + branch.residual_count; it++) {
        const struct predicate *needing = needing_slot(builder->forest, it);
        append_residual(arena, needing ? branch_for_slot(arena, by_presence, needing->needed_slot) : &rest,
                        *it);
    }
    return by_presence->buckets.count < PRESENCE_FIELDS_MIN ? branch : rest;
}

/* Uses up the list. */
static struct branch build_branch(struct builder *builder, struct entries list) {
    struct draft *drafts = NULL;
    count_savings(builder, list, false);
    for (struct entry *entry = list.items; entry < list.items + list.count; entry++) {
        const struct pending *chosen = choose(builder, entry);
        if (!chosen) continue;
        place_under(builder, &drafts, entry, chosen);
        entry->gate = NULL;
    }
    count_savings(builder, list, true);
    size_t staying = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i].gate) list.items[staying++] = list.items[i];
    }
    struct branch branch = build_leaf(builder, (struct entries){list.items, staying});
    if (drafts) add_indexes(builder, &branch, drafts);
    return index_by_presence(builder, branch);
}

static struct entry entry_of(struct builder *builder, const struct gate *gate) {
    struct pending *predicates = arena_alloc(builder->scratch, gate->predicate_count * sizeof *predicates);
    for (uint32_t i = 0; i < gate->predicate_count; i++)
        predicates[i] = (struct pending){gate->predicates[i], gate->predicates[i]->terms};
    return (struct entry){gate, predicates, gate->predicate_count, 1};
}

struct branch tree_new(struct arena *arena, struct forest *forest, const struct gate *const *gates,
                       size_t count) {
    struct builder builder = {.arena = arena, .scratch = arena_new(), .forest = forest};
    builder.candidates =
        arena_alloc(builder.scratch, forest->searches.slot_count * TERM_KINDS * sizeof *builder.candidates);
    struct entries list = {0};
    for (size_t i = 0; i < count; i++) entries_add(&builder, &list, entry_of(&builder, gates[i]));
    struct branch root = build_branch(&builder, list);
    arena_free(builder.scratch);
    return root;
}
