#include "patterns/data/network.h"

#include <arpa/inet.h>

#include "base/value/number.h"

/* The colon before a port follows a bracket or an address with dots. Any other is part of an IPv6 address. */
static struct text without_port(struct text text) {
    size_t size = text.size;
    while (size && is_digit(text.data[size - 1])) size--;
    bool has_port = size > 1 && size < text.size && text.data[size - 1] == ':' &&
                    (text.data[size - 2] == ']' || memchr(text.data, '.', size));
    return has_port ? (struct text){text.data, size - 1} : text;
}

static struct text bare_address(struct text text) {
    text = without_port(text);
    if (text.size >= 2 && *text.data == '[' && text.data[text.size - 1] == ']')
        text = (struct text){text.data + 1, text.size - 2};
    const char *zone = memchr(text.data, '%', text.size);
    return zone ? (struct text){text.data, (size_t)(zone - text.data)} : text;
}

bool network_parse(struct text text, struct network *network) {
    text = text_trim(text);
    const char *slash = memchr(text.data, '/', text.size);
    size_t size = slash ? (size_t)(slash - text.data) : text.size;
    struct text bare = bare_address((struct text){text.data, size});
    char address[INET6_ADDRSTRLEN] = {0};
    if (bare.size >= sizeof address || memchr(bare.data, '\0', bare.size)) return false;
    memcpy(address, bare.data, bare.size);

    *network = (struct network){.address = {[10] = 0xFF, [11] = 0xFF}, .prefix_bits = 128};
    bool short_form = inet_pton(AF_INET, address, network->address + 12) == 1;
    if (!short_form && inet_pton(AF_INET6, address, network->address) != 1) return false;
    if (!slash) return true;

    struct value bits;
    if (!number_parse((struct text){slash + 1, text.size - size - 1}, &bits) || bits.type != VALUE_INT)
        return false;
    if (bits.integer < 0 || bits.integer > (short_form ? 32 : 128)) return false;
    network->prefix_bits = (uint8_t)(bits.integer + (short_form ? 96 : 0));
    return true;
}

bool network_contains(const struct network *outer, const struct network *inner) {
    unsigned bytes = outer->prefix_bits / 8, bits = outer->prefix_bits % 8;
    if (inner->prefix_bits < outer->prefix_bits || memcmp(outer->address, inner->address, bytes) != 0)
        return false;
    return !bits || (outer->address[bytes] ^ inner->address[bytes]) >> (8 - bits) == 0;
}

struct network network_widen(struct network network, unsigned bits) {
    struct network wider = {.prefix_bits = (uint8_t)bits};
    memcpy(wider.address, network.address, bits / 8);
    if (bits % 8) wider.address[bits / 8] = network.address[bits / 8] & (uint8_t)(0xFF00 >> bits % 8);
    return wider;
}
