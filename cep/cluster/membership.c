#include "cep/cluster/membership.h"

#include <glib.h>

#include "base/memory/arena.h"
#include "streams/graph/graph.h"

static const event_time INVITING_INTERVAL = 500 * MILLISECOND, OFFER_LIFE = 2 * SECOND,
                        GATHERING_TIMEOUT = 1500 * MILLISECOND, BACKOFF_MIN = 2 * SECOND,
                        BACKOFF_MAX = 10 * MINUTE;

struct member {
    struct member *next;
    const char *id, *address;
    event_time listed_at, invited_at, offered_at;
    event_time backoff, excluded_until, warn_at;
    uint32_t slots;
    uint32_t host; /* Zero unless it is one. */
};

struct membership {
    struct arena *arena;
    const struct leadership_settings *settings;
    struct member *first;
    bool is_listed;   /* The group's members have been heard. */
    event_time since; /* When the last layout ended. */
    event_time warn_at;
};

struct membership *membership_new(const struct leadership_settings *settings, event_time now) {
    struct arena *arena = arena_new();
    return arena_copy(arena, &(struct membership){arena, settings, .since = now}, sizeof(struct membership));
}

void membership_free(struct membership *membership) {
    if (membership) arena_free(membership->arena);
}

/* At most once a minute. */
PRINTF_LIKE(4, 5)
static void warn(const struct membership *membership, event_time now, event_time *warn_at, const char *format,
                 ...) {
    if (now < *warn_at) return;
    *warn_at = now + MINUTE;
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    membership->settings->handler(membership->settings->context, LEADERSHIP_WARN, 0, text);
    g_free(text);
}

/* Where it is in the list, or else the list's end. */
static struct member **find(struct membership *membership, const char *id) {
    struct member **place = &membership->first;
    while (*place && strcmp((*place)->id, id) != 0) place = &(*place)->next;
    return place;
}

static void add(struct membership *membership, event_time now, const char *id) {
    struct member **place = find(membership, id);
    if (*place || !strchr(id, '@') || strcmp(id, membership->settings->id) == 0) return;
    id = arena_printf(membership->arena, "%s", id);
    struct member member = {
        .id = id, strchr(id, '@') + 1, now, .invited_at = TIME_MIN, .offered_at = TIME_MIN};
    *place = arena_copy(membership->arena, &member, sizeof member);
}

static void invite(const struct membership *membership, event_time now, struct member *member) {
    const struct leadership_settings *settings = membership->settings;
    if (now - time_max(member->listed_at, time_max(member->offered_at, membership->since)) >
        2 * settings->timeout)
        warn(
            membership, now, &member->warn_at,
            "%s is in the group but does not answer; check its address, the firewall in both directions, and "
            "both nodes' certificates",
            member->address);
    member->invited_at = now;
    settings->handler(settings->context, LEADERSHIP_INVITE, 0, member->id);
}

uint32_t membership_update(struct membership *membership, event_time now, const char *const *ids) {
    uint32_t lost = 0;
    membership->is_listed |= ids != NULL;
    for (size_t i = 0; ids && ids[i]; i++) add(membership, now, ids[i]);
    for (struct member *member = membership->first; member; member = member->next) {
        if (ids && !g_strv_contains(ids, member->id)) {
            lost = MAX(lost, member->host);
            *find(membership, member->id) = member->next;
        } else if (!member->host && now >= member->invited_at + INVITING_INTERVAL) {
            invite(membership, now, member);
        }
    }
    return lost;
}

void membership_on_offer(struct membership *membership, event_time now, const char *id, uint32_t slots,
                         const char *refusal) {
    struct member *member = *find(membership, id);
    if (!member) return;
    member->offered_at = now;
    member->slots = *refusal ? 0 : slots;
    if (*refusal) warn(membership, now, &member->warn_at, "%s is refused: %s", member->address, refusal);
}

static bool is_available(const struct member *member, event_time now) {
    return !member->host && member->slots && now < member->offered_at + OFFER_LIFE &&
           now >= member->excluded_until;
}

bool membership_has_newcomer(const struct membership *membership, event_time now) {
    const struct member *member = membership->first;
    while (member && !is_available(member, now)) member = member->next;
    return member != NULL;
}

uint32_t membership_choose(struct membership *membership, event_time now, struct host *hosts) {
    const struct leadership_settings *settings = membership->settings;
    uint32_t available = 1, silent = 0, count = 0, room = PARALLELISM_MAX - settings->slots;
    for (const struct member *member = membership->first; member; member = member->next) {
        available += is_available(member, now);
        silent += member->offered_at == TIME_MIN && now >= member->excluded_until;
    }
    bool is_gathering = now - membership->since < GATHERING_TIMEOUT;
    if (!is_gathering && available < settings->nodes_min)
        warn(membership, now, &membership->warn_at, "the job waits for %u nodes, and has %u",
             settings->nodes_min, available);
    if ((is_gathering && (silent || !membership->is_listed)) || available < settings->nodes_min) return 0;
    hosts[count++] = (struct host){strchr(settings->id, '@') + 1, settings->slots};
    for (struct member *member = membership->first; room && member; member = member->next) {
        if (!is_available(member, now)) continue;
        hosts[count] = (struct host){member->address, MIN(member->slots, room)};
        room -= hosts[count].slots;
        member->host = count++;
    }
    return count;
}

void membership_release(struct membership *membership, event_time now, uint32_t failed_host) {
    membership->since = now;
    for (struct member *member = membership->first; member; member = member->next) {
        if (failed_host && member->host == failed_host) {
            if (now - member->excluded_until > BACKOFF_MAX) member->backoff = 0;
            member->backoff = CLAMP(4 * member->backoff, BACKOFF_MIN, BACKOFF_MAX);
            member->excluded_until = now + member->backoff;
        }
        if (member->host) member->invited_at = member->offered_at = TIME_MIN;
        member->host = 0;
    }
}

void membership_clear_backoff(struct membership *membership) {
    for (struct member *member = membership->first; member; member = member->next)
        member->backoff = member->excluded_until = 0;
}
