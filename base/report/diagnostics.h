/* Collects mistakes in a text that a user wrote, each with its place, its line, a caret and a hint:
 *
 *     auth.cep:4:11: error: `=` does not compare
 *         4 |   where a = 1
 *           |           ^
 *           = write `==`
 */
#ifndef WEIR_BASE_REPORT_DIAGNOSTICS_H
#define WEIR_BASE_REPORT_DIAGNOSTICS_H

#include "base/report/log.h"
#include "base/text/buffer.h"

struct source {
    const char *path;
    struct text text;
};

/* A run of bytes in a source. */
struct span {
    uint32_t offset, size;
};

enum { DIAGNOSTICS_SHOWN_MAX = 50 }; /* Errors, and as many warnings. Later ones are only counted. */

/* Starts zeroed. */
struct diagnostics {
    struct buffer text;
    size_t errors, warnings;
    bool is_restoring; /* The text has been accepted before, perhaps by an earlier release. */
};

void diagnostics_fini(struct diagnostics *diagnostics);
/* A format may hold one line break, which starts the hint. Returns false. */
bool diagnose_error(struct diagnostics *diagnostics, const struct source *source, struct span span,
                    const char *format, ...) PRINTF_LIKE(4, 5);
void diagnose_verror(struct diagnostics *diagnostics, const struct source *source, struct span span,
                     const char *format, va_list arguments) PRINTF_LIKE(4, 0);
void diagnose_warning(struct diagnostics *diagnostics, const struct source *source, struct span span,
                      const char *format, ...) PRINTF_LIKE(4, 5);
/* An error in a text that can run all the same. It is passed over if the text is being restored. */
void diagnose_refusal(struct diagnostics *diagnostics, const struct source *source, struct span span,
                      const char *format, ...) PRINTF_LIKE(4, 5);
/* An error that has no place in a text. Returns false. */
bool diagnose_plain(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2, 3);

/* False, after an error, unless the source is UTF-8 with no NUL. */
bool diagnose_encoding(struct diagnostics *diagnostics, const struct source *source);

/* All that was reported, less the program's name before it and the line break after it. Add nothing
 * afterwards. */
const char *diagnostics_plain_text(struct diagnostics *diagnostics);

/* Writes them as they are, or as one line of a log that is JSON, and frees them. False if one was an error.
 */
bool log_diagnostics(const struct log *log, struct diagnostics *diagnostics);

/* Counted from 1. */
size_t source_line(const struct source *source, size_t offset);

static inline struct span span_join(struct span first, struct span last) {
    return (struct span){first.offset, last.offset + last.size - first.offset};
}

static inline struct text source_slice(const struct source *source, struct span span) {
    return (struct text){source->text.data + span.offset, span.size};
}

#endif
