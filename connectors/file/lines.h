/* Reads a file or a pipe line by line, in bounded memory. LF, CRLF and a byte-order mark make no difference.
 */
#ifndef WEIR_CONNECTORS_FILE_LINES_H
#define WEIR_CONNECTORS_FILE_LINES_H

#include "base/report/error.h"
#include "base/text/buffer.h"

enum record_result {
    RECORD_READ,
    RECORD_BAD,  /* It has been passed over, and costs no other record. The text says why, and ends in a NUL.
                  */
    RECORD_WAIT, /* A pipe has no whole record yet. */
    RECORD_END,
    RECORD_FAILED,
};

struct lines {
    const char *path;
    int fd;
    uint64_t number; /* Of the line that was read last, from 1. */

    struct buffer bytes;
    size_t start, next,
        scanned;     /* Where the last line starts, where the next does, and how far no end was found. */
    char terminator; /* Zero until the first line has shown it. */
    bool at_end, skipping;
    struct decompressor *decompressor;

    /* JSON that is one array, or objects laid out over lines, is cut after each object, and not at line ends.
     */
    bool may_be_objects; /* Set it before the first line. */
    struct objects {
        bool found, quoted, escaped, in_array;
        char last; /* The latest character that is not white space. */
        size_t depth;
        uint64_t line_breaks;
    } objects;
};

/* The path `-` is standard input. The reader must be closed even if this fails. */
bool lines_open(struct lines *lines, const char *path, struct error *err);
void lines_close(struct lines *lines);
/* The line lacks its ending, is followed by JSON_PADDING readable bytes, and lasts until the next call. */
enum record_result lines_next(struct lines *lines, struct text *line, struct error *err);
/* Reads one more line, and returns it joined to those since lines_next(). */
enum record_result lines_extend(struct lines *lines, struct text *joined, struct error *err);
/* Takes back all that lines_extend() has read. */
void lines_retreat(struct lines *lines);

/* Reads many whole lines straight into `block`, which spares a copy of each. It leaves the block empty where
 * only lines_next() can go on, as at the start and the end. All its lines must be cut before the next read.
 */
bool lines_next_block(struct lines *lines, struct buffer *block, struct error *err);

/* Without its carriage return, and without a byte-order mark, of which joined files have several. */
static inline struct text line_content(struct text line) {
    if (line.size && line.data[line.size - 1] == '\r') line.size--;
    return text_without_bom(line);
}

/* Takes the first line off what is left of a block. */
static inline struct text lines_cut(struct lines *lines, struct text *rest) {
    struct text line = {rest->data,
                        (size_t)((const char *)memchr(rest->data, '\n', rest->size) - rest->data)};
    *rest = (struct text){rest->data + line.size + 1, rest->size - line.size - 1};
    lines->number++;
    return line_content(line);
}

#endif
