/* The rule languages. A source with any other extension, or with none, is read as the first. */
#include "patterns/compile/compiler.h"
#include "patterns/front/cep/cep.h"

static const struct front_end front_ends[] = {
    {".cep", cep_parse, cep_lower},
};

const struct front_end *front_end_for(const char *path) {
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < COUNT_OF(front_ends); i++) {
        if (text_is_like(text_of(extension), front_ends[i].extension)) return &front_ends[i];
    }
    return front_ends;
}
