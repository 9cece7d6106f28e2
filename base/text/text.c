#include "base/text/text.h"

#include <glib.h>

enum { WORD_BYTES_MAX = 64 };

int text_compare(struct text a, struct text b) {
    size_t shared = MIN(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

bool text_is_like(struct text text, const char *string) {
    return text.size == strlen(string) && g_ascii_strncasecmp(text.data, string, text.size) == 0;
}

static bool continues_character(char c) {
    return (c & 0xC0) == 0x80;
}

size_t text_length(struct text text) {
    size_t length = 0;
    for (size_t i = 0; i < text.size; i++) length += !continues_character(text.data[i]);
    return length;
}

size_t text_character_size(struct text text) {
    if ((unsigned char)*text.data < 0x80) return 1;
    gunichar code = g_utf8_get_char_validated(text.data, (gssize)MIN(text.size, 4));
    return code > 0x10FFFF ? 0 : (size_t)g_unichar_to_utf8(code, NULL);
}

struct text text_head(struct text text, size_t size_max) {
    if (text.size <= size_max) return text;
    while (size_max && continues_character(text.data[size_max])) size_max--;
    return (struct text){text.data, size_max};
}

/* Insertions, deletions, substitutions and swaps of neighbours, ignoring case. */
static size_t edit_distance(struct text a, struct text b) {
    unsigned char cost[WORD_BYTES_MAX + 1][WORD_BYTES_MAX + 1] = {{0}};
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            int best = (int)(i + j);
            if (i && j) {
                best =
                    cost[i - 1][j - 1] + (g_ascii_tolower(a.data[i - 1]) != g_ascii_tolower(b.data[j - 1]));
                best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1]) {
                best = MIN(best, cost[i - 2][j - 2] + 1);
            }
            cost[i][j] = (unsigned char)best;
        }
    }
    return cost[a.size][b.size];
}

void nearest_offer(struct nearest *nearest, const char *candidate) {
    struct text other = text_of(candidate);
    if (nearest->word.size > WORD_BYTES_MAX || other.size > WORD_BYTES_MAX) return;
    size_t distance = edit_distance(nearest->word, other);
    if (distance > MAX(nearest->word.size, other.size) / 3) return;
    if (nearest->best && distance >= nearest->distance) return;
    nearest->best = candidate;
    nearest->distance = distance;
}
