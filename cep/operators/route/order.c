/* A sort key compares as bytes, so its numbers are big-endian:
 *
 *     | head | text, NUL, padding | tail |
 */
#include "cep/operators/route/order.h"

#include <endian.h>
#include <glib.h>

#include "base/value/number.h"

enum { TEXT_BYTES_MAX = 1024 };
enum tiebreak_kind { TIEBREAK_NONE, TIEBREAK_NUMBER, TIEBREAK_TEXT };

struct head {
    uint32_t group, kind;
    uint64_t number[2];
};

struct tail {
    uint32_t place, partition;
    uint64_t offset;
};

/* Adding zero turns minus zero into zero. */
static uint64_t sortable(double real) {
    uint64_t bits = 0;
    memcpy(&bits, &(double){real + 0.0}, sizeof bits);
    return htobe64(bits >> 63 ? ~bits : bits | UINT64_C(1) << 63);
}

/* A double and what it leaves over tell apart all integers of 64 bits and all decimals. False for any other
 * number, of which only the double is known. */
static bool write_number(struct head *head, struct value number) {
    struct decimal decimal;
    bool is_exact = decimal_of(number, &decimal);
    long double wide =
        is_exact ? (long double)decimal.digits / (long double)decimal_power(decimal.scale) : number.real;
    head->number[0] = sortable((double)wide);
    head->number[1] = sortable((double)(wide - (double)wide));
    return is_exact;
}

/* Each byte is raised by one, which keeps the order and frees NUL to end the text. UTF-8 has no 0xFF. */
static void add_text(struct buffer *out, struct text text) {
    for (size_t i = 0; i < text.size && i < TEXT_BYTES_MAX; i++)
        buffer_add_char(out, (char)MIN((unsigned char)text.data[i] + 1, UINT8_MAX));
    buffer_add_char(out, '\0');
    buffer_align(out);
}

/* Sequence numbers that are too long for a number differ in their spelling. */
void sort_key_begin(struct buffer *out, struct position position, struct value tiebreak) {
    struct text text = tiebreak.type == VALUE_STRING ? value_text(tiebreak) : text_of("");
    enum tiebreak_kind kind = !is_tiebreak(tiebreak)   ? TIEBREAK_NONE
                              : number_from(&tiebreak) ? TIEBREAK_NUMBER
                                                       : TIEBREAK_TEXT;
    struct head head = {.kind = htobe32(kind)};
    if (kind == TIEBREAK_NUMBER && write_number(&head, tiebreak)) text.size = 0;
    buffer_add(out, &head, sizeof head);
    add_text(out, text);
    buffer_add(out, &(struct tail){0, htobe32(position.partition), htobe64(position.offset)},
               sizeof(struct tail));
}

size_t sort_key_size(const void *key) {
    return sizeof(struct head) + align8(strlen((const char *)key + sizeof(struct head)) + 1) +
           sizeof(struct tail);
}

struct record sort_key_finish(const struct buffer *bytes, const struct decoded *event, event_time delivered,
                              struct stream_rank rank) {
    struct head *head = (struct head *)bytes->data;
    struct tail *tail = (struct tail *)(bytes->data + sort_key_size(head)) - 1;
    uint32_t group = be32toh(head->kind) == TIEBREAK_NONE ? rank.place : rank.tiebreak_place;
    head->group = htobe32(group);
    tail->place = htobe32(rank.place);
    uint64_t on_time = event->time < delivered ? 0 : (group + UINT64_C(1)) << 33;
    return (struct record){
        delivered, {on_time | RANK_HAS_SORT_KEY, rank_of_time(event->time)}, bytes->data, bytes->size};
}
