/* The sink `alertmanager`, which tells Prometheus's Alertmanager what is firing.
 *
 * An alert is delivered when any server of the cluster has taken it. It is then repeated to all of them until
 * after its end, since they keep alerts in memory only. */
#include <libfyaml.h>
#include <stdlib.h>

#include "cep/sinks/alertmanager/server.h"
#include "cep/sinks/kinds.h"
#include "cep/state/sent_marks.h"
#include "cep/state/summary.h"
#include "cep/yaml/http.h"

enum { RENEWALS_PER_EXPIRY = 5 };
/* A restart of Alertmanager between two requests goes unseen, and delays a notification by up to this. */
static const event_time RENEWAL_INTERVAL_MAX = 30 * SECOND;

struct alertmanager_settings {
    struct post_settings *servers;
    size_t server_count;
    struct labels labels;
    event_time expiry; /* How long an alert fires after its delivery, or if open after its last repeat. */
};

struct alertmanager {
    struct delivery_context *delivery;
    struct firing *firing;
    event_time interval, renew_at;
    /* After a crash, the event time up to which alerts were sent that the checkpoint lacks. Else TIME_MIN. */
    event_time sent_until;
    size_t count;
    struct server *servers[];
};

static event_time now(const struct alertmanager *manager) {
    return clock_steady(manager->delivery->clock);
}

static bool all_are_down(const struct alertmanager *manager) {
    for (size_t i = 0; i < manager->count; i++) {
        if (!server_status(manager->servers[i]).is_down) return false;
    }
    return true;
}

static void renew(struct alertmanager *manager, bool is_whole) {
    manager->renew_at = now(manager) + manager->interval;
    for (size_t i = 0; i < manager->count; i++) server_renew(manager->servers[i], is_whole);
}

/* Servers that are sent an alert at about the same time are told the same end. */
static event_time time_to_write(const struct alertmanager *manager) {
    event_time time = clock_wall(manager->delivery->clock);
    for (size_t i = 0; i < manager->count; i++) {
        event_time written_at = server_status(manager->servers[i]).oldest_written_at;
        if (written_at > time - manager->interval) return written_at;
    }
    return time;
}

static void count_failure(struct alertmanager *manager, const char *why) {
    if (!all_are_down(manager)) {
        delivery_count_failure(manager->delivery, false);
        return;
    }
    event_time wait = TIME_MAX;
    for (size_t i = 0; i < manager->count; i++)
        wait = time_min(wait, server_status(manager->servers[i]).wait);
    firing_prolong(manager->firing);
    delivery_pause(manager->delivery, why, wait);
}

/* Returns how long the server has nothing to do. */
static event_time serve(struct alertmanager *manager, struct server *server) {
    if (!server_status(server).is_busy) {
        event_time wait = server_status(server).wait;
        if (wait) return wait;
        if (all_are_down(manager)) firing_prolong(manager->firing);
        server_start(server, time_to_write(manager));
        if (!server_status(server).is_busy) return TIME_MAX;
    }
    struct post_outcome outcome = server_advance(server);
    if (outcome.state == POST_FAILED) count_failure(manager, outcome.why);
    return outcome.state == POST_UNDER_WAY ? outcome.wait : 0;
}

/* Why the oldest undelivered alert is to be parked, or NULL while a server that is up may yet take it. */
static const char *common_refusal(const struct alertmanager *manager) {
    const char *why = NULL;
    for (size_t i = 0; i < manager->count; i++) {
        struct server_status status = server_status(manager->servers[i]);
        if (!status.refusal && !status.is_down) return NULL;
        if (status.refusal) why = status.refusal;
    }
    return why;
}

static event_time send_to_all(void *self) {
    struct alertmanager *manager = self;
    if (manager->sent_until != TIME_MIN && manager->delivery->watermark >= manager->sent_until) {
        manager->sent_until = TIME_MIN;
        firing_withhold(manager->firing, false);
        renew(manager, true);
    }
    if (now(manager) >= manager->renew_at) {
        firing_tidy(manager->firing);
        renew(manager, false);
    }
    event_time idle = time_max(manager->renew_at - now(manager), 0);
    for (size_t i = 0; i < manager->count; i++) idle = time_min(idle, serve(manager, manager->servers[i]));
    const char *why = common_refusal(manager);
    if (why) firing_refused(manager->firing, why);
    return why ? 0 : idle;
}

static bool is_behind(void *self) {
    const struct alertmanager *manager = self;
    for (size_t i = 0; i < manager->count; i++) {
        if (!server_status(manager->servers[i]).is_down && server_is_behind(manager->servers[i])) return true;
    }
    return false;
}

static void add(void *self, const struct sink_record *sink_record) {
    const struct alertmanager *manager = self;
    firing_add(manager->firing, sink_record);
}

static void skip(void *self) {
    firing_skip(((const struct alertmanager *)self)->firing);
}

static bool save(void *self, struct checkpoint *checkpoint, struct error *err) {
    (void)err;
    const struct alertmanager *manager = self;
    firing_save(manager->firing, checkpoint);
    return true;
}

/* Alerts may be about to expire, and a server may have missed some, so all are renewed as soon as is safe.
 * What the checkpoint has as ended may have fired again before a crash, so it is not repeated until the job
 * has raised those alerts anew. What it has as firing may have ended, but waits for one interval at most,
 * since it would expire. */
static bool resume(struct alertmanager *manager, event_time sent_until, struct error *err) {
    const struct checkpoint *restored = manager->delivery->options->restored;
    struct summary summary;
    if (!restored) return true;
    if (!summary_load(restored, &summary, err)) return false;
    if (sent_until >= summary.done) {
        manager->sent_until = sent_until;
        manager->renew_at = now(manager) + manager->interval;
        firing_withhold(manager->firing, true);
    } else {
        renew(manager, true);
    }
    return true;
}

static void close_manager(void *self) {
    struct alertmanager *manager = self;
    while (manager->count) server_free(manager->servers[--manager->count]);
    firing_free(manager->firing);
    free(manager);
}

static void *open_manager(const void *argument, struct delivery_context *delivery, struct error *err) {
    const struct alertmanager_settings *settings = argument;
    /* Before the slow work, since the match tasks write the marks again once they send alerts. */
    const char *folder = delivery->options->state_folder;
    event_time sent_until = folder ? sent_marks_latest(folder) : TIME_MIN;
    struct alertmanager *manager =
        alloc_bytes(sizeof *manager + settings->server_count * sizeof(struct server *));
    *manager = (struct alertmanager){
        .delivery = delivery,
        .firing = firing_new(delivery, &settings->labels, settings->expiry, err),
        .interval = time_min(settings->expiry / RENEWALS_PER_EXPIRY, RENEWAL_INTERVAL_MAX),
        .sent_until = TIME_MIN};
    for (size_t i = 0; manager->firing && i < settings->server_count; i++)
        manager->servers[manager->count++] = server_new(
            &settings->servers[i], settings->server_count > 1 ? i + 1 : 0, delivery, manager->firing);
    if (manager->firing && resume(manager, sent_until, err)) return manager;
    close_manager(manager);
    return NULL;
}

static const struct destination_type destination = {.needs_closings = true,
                                                    .open = open_manager,
                                                    .close = close_manager,
                                                    .send = send_to_all,
                                                    .add = add,
                                                    .skip = skip,
                                                    .save = save,
                                                    .is_behind = is_behind};

/* ---- The config */

static void read_servers(struct setting sink, struct alertmanager_settings *manager) {
    struct setting urls = setting_get(sink, "alertmanager"), url;
    struct post_settings post = {0};
    read_post_settings(sink, &post);
    for (void *cursor = NULL; setting_next_item(urls, &cursor, &url);) {
        size_t position = fy_node_is_sequence(urls.node) ? manager->server_count + 1 : 0;
        post.http.url = read_url(sink, url, position, "/api/v2/alerts");
        manager->servers =
            arena_extend(sink.yaml->arena, manager->servers, manager->server_count, sizeof post);
        manager->servers[manager->server_count++] = post;
    }
    if (!manager->server_count)
        setting_fail(setting_key(urls), "this list is empty\nwrite the URL of each member of the cluster");
}

/* An alert notifies nobody unless it still fires when its group is flushed. The default `expire` is three
 * times Alertmanager's default `group_interval`, which leaves room for a restart and a notification that
 * fails. */
static void read_alertmanager(struct job_spec *spec, struct setting setting, struct sink_spec *sink) {
    struct alertmanager_settings *manager = arena_alloc(spec->arena, sizeof *manager);
    read_servers(setting, manager);
    manager->labels = labels_read(setting_get(setting, "labels"));
    manager->expiry = read_bounded_duration(setting_get(setting, "expire"), SECOND, 15 * MINUTE, "1s");
    sink->destination = &destination;
    sink->settings = manager;
    sink->filter.passes_closings = true;
}

const struct sink_kind alertmanager_sink_kind = {
    {"alertmanager", "labels", "expire", HTTP_SINK_KEYS}, read_alertmanager, .is_secret = true};
