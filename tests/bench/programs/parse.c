/* The parse-only baseline: parse FILE FIELD...
 *
 * Two threads take turns at the blocks of a JSON Lines file, validate each line and take the fields from it.
 * Prints the number of lines and of fields found. */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory/arena.h"
#include "connectors/format/json.h"

enum { THREADS = 2, BLOCK = 1 << 17, MAX_LINE = 1 << 10, MAX_FIELDS = 32 };

struct share {
    pthread_t thread;
    int file;
    off_t first_block;
    const struct lookup *lookup;
    size_t lines, fields;
};

static _Noreturn void fail(const char *why) {
    fprintf(stderr, "parse: %s\n", why);
    exit(1);
}

static const char *end_of_line(const char *from, const char *end) {
    const char *newline = memchr(from, '\n', end - from);
    if (!newline) fail("a line is too long, or is not ended");
    return newline;
}

/* A block owns the lines whose preceding newline is in it. */
static void *parse_share(void *argument) {
    struct share *share = argument;
    struct json_parser *parser = json_parser_new();
    struct value slots[MAX_FIELDS] = {0};
    uint32_t filled[MAX_FIELDS];
    char block[BLOCK + MAX_LINE + JSON_PADDING] = {0};
    size_t lines = 0, found = 0;
    for (off_t at = share->first_block * BLOCK;; at += THREADS * BLOCK) {
        ssize_t size = pread(share->file, block, BLOCK + MAX_LINE, at);
        if (size < 0) fail("the file cannot be read");
        if (size == 0) break;
        const char *end = block + size;
        const char *line = at ? end_of_line(block, end) + 1 : block;
        json_expect(parser, (struct text){block, (size_t)size});
        for (; line < end && line <= block + BLOCK; lines++) {
            struct text json = {line, end_of_line(line, end) - line};
            struct slots fields = {.values = slots, .filled = filled};
            const char *error = json_parse(parser, json, share->lookup, &fields);
            if (error) fail(error);
            for (size_t i = 0; i < fields.filled_count; i++) slots[filled[i]].type = VALUE_NULL;
            found += fields.filled_count;
            line += json.size + 1;
        }
    }
    share->lines = lines;
    share->fields = found;
    json_parser_free(parser);
    return NULL;
}

int main(int argc, char **argv) {
    if (argc < 3 || argc - 2 > MAX_FIELDS) fail("usage: parse FILE FIELD...");
    int file = open(argv[1], O_RDONLY);
    if (file < 0) fail("the file cannot be opened");

    struct schema *schema = schema_new();
    struct arena *arena = arena_new();
    const struct field *fields[MAX_FIELDS];
    for (int i = 2; i < argc; i++) fields[i - 2] = schema_add_dotted(schema, argv[i]);
    const struct lookup *lookup = lookup_new(fields, argc - 2, arena);

    struct share shares[THREADS];
    for (int i = 0; i < THREADS; i++) {
        shares[i] = (struct share){.file = file, .first_block = i, .lookup = lookup};
        if (pthread_create(&shares[i].thread, NULL, parse_share, &shares[i])) fail("no thread can start");
    }
    size_t lines = 0, found = 0;
    for (int i = 0; i < THREADS; i++) {
        pthread_join(shares[i].thread, NULL);
        lines += shares[i].lines;
        found += shares[i].fields;
    }
    printf("%zu %zu\n", lines, found);
    arena_free(arena);
    schema_free(schema);
    return 0;
}
