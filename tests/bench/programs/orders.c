/* Prints orders or payments of one size, a millisecond apart: orders TYPE FIRST COUNT STEP START BYTES.
 * Their order ids are FIRST, FIRST + STEP and so on. An event's `id` is its time since the first possible,
 * and starts at START. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

static const long EPOCH_MS = 1700000000000;

/* Random hexadecimal digits, which compress to a half, about as real events do. */
static void fill(char *note, long size, uint64_t state) {
    for (long i = 0; i < size; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        note[i] = "0123456789abcdef"[state >> 60];
    }
}

int main(int count, char **words) {
    if (count != 7) return 2;
    long first = atol(words[2]), events = atol(words[3]), step = atol(words[4]), start = atol(words[5]),
         bytes = atol(words[6]);
    char *note = malloc((size_t)bytes);
    for (long id = start; id < start + events; id++) {
        long left = bytes - 2 -
                    printf("{\"ts\":%ld,\"id\":%ld,\"type\":\"%s\",\"order_id\":\"%012ld\",\"note\":\"",
                           EPOCH_MS + id, id, words[1], first + (id - start) * step);
        fill(note, left, (uint64_t)id * 0x9E3779B97F4A7C15U);
        printf("%.*s\"}\n", left > 0 ? (int)left : 0, note);
    }
    free(note);
    return fflush(stdout) != 0;
}
