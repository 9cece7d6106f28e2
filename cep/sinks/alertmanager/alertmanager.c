#include "cep/sinks/alertmanager/alertmanager.h"

#include <stdlib.h>

#include "cep/sinks/alertmanager/member.h"
#include "cep/state/sent.h"
#include "cep/state/summary.h"

enum { RENEWALS_PER_EXPIRY = 5 };
/* A restart of Alertmanager between two requests goes unseen, and delays a notification by up to this. */
static const event_time RENEWAL_INTERVAL_MAX = 30 * SECOND;

struct alertmanager {
    struct courier *courier;
    struct firing *firing;
    event_time interval, renew_at;
    /* After a crash, the event time up to which alerts were sent that the checkpoint lacks. Else TIME_MIN. */
    event_time sent_until;
    size_t count;
    struct member *members[];
};

static event_time now(const struct alertmanager *manager) {
    return clock_steady(manager->courier->clock);
}

static bool all_are_down(const struct alertmanager *manager) {
    for (size_t i = 0; i < manager->count; i++) {
        if (!member_is_down(manager->members[i])) return false;
    }
    return true;
}

static void renew(struct alertmanager *manager, bool is_whole) {
    manager->renew_at = now(manager) + manager->interval;
    for (size_t i = 0; i < manager->count; i++) member_renew(manager->members[i], is_whole);
}

/* What the checkpoint has as ended may have fired again before a crash, so it is not repeated until the job
 * has raised those alerts anew. What it has as firing may have ended, but waits for one interval at most,
 * since it would expire. */
static void await_replay(struct alertmanager *manager, event_time sent_until) {
    manager->sent_until = sent_until;
    manager->renew_at = now(manager) + manager->interval;
    for (size_t i = 0; i < manager->count; i++)
        member_withhold(manager->members[i], firing_last(manager->firing));
}

static void end_replay(struct alertmanager *manager) {
    manager->sent_until = TIME_MIN;
    for (size_t i = 0; i < manager->count; i++) member_withhold(manager->members[i], 0);
    renew(manager, true);
}

/* Members that are sent a letter at about the same time are told the same end. */
static event_time time_for_letters(const struct alertmanager *manager) {
    event_time time = clock_wall(manager->courier->clock);
    for (size_t i = 0; i < manager->count; i++) {
        event_time written_at = member_letters_written_at(manager->members[i]);
        if (written_at > time - manager->interval) return written_at;
    }
    return time;
}

static void count_failure(struct alertmanager *manager, const char *why) {
    if (!all_are_down(manager)) {
        meter_add(manager->courier->meters.failures, 1);
        return;
    }
    event_time rest = TIME_MAX;
    for (size_t i = 0; i < manager->count; i++) rest = time_min(rest, member_rest(manager->members[i]));
    firing_prolong(manager->firing);
    courier_pause(manager->courier, why, rest);
}

/* Returns how long the member may be left alone. */
static event_time serve(struct alertmanager *manager, struct member *member) {
    if (!member_is_busy(member)) {
        event_time rest = member_rest(member);
        if (rest) return rest;
        if (all_are_down(manager)) firing_prolong(manager->firing);
        member_start(member, time_for_letters(manager));
        if (!member_is_busy(member)) return TIME_MAX;
    }
    struct post_outcome outcome = member_advance(member);
    if (outcome.state == POST_FAILED) count_failure(manager, outcome.why);
    return outcome.state == POST_UNDER_WAY ? outcome.wait : 0;
}

/* Why the oldest letter is to be dropped, or NULL while a member that is up may yet take it. */
static const char *common_refusal(const struct alertmanager *manager) {
    const char *why = NULL;
    for (size_t i = 0; i < manager->count; i++) {
        const char *own = member_refusal(manager->members[i]);
        if (!own && !member_is_down(manager->members[i])) return NULL;
        if (own) why = own;
    }
    return why;
}

static event_time advance(void *self) {
    struct alertmanager *manager = self;
    if (manager->sent_until != TIME_MIN && manager->courier->watermark >= manager->sent_until)
        end_replay(manager);
    if (now(manager) >= manager->renew_at) {
        firing_tidy(manager->firing);
        renew(manager, false);
    }
    event_time idle = time_max(manager->renew_at - now(manager), 0);
    for (size_t i = 0; i < manager->count; i++) idle = time_min(idle, serve(manager, manager->members[i]));
    const char *why = common_refusal(manager);
    if (why) firing_refused(manager->firing, why);
    return why ? 0 : idle;
}

static bool is_behind(void *self) {
    const struct alertmanager *manager = self;
    for (size_t i = 0; i < manager->count; i++) {
        if (!member_is_down(manager->members[i]) && member_is_behind(manager->members[i])) return true;
    }
    return false;
}

static void take(void *self, const struct sink_record *sink_record) {
    const struct alertmanager *manager = self;
    firing_take(manager->firing, sink_record);
}

static bool save(void *self, struct checkpoint *checkpoint, struct error *err) {
    (void)err;
    const struct alertmanager *manager = self;
    firing_save(manager->firing, checkpoint);
    return true;
}

/* Alerts may be about to expire, and a member may have missed some, so all are renewed as soon as is safe. */
static bool resume(struct alertmanager *manager, event_time sent_until, struct error *err) {
    const struct checkpoint *restored = manager->courier->terms->restored;
    struct summary summary;
    if (!restored) return true;
    if (!summary_load(restored, &summary, err)) return false;
    if (sent_until >= summary.done) {
        await_replay(manager, sent_until);
    } else {
        renew(manager, true);
    }
    return true;
}

static void close_manager(void *self) {
    struct alertmanager *manager = self;
    while (manager->count) member_free(manager->members[--manager->count]);
    firing_free(manager->firing);
    free(manager);
}

static void *open_manager(const void *argument, struct courier *courier, struct error *err) {
    const struct alertmanager_settings *settings = argument;
    /* Before the slow work, since the match tasks write the marks again once they send alerts. */
    event_time sent_until = settings->state ? sent_marks_latest(settings->state) : TIME_MIN;
    struct alertmanager *manager =
        alloc_bytes(sizeof *manager + settings->member_count * sizeof(struct member *));
    *manager = (struct alertmanager){
        .courier = courier,
        .firing = firing_new(courier, &settings->labels, settings->expiry, err),
        .interval = time_min(settings->expiry / RENEWALS_PER_EXPIRY, RENEWAL_INTERVAL_MAX),
        .sent_until = TIME_MIN};
    bool ok = manager->firing != NULL;
    for (size_t i = 0; ok && i < settings->member_count; i++) {
        size_t place = settings->member_count > 1 ? i + 1 : 0;
        manager->members[i] = member_new(&settings->members[i], place, courier, manager->firing, err);
        ok = manager->members[i] != NULL;
        manager->count += ok;
    }
    if (ok && resume(manager, sent_until, err)) return manager;
    close_manager(manager);
    return NULL;
}

const struct destination_type alertmanager_destination = {.open = open_manager,
                                                          .close = close_manager,
                                                          .advance = advance,
                                                          .take = take,
                                                          .save = save,
                                                          .is_behind = is_behind};
