/* PCRE2's own limit starts anew at each place of the subject, and counts a scan of any length as one step. So
 * it allows work of limit × places × length, which is a useful bound for short subjects only. A match goes
 * through these attempts until one has the answer:
 *
 *   1. PCRE2's limit, set so low that this product is bounded.
 *   2. A form of the pattern whose callouts count the steps and the bytes between them, with a small budget.
 *   3. pcre2_dfa_match(), which never backtracks, but gives no groups and does not take every pattern.
 *   4. The counted form again, with the whole budget. */
#include "base/regex/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <math.h>
#include <pcre2.h>
#include <stdlib.h>

#include "base/memory/alloc.h"
#include "base/regex/rewrite.h"

enum { STACK_BYTES_MIN = 32 * 1024, STACK_BYTES_MAX = 8 * 1024 * 1024 };
enum { BYTES_PER_STEP = 8 };
enum {
    UNCOUNTED_WORK_MAX = 1 << 28,
    SHORT_BYTES = 256,
    SHORT_LIMIT = UNCOUNTED_WORK_MAX / SHORT_BYTES / SHORT_BYTES
};

struct allowance {
    int64_t steps, steps_per_byte;
};

static const struct allowance SMALL = {200000, 8}, WHOLE = {10000000, 32}, ONE_PASS = {1000000, 2};

struct program {
    pcre2_code *code;
    uint32_t group_count;
    /* A few patterns, and systems that forbid executable memory, are interpreted. */
    int (*run)(const pcre2_code *, PCRE2_SPTR, PCRE2_SIZE, PCRE2_SIZE, uint32_t, pcre2_match_data *,
               pcre2_match_context *);
};

struct regex {
    struct program plain, counted; /* The second has no code if the pattern's work is linear anyway. */
    struct text pattern;
    uint32_t options;
    const struct literals *literals;
    uint32_t group_count, last_recalled_group;
    bool is_anchored;
    bool is_too_large; /* For its counted form, so that only PCRE2's own limit bounds it. */
};

struct budget {
    int64_t bytes_left; /* A step costs BYTES_PER_STEP. */
    size_t start, position;
    uint32_t last_recalled_group;
    bool is_one_pass;
};

struct regex_scratch {
    pcre2_match_data *data;
    pcre2_match_context *quick, *counting;
    pcre2_jit_stack *stack;
    uint32_t quick_limit;
    struct budget budget;
    struct regex_observer observer;
    struct text subject;
    uint32_t groups_set;
};

static void release_code(void *code) {
    pcre2_code_free(code);
}

static uint32_t options_of(struct text flags) {
    uint32_t options = PCRE2_UTF | PCRE2_UCP | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C;
    for (size_t i = 0; i < flags.size; i++) {
        if (flags.data[i] == 'i') options |= PCRE2_CASELESS;
        if (flags.data[i] == 'm') options |= PCRE2_MULTILINE;
        if (flags.data[i] == 's') options |= PCRE2_DOTALL;
        if (flags.data[i] == 'x') options |= PCRE2_EXTENDED;
    }
    return options;
}

static pcre2_code *compile(struct text pattern, uint32_t options, size_t *error_offset, struct error *err) {
    int failure = 0;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern.data, pattern.size, options, &failure, error_offset, NULL);
    if (code) return code;
    PCRE2_UCHAR reason[256];
    pcre2_get_error_message(failure, reason, sizeof reason);
    error_set(err, "%s", (const char *)reason);
    return NULL;
}

/* A form is longer than the pattern, and so may be too large where that was not. The plain one is then the
 * pattern itself. */
static bool compile_form(struct arena *arena, const struct regex *regex, enum rewriting form,
                         struct program *program, struct error *err) {
    struct buffer text = {0};
    bool is_needed = rewrite_pattern(&text, regex->pattern, regex->options & PCRE2_EXTENDED, form);
    program->code = is_needed ? compile(buffer_text(&text), regex->options, &(size_t){0}, err) : NULL;
    buffer_fini(&text);
    if (!program->code && form == REWRITE_PLAIN)
        program->code = compile(regex->pattern, regex->options, &(size_t){0}, err);
    if (!program->code) return !is_needed;
    arena_own(arena, program->code, release_code);
    size_t jit_bytes = 0;
    pcre2_jit_compile(program->code, PCRE2_JIT_COMPLETE);
    pcre2_pattern_info(program->code, PCRE2_INFO_JITSIZE, &jit_bytes);
    pcre2_pattern_info(program->code, PCRE2_INFO_CAPTURECOUNT, &program->group_count);
    program->run = jit_bytes ? pcre2_jit_match : pcre2_match;
    return true;
}

const struct regex *regex_compile(struct arena *arena, struct text pattern, struct text flags,
                                  size_t *error_offset, struct error *err) {
    uint32_t options = options_of(flags), all_options = 0;
    pcre2_code *as_written = compile(pattern, options, error_offset, err);
    if (!as_written) return NULL;
    struct regex *regex = arena_alloc(arena, sizeof *regex);
    regex->pattern = (struct text){arena_copy(arena, pattern.data, pattern.size), pattern.size};
    regex->options = options;
    pcre2_pattern_info(as_written, PCRE2_INFO_CAPTURECOUNT, &regex->group_count);
    pcre2_pattern_info(as_written, PCRE2_INFO_BACKREFMAX, &regex->last_recalled_group);
    pcre2_pattern_info(as_written, PCRE2_INFO_ALLOPTIONS, &all_options);
    pcre2_code_free(as_written);
    regex->is_anchored = all_options & PCRE2_ANCHORED;
    if (regex->group_count > REGEX_GROUPS_MAX) {
        error_set(err, "it has more than %d groups", REGEX_GROUPS_MAX);
        return NULL;
    }
    if (!compile_form(arena, regex, REWRITE_PLAIN, &regex->plain, err)) return NULL;
    regex->is_too_large = !compile_form(arena, regex, REWRITE_COUNTED, &regex->counted, err);
    if (!(options & PCRE2_EXTENDED))
        regex->literals = literals_required(arena, pattern, options & PCRE2_CASELESS);
    return regex;
}

const struct literals *regex_literals(const struct regex *regex) {
    return regex->literals;
}

bool regex_is_anchored(const struct regex *regex) {
    return regex->is_anchored;
}

uint32_t regex_group_count(const struct regex *regex) {
    return regex->group_count;
}

const char *regex_group_name(const struct regex *regex, uint32_t group) {
    uint32_t count = 0, entry_size = 0;
    PCRE2_SPTR entry = NULL;
    pcre2_pattern_info(regex->plain.code, PCRE2_INFO_NAMECOUNT, &count);
    pcre2_pattern_info(regex->plain.code, PCRE2_INFO_NAMEENTRYSIZE, &entry_size);
    pcre2_pattern_info(regex->plain.code, PCRE2_INFO_NAMETABLE, &entry);
    for (; count; count--, entry += entry_size) {
        if ((uint32_t)(entry[0] << 8 | entry[1]) == group) return (const char *)entry + 2;
    }
    return NULL;
}

/* A back-reference that fails may have compared all of its group, and moved nowhere. */
static size_t recalled_bytes(const pcre2_callout_block *block, uint32_t last_group) {
    size_t bytes = 0;
    for (size_t group = 1; group <= last_group && group < block->capture_top; group++) {
        const PCRE2_SIZE *bounds = block->offset_vector + 2 * group;
        if (bounds[1] > bounds[0]) bytes += bounds[1] - bounds[0];
    }
    return bytes;
}

static int count_step(pcre2_callout_block *block, void *context) {
    struct budget *budget = context;
    if (block->start_match != budget->start) budget->start = budget->position = block->start_match;
    size_t here = block->current_position,
           moved = here > budget->position ? here - budget->position : budget->position - here;
    budget->position = here;
    budget->bytes_left -=
        budget->is_one_pass
            ? BYTES_PER_STEP
            : (int64_t)(BYTES_PER_STEP + moved + recalled_bytes(block, budget->last_recalled_group));
    return budget->bytes_left < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

static pcre2_match_context *new_context(pcre2_jit_stack *stack) {
    pcre2_match_context *context = pcre2_match_context_create(NULL);
    INVARIANT(context);
    pcre2_jit_stack_assign(context, NULL, stack);
    pcre2_set_heap_limit(context, STACK_BYTES_MAX / 1024);
    return context;
}

struct regex_scratch *regex_scratch_new(void) {
    struct regex_scratch *scratch = alloc_zeroed(1, sizeof *scratch);
    scratch->data = pcre2_match_data_create(REGEX_GROUPS_MAX + 1, NULL);
    INVARIANT(scratch->data);
    scratch->stack = pcre2_jit_stack_create(STACK_BYTES_MIN, STACK_BYTES_MAX, NULL);
    scratch->quick = new_context(scratch->stack);
    scratch->counting = new_context(scratch->stack);
    pcre2_set_match_limit(scratch->counting, INT32_MAX);
    pcre2_set_callout(scratch->counting, count_step, &scratch->budget);
    return scratch;
}

void regex_scratch_free(struct regex_scratch *scratch) {
    if (!scratch) return;
    pcre2_match_data_free(scratch->data);
    pcre2_match_context_free(scratch->quick);
    pcre2_match_context_free(scratch->counting);
    pcre2_jit_stack_free(scratch->stack);
    free(scratch);
}

void regex_scratch_observe(struct regex_scratch *scratch, struct regex_observer observer) {
    scratch->observer = observer;
}

static inline enum regex_result run(const struct program *program, struct regex_scratch *scratch,
                                    pcre2_match_context *context, struct text subject, size_t start) {
    int found =
        program->run(program->code, (PCRE2_SPTR)subject.data, subject.size, start, 0, scratch->data, context);
    if (found < 0) return found == PCRE2_ERROR_NOMATCH ? REGEX_NO_MATCH : REGEX_GAVE_UP;
    scratch->subject = subject;
    scratch->groups_set = (uint32_t)found;
    return REGEX_MATCH;
}

static inline enum regex_result try_quickly(const struct regex *regex, struct regex_scratch *scratch,
                                            struct text subject) {
    size_t limit = subject.size <= SHORT_BYTES
                       ? SHORT_LIMIT
                       : UNCOUNTED_WORK_MAX / subject.size / (regex->is_anchored ? 1 : subject.size);
    if (limit > SHORT_LIMIT) limit = SHORT_LIMIT;
    if (!limit) return REGEX_GAVE_UP;
    if (limit != scratch->quick_limit)
        pcre2_set_match_limit(scratch->quick, scratch->quick_limit = (uint32_t)limit);
    return run(&regex->plain, scratch, scratch->quick, subject, 0);
}

static struct budget budget_for(const struct regex *regex, struct allowance allowance, struct text subject) {
    int64_t steps = allowance.steps + allowance.steps_per_byte * (int64_t)subject.size;
    return (struct budget){.bytes_left = steps * BYTES_PER_STEP,
                           .last_recalled_group = regex->last_recalled_group};
}

/* Finding a match again, for its groups, repeats only work that has been counted. */
static enum regex_result try_counting(const struct regex *regex, struct regex_scratch *scratch,
                                      struct text subject, struct allowance allowance, bool needs_groups) {
    scratch->budget = budget_for(regex, allowance, subject);
    if (regex->is_too_large) {
        pcre2_set_match_limit(scratch->quick,
                              scratch->quick_limit = (uint32_t)(allowance.steps / BYTES_PER_STEP));
        return run(&regex->plain, scratch, scratch->quick, subject, 0);
    }
    const struct program *program = regex->counted.code ? &regex->counted : &regex->plain;
    enum regex_result result = run(program, scratch, scratch->counting, subject, 0);
    if (result != REGEX_MATCH || !needs_groups || program->group_count == regex->group_count) return result;
    return run(&regex->plain, scratch, scratch->counting, subject, *pcre2_get_ovector_pointer(scratch->data));
}

/* Each character costs the square of the states that are alive, so the room for those bounds the work. */
static size_t workspace_size(struct text subject) {
    enum { STATES_MIN = 32, INTS_PER_STATE = 6, INTS_BESIDES = 2 };
    double states =
        sqrt(STATES_MIN * STATES_MIN + (double)UNCOUNTED_WORK_MAX / (double)(subject.size + SHORT_BYTES));
    return (size_t)states * INTS_PER_STATE + INTS_BESIDES;
}

/* It is rarely needed, and compiling costs little beside the attempt that has just failed. */
static enum regex_result try_one_pass(const struct regex *regex, struct regex_scratch *scratch,
                                      struct text subject) {
    struct buffer text = {0};
    uint32_t options = (regex->options & ~PCRE2_MATCH_INVALID_UTF) | PCRE2_ANCHORED | PCRE2_NO_AUTO_POSSESS;
    pcre2_code *code = rewrite_pattern(&text, regex->pattern, options & PCRE2_EXTENDED, REWRITE_ONE_PASS)
                           ? compile(buffer_text(&text), options, &(size_t){0}, &(struct error){""})
                           : NULL;
    buffer_fini(&text);
    if (!code) return REGEX_GAVE_UP;
    size_t size = workspace_size(subject);
    int *workspace = alloc_bytes(size * sizeof *workspace);
    scratch->budget = budget_for(regex, ONE_PASS, subject);
    scratch->budget.is_one_pass = true;
    int found = pcre2_dfa_match(code, (PCRE2_SPTR)subject.data, subject.size, 0, PCRE2_DFA_SHORTEST,
                                scratch->data, scratch->counting, workspace, size);
    free(workspace);
    pcre2_code_free(code);
    scratch->groups_set = 0;
    return found >= 0 ? REGEX_MATCH : found == PCRE2_ERROR_NOMATCH ? REGEX_NO_MATCH : REGEX_GAVE_UP;
}

__attribute__((noinline)) static enum regex_result
try_harder(const struct regex *regex, struct regex_scratch *scratch, struct text subject, bool needs_groups) {
    enum regex_result result = try_counting(regex, scratch, subject, SMALL, needs_groups);
    if (result != REGEX_GAVE_UP) return result;
    result = try_one_pass(regex, scratch, subject);
    if (result == REGEX_NO_MATCH || (result == REGEX_MATCH && !needs_groups)) return result;
    result = try_counting(regex, scratch, subject, WHOLE, needs_groups);
    if (result == REGEX_GAVE_UP && scratch->observer.gave_up)
        scratch->observer.gave_up(scratch->observer.context, regex->pattern, subject);
    return result;
}

enum regex_result regex_match(const struct regex *regex, struct regex_scratch *scratch, struct text subject) {
    enum regex_result result = try_quickly(regex, scratch, subject);
    return result == REGEX_GAVE_UP ? try_harder(regex, scratch, subject, true) : result;
}

enum regex_result regex_test(const struct regex *regex, struct regex_scratch *scratch, struct text subject) {
    enum regex_result result = try_quickly(regex, scratch, subject);
    return result == REGEX_GAVE_UP ? try_harder(regex, scratch, subject, false) : result;
}

bool regex_group(const struct regex_scratch *scratch, uint32_t group, struct text *out) {
    if (group >= scratch->groups_set) return false;
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(scratch->data) + 2 * (size_t)group;
    if (bounds[0] == PCRE2_UNSET || bounds[1] < bounds[0]) return false;
    *out = (struct text){scratch->subject.data + bounds[0], bounds[1] - bounds[0]};
    return true;
}
