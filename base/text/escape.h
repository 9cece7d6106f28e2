/* Writes users' text so that it stays text where it lands. Bytes that are not UTF-8 become U+FFFD. */
#ifndef WEIR_BASE_TEXT_ESCAPE_H
#define WEIR_BASE_TEXT_ESCAPE_H

#include "base/text/buffer.h"

/* A JSON string, with its quotes. */
void escape_json(struct buffer *out, struct text text);
/* The same without the quotes. */
void escape_json_part(struct buffer *out, struct text text);
/* For a log line or a terminal: line breaks and other controls are spelled out. */
void escape_controls(struct buffer *out, struct text text);

#endif
