/* Keeps one Alertmanager server up to date, a request at a time. Members of a cluster share no alerts, so
 * each is sent all of them, at its own pace.
 *
 * A request has two shares, so that neither starves the other. One is for news: the alerts that another
 * member took first, and then the courier's letters. The other is for the round, which repeats what is firing
 * and then what has ended. In the other order, a server that has restarted would report a group as resolved,
 * and then notify of it again. */
#ifndef WEIR_CEP_SINKS_ALERTMANAGER_MEMBER_H
#define WEIR_CEP_SINKS_ALERTMANAGER_MEMBER_H

#include "cep/sinks/alertmanager/firing.h"
#include "connectors/http/post.h"

struct member;

/* Borrows its arguments. `place` counts from 1, and is 0 for a sink's only server. NULL on failure. */
struct member *member_new(const struct post_settings *post, size_t place, struct courier *courier,
                          struct firing *firing, struct error *err);
void member_free(struct member *member);

/* The next round starts when the present one is over. If it is `whole`, it also has alerts that ended long
 * ago.
 */
void member_renew(struct member *member, bool is_whole);
/* While it is set, rounds leave out the ended alerts up to that number. */
void member_withhold(struct member *member, uint64_t last);

/* How long until it may start a request: 0 if it may now, or has one under way. */
event_time member_rest(const struct member *member);
/* Starts a request if there is anything to send. Letters are written as of `written_at`. */
void member_start(struct member *member, event_time written_at);
/* Looks at the request under way, and tells `firing` of what was taken. */
struct post_outcome member_advance(struct member *member);

bool member_is_busy(const struct member *member);
/* Whether its last request failed. */
bool member_is_down(const struct member *member);
/* Whether it has yet to take alerts that another has taken. */
bool member_is_behind(const struct member *member);
/* As of when the oldest letter is written in its request under way, or TIME_MIN if it is not in it. */
event_time member_letters_written_at(const struct member *member);
/* Why it has refused the oldest letter, or NULL if it has not. */
const char *member_refusal(const struct member *member);

#endif
