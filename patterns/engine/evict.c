/* What the matcher gives up at its limit of partial matches. It drops all of a key's, so that no match comes
 * out with events missing. */
#include "patterns/engine/engine.h"

void evict_runs(struct matcher *matcher, struct key_state *key) {
    matcher->options.on_eviction(matcher->options.context,
                                 &(struct eviction){key_rule(key), key_name(key), runs_count(key_runs(key)),
                                                    *evaluator_present(matcher->work.evaluator)});
    runs_clear(matcher->runner, key_runs(key), key);
}
