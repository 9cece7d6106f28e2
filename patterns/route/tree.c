#include "patterns/route/tree.h"

#include <math.h>

/* Lists within lists would multiply a gate's copies without end. */
enum { COPIES_MAX = 32, DEPTH_MAX = 6, SEGMENT_USERS_MAX = 32 };

struct remnant {
    const struct test *test;
    const struct clues *clues; /* Those that the gate is not yet filed under, or NULL. */
};

/* A gate on its way down the tree. */
struct filing {
    const struct gate *gate; /* NULL once it has gone further down. */
    struct remnant *tests;   /* Those still to pass, as written. */
    uint32_t test_count, copies;
};

struct pile {
    struct filing *items;
    size_t count;
};

/* The filings that go under one clue. */
struct group {
    struct clue clue;
    struct pile pile;
    uint64_t hash;
    struct group *next;
};

/* An index whose groups are still being gathered. Each band is a group of its own. */
struct draft {
    struct table by_hash;
    struct group *groups;
    size_t count;
    struct draft *next;
};

/* What the branch at hand has for one field and kind of clue. */
struct prospect {
    uint64_t saving; /* The cost of the tests that an index could spare it. */
    struct draft *draft;
};

struct grower {
    struct arena *arena, *scratch;
    struct forest *forest;
    struct prospect *prospects; /* By slot, then kind. Zeroed before each step down. */
    unsigned depth;
};

static struct branch grow(struct grower *grower, struct pile pile);

static void pile_add(struct grower *grower, struct pile *pile, struct filing filing) {
    pile->items = arena_extend(grower->scratch, pile->items, pile->count, sizeof filing);
    pile->items[pile->count++] = filing;
}

static struct prospect *prospect_of(const struct grower *grower, const struct clue *clue) {
    return &grower->prospects[clue->slot * CLUE_KINDS + clue->kind];
}

static uint64_t *saving_of(const struct grower *grower, const struct remnant *remnant) {
    return &prospect_of(grower, remnant->clues->items)->saving;
}

static void count_savings(const struct grower *grower, struct pile pile, bool reset) {
    for (const struct filing *filing = pile.items; filing < pile.items + pile.count; filing++) {
        for (const struct remnant *it = filing->tests; it < filing->tests + filing->test_count; it++) {
            if (it->clues) *saving_of(grower, it) = reset ? 0 : *saving_of(grower, it) + it->test->cost;
        }
    }
}

/* An equality narrows things most, and a band least. */
static int breadth_of(const struct remnant *remnant) {
    return (remnant->clues->items->kind == CLUE_NEEDLE) + 2 * (remnant->clues->items->kind == CLUE_BAND);
}

/* The test to file it by, or NULL. Among equals, the field that most gates use keeps the indexes few. */
static const struct remnant *choose_test(const struct grower *grower, const struct filing *filing) {
    const struct remnant *best = NULL;
    if (grower->depth == DEPTH_MAX) return NULL;
    for (const struct remnant *it = filing->tests; it < filing->tests + filing->test_count; it++) {
        if (!it->clues ||
            (filing->copies > 1 && it->clues->count > 1 && filing->copies * it->clues->count > COPIES_MAX))
            continue;
        if (*saving_of(grower, it) < (it->clues->items->kind == CLUE_NEEDLE ? COST_SCAN : COST_LOOK_UP))
            continue;
        if (!best || breadth_of(it) < breadth_of(best) ||
            (breadth_of(it) == breadth_of(best) && *saving_of(grower, it) > *saving_of(grower, best)))
            best = it;
    }
    return best;
}

static bool bound_one_field(const struct clue *a, const struct clue *b) {
    return a->kind == CLUE_BAND && b->kind == CLUE_BAND && a->slot == b->slot;
}

/* What remains of a filing below the chosen test's clues. All bounds on one field narrow `band` together. */
static struct filing descend(struct grower *grower, const struct filing *filing, const struct remnant *chosen,
                             struct band *band) {
    struct filing rest = {.gate = filing->gate,
                          .tests = arena_alloc(grower->scratch, filing->test_count * sizeof *rest.tests),
                          .copies = filing->copies * chosen->clues->count};
    for (const struct remnant *it = filing->tests; it < filing->tests + filing->test_count; it++) {
        if (it->clues && bound_one_field(it->clues->items, chosen->clues->items)) {
            band->low = fmax(band->low, it->clues->items->band.low);
            band->high = fmin(band->high, it->clues->items->band.high);
        } else if (it != chosen) {
            rest.tests[rest.test_count++] = *it;
        } else if (!it->test->is_exact) {
            rest.tests[rest.test_count++] = (struct remnant){it->test, chosen->clues->next};
        }
    }
    return rest;
}

static uint64_t word_of(const struct clue *clue) {
    if (clue->kind == CLUE_NUMBER) return word_of_number(clue->number);
    if (clue->kind == CLUE_NEEDLE) return clue->needle;
    return clue->kind == CLUE_TEXT ? clue->text.size : 0;
}

static struct text text_of_clue(const struct clue *clue) {
    return clue->kind == CLUE_TEXT ? clue->text : text_of("");
}

static struct group *group_for(struct grower *grower, struct draft *draft, struct clue clue) {
    uint64_t hash =
        clue.kind == CLUE_TEXT ? hash_bytes(clue.text.data, clue.text.size) : word_hash(word_of(&clue));
    struct group *group = NULL;
    for (size_t at = table_first(&draft->by_hash, hash); (group = table_next(&draft->by_hash, hash, &at));) {
        if (word_of(&group->clue) == word_of(&clue) &&
            text_equal(text_of_clue(&group->clue), text_of_clue(&clue)))
            return group;
    }
    group = arena_alloc(grower->scratch, sizeof *group);
    *group = (struct group){.clue = clue, .hash = hash, .next = draft->groups};
    if (clue.kind != CLUE_BAND) table_add(&draft->by_hash, hash, group);
    draft->count++;
    return draft->groups = group;
}

/* Files it under each of the chosen test's clues, and adds to `drafts` any that it has to start. */
static void file_under(struct grower *grower, struct draft **drafts, const struct filing *filing,
                       const struct remnant *chosen) {
    struct band band = {-INFINITY, INFINITY};
    struct filing rest = descend(grower, filing, chosen, &band);
    for (uint32_t i = 0; i < chosen->clues->count; i++) {
        struct clue clue = chosen->clues->items[i];
        if (clue.kind == CLUE_BAND) clue.band = band;
        struct prospect *prospect = prospect_of(grower, &clue);
        if (!prospect->draft) {
            prospect->draft = arena_alloc(grower->scratch, sizeof *prospect->draft);
            *prospect->draft = (struct draft){.next = *drafts};
            *drafts = prospect->draft;
        }
        pile_add(grower, &group_for(grower, prospect->draft, clue)->pile, rest);
    }
}

static void release_table(void *table) {
    table_fini(table);
}

static void fill_buckets(struct grower *grower, struct index *index, const struct draft *draft) {
    arena_own(grower->arena, &index->buckets, release_table);
    table_reserve(&index->buckets, draft->count);
    for (const struct group *group = draft->groups; group; group = group->next) {
        struct text text = text_of_clue(&group->clue);
        struct bucket *bucket = arena_alloc(grower->arena, sizeof *bucket + text.size);
        bucket->word = word_of(&group->clue);
        if (text.size) memcpy(bucket->text, text.data, text.size);
        bucket->branch = grow(grower, group->pile);
        table_add(&index->buckets, group->hash, bucket);
    }
}

/* Returns, for each cell, the nearest branch at or above it, or NULL. */
static const struct branch **fill_cells(struct grower *grower, struct bands bands,
                                        const struct group *group) {
    size_t cell_count = bands_cell_count(bands), cover[BAND_CELLS_MAX];
    struct pile *piles = arena_alloc(grower->scratch, cell_count * sizeof *piles);
    for (; group; group = group->next) {
        size_t copies = bands_cover(bands, group->clue.band, cover);
        struct filing filing = *group->pile.items;
        filing.copies *= copies;
        for (size_t i = 0; i < copies; i++) pile_add(grower, &piles[cover[i]], filing);
    }
    const struct branch **cells = arena_alloc(grower->scratch, cell_count * sizeof(struct branch *));
    for (size_t cell = 1; cell < cell_count; cell++) {
        cells[cell] = cells[cell / 2];
        if (!piles[cell].count) continue;
        struct branch branch = grow(grower, piles[cell]);
        branch.also = cells[cell];
        cells[cell] = arena_copy(grower->arena, &branch, sizeof branch);
    }
    return cells;
}

/* Appends the users of the branch and those above it while that is all they have. Returns the first left. */
static const struct branch *copy_users(struct buffer *users, const struct branch *branch) {
    for (uint32_t room = SEGMENT_USERS_MAX; branch; branch = branch->also) {
        if (branch->trial_count || branch->index_count || branch->user_count > room) break;
        buffer_add(users, branch->users, branch->user_count * sizeof *branch->users);
        room -= branch->user_count;
    }
    return branch;
}

static void fill_segments(struct grower *grower, struct index *index, const struct draft *draft) {
    struct band *items = arena_alloc(grower->scratch, draft->count * sizeof *items);
    size_t count = 0;
    const struct gate **gates = arena_alloc(grower->arena, draft->count * sizeof(struct gate *));
    for (const struct group *group = draft->groups; group; group = group->next) {
        items[count++] = group->clue.band;
        gates[draft->count - count] = group->pile.items->gate;
    }
    struct bands bands = bands_new(grower->arena, items, count);
    uint32_t *starts = arena_alloc(grower->arena, (bands.count + 1) * sizeof *starts);
    const struct branch **cells = fill_cells(grower, bands, draft->groups), **rest = NULL;
    struct buffer users = {0};
    for (size_t i = 0; i < bands.count; i++) {
        const struct branch *left = copy_users(&users, cells[bands_leaf(bands, i)]);
        starts[i + 1] = (uint32_t)(users.size / sizeof(struct user));
        if (left && !rest) rest = arena_alloc(grower->arena, bands.count * sizeof(struct branch *));
        if (left) rest[i] = left;
    }
    const struct user *copied = arena_copy(grower->arena, buffer_text(&users).data, users.size);
    index->segments = (struct segments){bands, starts, copied, rest, gates, count};
    buffer_fini(&users);
}

static void add_indexes(struct grower *grower, struct branch *branch, struct draft *drafts) {
    for (struct draft *draft = drafts; draft; draft = draft->next, branch->index_count++) {
        prospect_of(grower, &draft->groups->clue)->draft = NULL;
        table_fini(&draft->by_hash);
    }
    struct index *index = arena_alloc(grower->arena, branch->index_count * sizeof *index);
    branch->indexes = index;
    grower->depth++;
    for (const struct draft *draft = drafts; draft; draft = draft->next, index++) {
        index->kind = draft->groups->clue.kind;
        index->slot = draft->groups->clue.slot;
        (index->kind == CLUE_BAND ? fill_segments : fill_buckets)(grower, index, draft);
    }
    grower->depth--;
}

static struct trial add_trial(struct grower *grower, const struct filing *filing) {
    struct forest *forest = grower->forest;
    struct trial trial = {filing->gate, forest->trial_test_count, filing->test_count};
    for (uint32_t i = 0; i < filing->test_count; i++) {
        forest->trial_tests =
            arena_extend(grower->arena, forest->trial_tests, forest->trial_test_count, sizeof(uint32_t));
        forest->trial_tests[forest->trial_test_count++] = filing->tests[i].test->number;
    }
    return trial;
}

/* For the filings that go no further. */
static struct branch settle(struct grower *grower, struct pile pile) {
    size_t user_count = 0, trial_count = 0;
    for (size_t i = 0; i < pile.count; i++) {
        trial_count += pile.items[i].test_count > 0;
        user_count += pile.items[i].test_count ? 0 : pile.items[i].gate->user_count;
    }
    struct user *users = arena_alloc(grower->arena, user_count * sizeof *users);
    struct trial *trials = arena_alloc(grower->arena, trial_count * sizeof *trials);
    struct branch branch = {.users = users, .trials = trials};
    for (size_t i = 0; i < pile.count; i++) {
        const struct filing *filing = &pile.items[i];
        if (filing->test_count) {
            trials[branch.trial_count++] = add_trial(grower, filing);
        } else {
            memcpy(users + branch.user_count, filing->gate->users, filing->gate->user_count * sizeof *users);
            branch.user_count += filing->gate->user_count;
        }
    }
    return branch;
}

/* Uses up the pile. */
static struct branch grow(struct grower *grower, struct pile pile) {
    struct draft *drafts = NULL;
    count_savings(grower, pile, false);
    for (struct filing *filing = pile.items; filing < pile.items + pile.count; filing++) {
        const struct remnant *chosen = choose_test(grower, filing);
        if (!chosen) continue;
        file_under(grower, &drafts, filing, chosen);
        filing->gate = NULL;
    }
    count_savings(grower, pile, true);
    size_t staying = 0;
    for (size_t i = 0; i < pile.count; i++) {
        if (pile.items[i].gate) pile.items[staying++] = pile.items[i];
    }
    struct branch branch = settle(grower, (struct pile){pile.items, staying});
    if (drafts) add_indexes(grower, &branch, drafts);
    return branch;
}

static struct filing filing_of(struct grower *grower, const struct gate *gate) {
    struct remnant *tests = arena_alloc(grower->scratch, gate->test_count * sizeof *tests);
    for (uint32_t i = 0; i < gate->test_count; i++)
        tests[i] = (struct remnant){gate->tests[i], gate->tests[i]->clues};
    return (struct filing){gate, tests, gate->test_count, 1};
}

struct branch tree_new(struct arena *arena, struct forest *forest, const struct gate *const *gates,
                       size_t count) {
    struct grower grower = {.arena = arena, .scratch = arena_new(), .forest = forest};
    grower.prospects =
        arena_alloc(grower.scratch, forest->haystacks.slot_count * CLUE_KINDS * sizeof *grower.prospects);
    struct pile pile = {0};
    for (size_t i = 0; i < count; i++) pile_add(&grower, &pile, filing_of(&grower, gates[i]));
    struct branch root = grow(&grower, pile);
    arena_free(grower.scratch);
    return root;
}
