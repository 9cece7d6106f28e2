#include "base/event/codec.h"

void event_skip(struct wire *wire) {
    for (int i = 0; i < 4; i++) wire_get(wire);
    wire_get_text(wire);
}
