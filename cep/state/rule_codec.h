/* Lists of active rules as bytes, for checkpoints and for the workers of a cluster. A rule is kept as its
 * text, and is compiled again. Most of a list is as in the one before, so a codec writes each text only once.
 */
#ifndef WEIR_CEP_STATE_RULE_CODEC_H
#define WEIR_CEP_STATE_RULE_CODEC_H

#include "base/value/wire.h"
#include "cep/rules/registry.h"

struct rule_codec;

/* Writer and reader must start from the same list, or both from NULL. Batches name a rule by its slot, so a
 * worker needs the leader's slots, where a restore may choose its own. */
struct rule_codec *rule_codec_new(const struct active_rules *known, bool keeps_slots, uint32_t format);
void rule_codec_free(struct rule_codec *codec);

/* The list may be NULL. */
void rule_codec_write(struct rule_codec *codec, const struct active_rules *list, struct buffer *out);
/* Gives the list, if there is one, to the update. */
void rule_codec_read(struct rule_codec *codec, struct wire *wire, struct catalog *catalog,
                     struct update *update);

#endif
