/* The member of the group that is assigned the cluster log's partition tries to lead. Two nodes may both
 * believe that they have it, so safety does not rest on that, but on the log: a claim fences every earlier
 * leader, and a checkpoint counts only once the log has it. When a candidate reads its own claim back, it has
 * read all that earlier leaders will ever commit, and it takes an epoch above theirs.
 *
 * Every message bears its layout's epoch. A worker follows the latest that it has been invited in, and ends
 * its tasks before it starts others. Invitations and offers are sent again and again. No other message is: if
 * one is lost, the transport fails, and the leader makes a new layout. */
#include "cep/cluster/leadership.h"

#include <glib.h>

#include "cep/cluster/membership.h"
#include "streams/graph/graph.h"

/* With a sink that is dead, a leader may need 20 s to stop. */
static const event_time LEAVING_TIMEOUT = 30 * SECOND;

enum role { WORKER, CANDIDATE, LEADER };
/* Only a worker is READY or FINISHED. A leader's layout has ENDED for one tick, which tells whether a
 * checkpoint was committed while its tasks were being cancelled. */
enum phase { IDLE, ENDED, DEPLOYING, READY, RUNNING, STOPPING, FINISHED };

struct leadership {
    struct leadership_settings settings;
    enum role role;
    enum phase phase;
    struct epoch latest; /* That it has led in, or been invited in. */
    struct layout layout;
    event_time leave_by; /* TIME_MAX unless it is leaving. */

    /* The rest is for a candidate or a leader. */
    uint64_t assignment;
    event_time claim_by;
    struct membership *membership;
    struct host hosts[PARALLELISM_MAX];
    uint64_t unready;     /* A bit for each worker. */
    struct error failure; /* Empty unless that ended the layout. */
    uint32_t failed_host;
    bool was_stopping;
};

struct leadership *leadership_new(struct leadership_settings settings) {
    return g_memdup2(&(struct leadership){.settings = settings, .leave_by = TIME_MAX},
                     sizeof(struct leadership));
}

void leadership_free(struct leadership *node) {
    membership_free(node->membership);
    g_free(node);
}

const struct layout *leadership_layout(const struct leadership *node) {
    return &node->layout;
}

static void emit(const struct leadership *node, enum leadership_effect effect, uint32_t subject,
                 const char *text) {
    node->settings.handler(node->settings.context, effect, subject, text);
}

static void cancel(struct leadership *node) {
    if (node->phase >= DEPLOYING) emit(node, LEADERSHIP_CANCEL, 0, NULL);
    node->phase = IDLE;
}

static void launch(struct leadership *node) {
    node->phase = RUNNING;
    emit(node, LEADERSHIP_LAUNCH, 0, NULL);
}

/* ---- A worker. */

static bool hear_leader(struct leadership *node, const struct envelope *envelope) {
    if (envelope->kind == MESSAGE_INVITE && !epoch_before(envelope->epoch, node->latest)) {
        node->latest = envelope->epoch;
        cancel(node);
        return node->leave_by == TIME_MAX;
    }
    /* Without an invitation, it is meant for an earlier process at this address. */
    if (envelope->kind == MESSAGE_DEPLOY && envelope->epoch.leader == node->latest.leader &&
        epoch_before(node->latest, envelope->epoch)) {
        cancel(node);
        node->latest = envelope->epoch;
        node->layout = (struct layout){.epoch = envelope->epoch, .own = (uint32_t)envelope->subject};
        node->phase = DEPLOYING;
        return true;
    }
    if (node->phase == IDLE || !epoch_equal(envelope->epoch, node->layout.epoch)) return false;
    if (envelope->kind == MESSAGE_START && node->phase == READY) launch(node);
    if (envelope->kind == MESSAGE_DONE) emit(node, LEADERSHIP_EXIT, 0, NULL);
    return envelope->kind > MESSAGE_START && envelope->kind != MESSAGE_DONE;
}

static void tick_worker(struct leadership *node, const struct node_view *view) {
    /* After a clean stop the others go away in any order. */
    if (view->failure && node->phase != FINISHED)
        emit(node, LEADERSHIP_BLAME, view->failed_host, view->failure->message);
    if (view->failure || view->now > node->leave_by) {
        cancel(node);
    } else if (view->has_finished) {
        node->phase = FINISHED;
    } else if (node->phase == DEPLOYING) {
        node->phase = READY;
        emit(node, LEADERSHIP_SEND, MESSAGE_READY, NULL);
    } else if (node->phase == RUNNING && view->is_leaving) {
        node->phase = STOPPING;
        emit(node, LEADERSHIP_SEND, MESSAGE_LEAVE, NULL);
    }
}

/* ---- Taking the lead, and losing it. */

static void claim(struct leadership *node, const struct node_view *view) {
    cancel(node);
    node->role = CANDIDATE;
    node->assignment = view->assignment;
    node->claim_by = view->now + 5 * node->settings.timeout;
    emit(node, LEADERSHIP_CLAIM, 0, NULL);
}

static void resign(struct leadership *node, const struct node_view *view, const char *why) {
    struct error warning;
    error_set(&warning, "this node %s: %s", node->role == LEADER ? "no longer leads" : "cannot take the lead",
              why);
    emit(node, LEADERSHIP_WARN, 0, warning.message);
    cancel(node);
    node->role = WORKER;
    membership_free(g_steal_pointer(&node->membership));
    emit(node, LEADERSHIP_RESIGN, 0, NULL);
    if (view->assignment && !view->is_leaving) emit(node, LEADERSHIP_REJOIN, 0, NULL);
}

/* NULL if it may go on. */
static const char *reason_to_resign(const struct leadership *node, const struct node_view *view) {
    if (view->log_failure) return view->log_failure->message;
    if (view->assignment != node->assignment) return "Kafka has taken the partition away";
    if (node->role == CANDIDATE) return view->now > node->claim_by ? "its topic was not read in time" : NULL;
    if (MAX(view->logged_epoch, node->latest.leader) > node->layout.epoch.leader)
        return "there is a later leader";
    return node->phase == ENDED && view->is_in_doubt ? "a checkpoint may or may not have been stored" : NULL;
}

/* Epochs follow the clock, so that none is used twice even if the topic is made anew. */
static void take_over(struct leadership *node, const struct node_view *view) {
    uint64_t epoch = MAX(MAX(view->logged_epoch, node->latest.leader) + 1, view->wall_ms);
    node->role = LEADER;
    node->layout = (struct layout){.epoch = {epoch, 0}, .hosts = node->hosts};
    node->membership = membership_new(&node->settings, view->now);
    emit(node, LEADERSHIP_TAKE_OVER, 0, NULL);
}

/* ---- A leader's layouts. */

static void deploy(struct leadership *node, event_time now) {
    emit(node, LEADERSHIP_REVIEW_PLAN, 0, NULL);
    uint32_t count = membership_choose(node->membership, now, node->hosts);
    if (!count) return;
    node->layout.host_count = count;
    node->layout.epoch.layout++;
    node->unready = (UINT64_MAX >> (64 - count)) - 1;
    node->phase = DEPLOYING;
    emit(node, LEADERSHIP_DEPLOY, 0, NULL);
}

static void stop(struct leadership *node, const char *why) {
    if (node->phase != RUNNING) return;
    node->phase = STOPPING;
    emit(node, LEADERSHIP_STOP, 0, why);
}

static void end_layout(struct leadership *node, uint32_t failed_host, struct text failure) {
    error_set(&node->failure, "%.*s", (int)failure.size, failure.data);
    if (failed_host) error_wrap(&node->failure, "the job lost %s", node->hosts[failed_host].address);
    node->failed_host = failed_host;
    node->was_stopping = node->phase == STOPPING;
    cancel(node);
    node->phase = ENDED;
}

/* False for a fault of the leader's own. That ends its process, as it would that of a node alone, and another
 * takes over. One in a stop for a new layout, such as a full disk, is no worse than it was while the job ran.
 */
static bool recover(struct leadership *node, const struct node_view *view) {
    node->phase = IDLE;
    membership_release(node->membership, view->now, node->failed_host);
    if (!*node->failure.message) return true;
    if (view->has_new_plan && !view->has_committed) {
        membership_clear_backoff(node->membership);
        emit(node, LEADERSHIP_REJECT_PLAN, 0, node->failure.message);
    } else if (node->failed_host || (node->was_stopping && !view->is_leaving)) {
        g_strlcat(node->failure.message, "; it resumes from the last checkpoint",
                  sizeof node->failure.message);
        emit(node, LEADERSHIP_WARN, 0, node->failure.message);
    } else {
        return false;
    }
    return true;
}

/* A change waits for the layout's first checkpoint, so that the job gets on however many there are. */
static void look_for_change(struct leadership *node, const struct node_view *view) {
    if (view->is_leaving) stop(node, "the leader leaves");
    if (!view->has_committed) return;
    if (view->has_new_plan) stop(node, "a plan has been submitted");
    if (view->has_outgrown_table) stop(node, "a table has grown");
    if (layout_slots(&node->layout) < PARALLELISM_MAX && membership_has_newcomer(node->membership, view->now))
        stop(node, "a node joins");
    if (node->phase == RUNNING) emit(node, LEADERSHIP_REVIEW_PLAN, 0, NULL);
}

/* False if the process is to end. */
static bool tick_leader(struct leadership *node, const struct node_view *view) {
    node->latest = node->layout.epoch;
    if (node->phase == ENDED && !recover(node, view)) return false;
    uint32_t lost = membership_update(node->membership, view->now, view->members);
    if (node->phase == IDLE) {
        if (!view->is_leaving) deploy(node, view->now);
    } else if (view->failure) {
        end_layout(node, view->failed_host, text_of(view->failure->message));
    } else if (lost) {
        end_layout(node, lost, text_of("it has left the group"));
    } else if (view->has_finished) {
        bool has_input_ended = node->phase == RUNNING;
        if (has_input_ended) emit(node, LEADERSHIP_SEND, MESSAGE_DONE, NULL);
        end_layout(node, 0, text_of(""));
        return !has_input_ended;
    } else if (node->phase != DEPLOYING) {
        look_for_change(node, view);
    } else if (view->is_leaving || view->has_outgrown_table) {
        end_layout(node, 0, text_of(""));
    } else if (!node->unready) {
        emit(node, LEADERSHIP_SEND, MESSAGE_START, NULL);
        launch(node);
    }
    return true;
}

static bool hear_worker(struct leadership *node, const struct envelope *envelope, struct text payload) {
    uint32_t host = envelope->host, count = node->layout.host_count;
    if (envelope->kind == MESSAGE_INVITE && epoch_before(node->latest, envelope->epoch))
        node->latest = envelope->epoch;
    if (node->phase < DEPLOYING || !epoch_equal(envelope->epoch, node->layout.epoch) || !host ||
        host >= count)
        return false;
    if (envelope->kind == MESSAGE_READY) node->unready &= ~(UINT64_C(1) << host);
    if (envelope->kind == MESSAGE_LEAVE) stop(node, "a node leaves");
    /* A worker that cannot reach the leader is the one that is left out. */
    if (envelope->kind == MESSAGE_FAILED)
        end_layout(node, envelope->subject && envelope->subject < count ? (uint32_t)envelope->subject : host,
                   payload);
    return envelope->kind == MESSAGE_SAVED || envelope->kind == MESSAGE_REPORT;
}

/* ---- Inputs. */

void leadership_on_offer(struct leadership *node, event_time now, const struct envelope *envelope,
                         const char *id, const char *refusal) {
    if (node->role == LEADER && envelope->epoch.leader == node->layout.epoch.leader)
        membership_on_offer(node->membership, now, id, (uint32_t)MIN(envelope->subject, PARALLELISM_MAX),
                            refusal);
}

bool leadership_on_message(struct leadership *node, const struct envelope *envelope, struct text payload) {
    return node->role == WORKER ? hear_leader(node, envelope) : hear_worker(node, envelope, payload);
}

void leadership_on_tick(struct leadership *node, const struct node_view *view) {
    if (view->is_leaving) node->leave_by = time_min(node->leave_by, view->now + LEAVING_TIMEOUT);
    const char *why = node->role == WORKER ? NULL : reason_to_resign(node, view);
    if (why) {
        resign(node, view, why);
    } else if (node->role == WORKER && view->assignment && !view->is_leaving) {
        claim(node, view);
    } else if (node->role == WORKER) {
        tick_worker(node, view);
    } else if (node->role == CANDIDATE) {
        if (view->has_read_claim && !view->is_leaving) take_over(node, view);
    } else if (!tick_leader(node, view)) {
        emit(node, LEADERSHIP_EXIT, 0, *node->failure.message ? node->failure.message : NULL);
        return;
    }
    if (view->is_leaving && node->phase == IDLE) emit(node, LEADERSHIP_EXIT, 0, NULL);
}
