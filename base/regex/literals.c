/* Reads the common part of PCRE2's syntax, and concludes nothing about a pattern that has anything else. */
#include "base/regex/literals.h"

#include <glib.h>

enum {
    WORD_BYTES_MAX = 31,
    WORDS_MAX = 24,
    DEPTH_MAX = 16,
    ROUNDS_MAX = 4,
    RARE_BYTES = 8,
    REQUIRED_MAX = 3
};

struct word {
    unsigned char size;
    char bytes[WORD_BYTES_MAX];
};

/* What a part of the pattern matches contains one of the words. If `whole`, it is one of them. */
struct words {
    bool whole;
    unsigned count;
    struct word items[WORDS_MAX];
};

static const struct words anything = {.count = 1}, nothing = {.whole = true, .count = 1};

struct reader {
    const char *at, *end;
    unsigned depth;
    bool caseless; /* Never unset, which only loses knowledge. */
    bool lost;
    bool forked;                         /* There is a "|" outside every group. */
    struct words required[REQUIRED_MAX]; /* Best first: what is outside every group needs, unless `forked`. */
};

static bool next_is_one_of(const struct reader *reader, const char *characters) {
    return reader->at < reader->end && *reader->at && strchr(characters, *reader->at);
}

static bool take_one_of(struct reader *reader, const char *characters) {
    bool found = next_is_one_of(reader, characters);
    reader->at += found;
    return found;
}

static bool take(struct reader *reader, const char *string) {
    size_t size = strlen(string);
    bool found = (size_t)(reader->end - reader->at) >= size && memcmp(reader->at, string, size) == 0;
    if (found) reader->at += size;
    return found;
}

static struct words give_up(struct reader *reader) {
    reader->lost = true;
    reader->at = reader->end;
    return anything;
}

static unsigned shortest(const struct words *words) {
    unsigned size = WORD_BYTES_MAX;
    for (unsigned i = 0; i < words->count; i++) size = MIN(size, words->items[i].size);
    return size;
}

/* Longer words rule out more, up to a size at which having fewer of them matters more. */
static bool is_better(const struct words *words, const struct words *than) {
    unsigned size = shortest(words), other = shortest(than);
    bool by_count = (size == other || MIN(size, other) >= RARE_BYTES) && words->count != than->count;
    return by_count ? words->count < than->count : size > other;
}

/* Makes `run` each of its words followed by each of `next`. False, with no change, if there is no room. */
static bool extend(struct words *run, const struct words *next) {
    if (run->count * next->count > WORDS_MAX) return false;
    struct words both = {.whole = true};
    for (const struct word *head = run->items; head < run->items + run->count; head++) {
        for (const struct word *tail = next->items; tail < next->items + next->count; tail++) {
            if (head->size + tail->size > WORD_BYTES_MAX) return false;
            struct word *word = &both.items[both.count++];
            *word = *head;
            memcpy(word->bytes + word->size, tail->bytes, tail->size);
            word->size += tail->size;
        }
    }
    *run = both;
    return true;
}

static void add_word(struct words *words, struct text text) {
    struct word *word = &words->items[words->count++];
    word->size = (unsigned char)text.size;
    memcpy(word->bytes, text.data, text.size);
}

/* The Kelvin sign and the long s are the only characters beyond ASCII that are a case of one within it. */
static struct words character(const struct reader *reader, struct text bytes) {
    if (reader->caseless && bytes.size > 1) return anything;
    struct words words = {.whole = true};
    add_word(&words, bytes);
    if (reader->caseless && g_ascii_tolower(*bytes.data) == 'k') add_word(&words, text_of("\xE2\x84\xAA"));
    if (reader->caseless && g_ascii_tolower(*bytes.data) == 's') add_word(&words, text_of("\xC5\xBF"));
    return words;
}

static struct words read_character(struct reader *reader) {
    const char *start = reader->at;
    reader->at = g_utf8_next_char(start);
    return character(reader, (struct text){start, (size_t)(reader->at - start)});
}

static struct words read_escape(struct reader *reader) {
    if (take_one_of(reader, "dDwWsShHvVRnrtf")) return anything;
    if (take_one_of(reader, "bBAzZ")) return nothing;
    return reader->at < reader->end && !g_ascii_isalnum(*reader->at) ? read_character(reader)
                                                                     : give_up(reader);
}

/* class = "[" [ "^" ] [ "]" ] { member } "]" */
static struct words read_class(struct reader *reader) {
    take(reader, "^");
    take(reader, "]");
    while (!take(reader, "]")) {
        if (take(reader, "[")) {
            if (next_is_one_of(reader, ":.=")) return give_up(reader);
            continue;
        }
        if ((take(reader, "\\") && next_is_one_of(reader, "QEc")) || reader->at == reader->end)
            return give_up(reader);
        reader->at++;
    }
    return anything;
}

static struct words read_alternatives(struct reader *reader);

/* opening = "?" ( ">" | [ "P" ] "<" NAME ">" | FLAGS ":" ), or "?" FLAGS before the ")" */
static bool read_opening(struct reader *reader) {
    if (take(reader, ">")) return true;
    if (take(reader, "<") || take(reader, "P<")) {
        while (reader->at < reader->end && (g_ascii_isalnum(*reader->at) || *reader->at == '_')) reader->at++;
        return take(reader, ">");
    }
    for (; next_is_one_of(reader, "ims-"); reader->at++) reader->caseless |= *reader->at == 'i';
    return take(reader, ":") || next_is_one_of(reader, ")");
}

/* group = "(" [ LOOK_AROUND | opening ] alternatives ")" */
static struct words read_group(struct reader *reader) {
    bool looks_around =
        take(reader, "?=") || take(reader, "?!") || take(reader, "?<=") || take(reader, "?<!");
    if (reader->depth == DEPTH_MAX || (!looks_around && take(reader, "?") && !read_opening(reader)))
        return give_up(reader);
    reader->depth++;
    struct words inside = read_alternatives(reader);
    reader->depth--;
    if (!take(reader, ")")) return give_up(reader);
    return looks_around ? nothing : inside;
}

static struct words read_atom(struct reader *reader) {
    if (take(reader, "\\")) return read_escape(reader);
    if (take(reader, "[")) return read_class(reader);
    if (take(reader, "(")) return read_group(reader);
    if (take(reader, ".")) return anything;
    if (take_one_of(reader, "^$")) return nothing;
    /* A verb such as (*ACCEPT), or a brace that means different things to different releases of PCRE2. */
    return next_is_one_of(reader, "*+?{") ? give_up(reader) : read_character(reader);
}

struct rounds {
    unsigned least;
    bool more;
};

/* quantifier = ( "?" | "*" | "+" | "{" NUMBER [ "," [ NUMBER ] ] "}" ) [ "?" | "+" ] */
static struct rounds read_quantifier(struct reader *reader) {
    struct rounds rounds = {0, true};
    if (take(reader, "{")) {
        if (!next_is_one_of(reader, "0123456789")) give_up(reader);
        while (take_one_of(reader, "0123456789")) rounds.least = rounds.least * 10 + (reader->at[-1] - '0');
        rounds.more = take(reader, ",") || rounds.least > ROUNDS_MAX;
        rounds.least = MIN(rounds.least, ROUNDS_MAX);
        while (next_is_one_of(reader, "0123456789")) reader->at++;
        if (!take(reader, "}")) give_up(reader);
    } else if (take(reader, "+")) {
        rounds.least = 1;
    } else if (!take_one_of(reader, "?*")) {
        return (struct rounds){1, false};
    }
    take_one_of(reader, "?+");
    return rounds;
}

struct sequence {
    struct words run;  /* The parts so far end with one of these. */
    struct words best; /* Of what came before the run. Whole while nothing did. */
};

static void require(struct reader *reader, struct sequence *sequence, const struct words *words) {
    if (is_better(words, &sequence->best)) sequence->best = *words;
    sequence->best.whole = false;
    for (size_t i = 0; i < REQUIRED_MAX && !reader->depth; i++) {
        if (!is_better(words, &reader->required[i])) continue;
        memmove(reader->required + i + 1, reader->required + i, (REQUIRED_MAX - i - 1) * sizeof *words);
        reader->required[i] = *words;
        break;
    }
}

static void start_run(struct reader *reader, struct sequence *sequence, const struct words *part) {
    require(reader, sequence, &sequence->run);
    if (!part->whole) require(reader, sequence, part);
    sequence->run = part->whole ? *part : nothing;
}

/* sequence = { atom [ quantifier ] } */
static struct words read_sequence(struct reader *reader) {
    struct sequence sequence = {nothing, nothing};
    while (reader->at < reader->end && !next_is_one_of(reader, "|)")) {
        struct words part = read_atom(reader);
        struct rounds rounds = read_quantifier(reader);
        for (unsigned i = 0; i < rounds.least; i++) {
            if (!part.whole || !extend(&sequence.run, &part)) start_run(reader, &sequence, &part);
        }
        if (rounds.more) start_run(reader, &sequence, rounds.least ? &part : &anything);
    }
    bool whole = sequence.best.whole;
    require(reader, &sequence, &sequence.run);
    return whole ? sequence.run : sequence.best;
}

/* alternatives = sequence { "|" sequence } */
static struct words read_alternatives(struct reader *reader) {
    struct words all = read_sequence(reader);
    while (take(reader, "|")) {
        reader->forked |= !reader->depth;
        struct words next = read_sequence(reader);
        if (all.count + next.count > WORDS_MAX) all = next = anything;
        memcpy(all.items + all.count, next.items, next.count * sizeof *next.items);
        all.count += next.count;
        all.whole &= next.whole;
    }
    return all;
}

static const struct literals *prepend(struct arena *arena, const struct words *words,
                                      const struct literals *next) {
    if (!shortest(words)) return next;
    struct text *items = arena_alloc(arena, words->count * sizeof *items);
    for (unsigned i = 0; i < words->count; i++) {
        const struct word *word = &words->items[i];
        items[i] = (struct text){arena_copy(arena, word->bytes, word->size), word->size};
    }
    return arena_copy(arena, &(struct literals){items, words->count, next}, sizeof *next);
}

const struct literals *literals_required(struct arena *arena, struct text pattern, bool caseless) {
    struct reader reader = {.at = pattern.data, .end = pattern.data + pattern.size, .caseless = caseless};
    for (size_t i = 0; i < REQUIRED_MAX; i++) reader.required[i] = anything;
    struct words words = read_alternatives(&reader);
    if (reader.lost || reader.at != reader.end) return NULL;
    if (reader.forked) return prepend(arena, &words, NULL);
    const struct literals *literals = NULL;
    for (size_t i = REQUIRED_MAX; i--;) literals = prepend(arena, &reader.required[i], literals);
    return literals;
}
