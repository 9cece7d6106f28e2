#include "cep/cluster/crew.h"

static const event_time INVITING_INTERVAL = 500 * MILLISECOND, OFFER_LIFE = 2 * SECOND,
                        GATHERING_PATIENCE = 1500 * MILLISECOND, REST_MIN = 2 * SECOND,
                        REST_MAX = 10 * MINUTE;

struct shipmate {
    char *id;
    const char *address;
    struct peer_link *link;
    event_time linked_at, invited_at, offered_at;
    event_time rest, rests_until, complain_at;
    uint32_t slots;
    uint32_t host; /* Zero unless it is one. */
};

static void free_member(void *item) {
    struct shipmate *member = item;
    link_free(member->link);
    g_free(member->id);
    free(member);
}

void crew_init(struct crew *crew, char *token) {
    crew->token = token;
    crew->members = g_ptr_array_new_with_free_func(free_member);
    crew->since = steady_now();
}

void crew_fini(struct crew *crew) {
    if (crew->members) g_ptr_array_unref(crew->members);
    g_free(crew->token);
}

static struct shipmate *find_member(const struct crew *crew, const char *id) {
    for (guint i = 0; i < crew->members->len; i++) {
        if (strcmp(((struct shipmate *)crew->members->pdata[i])->id, id) == 0) return crew->members->pdata[i];
    }
    return NULL;
}

static uint32_t follow_group(struct crew *crew, const struct cluster_node *node, char **ids) {
    uint32_t lost = 0;
    for (guint i = crew->members->len; i--;) {
        const struct shipmate *member = crew->members->pdata[i];
        if (g_strv_contains((const char *const *)ids, member->id)) continue;
        if (member->host) lost = member->host;
        g_ptr_array_remove_index(crew->members, i);
    }
    for (; *ids; ids++) {
        if (!strchr(*ids, '@') || strcmp(*ids, node->id) == 0 || find_member(crew, *ids)) continue;
        struct shipmate *member = alloc_bytes(sizeof *member);
        *member = (struct shipmate){.id = g_strdup(*ids), .invited_at = TIME_MIN, .offered_at = TIME_MIN};
        member->address = strchr(member->id, '@') + 1;
        g_ptr_array_add(crew->members, member);
    }
    return lost;
}

/* Once a minute. */
static bool may_complain(event_time *complain_at) {
    if (steady_now() < *complain_at) return false;
    *complain_at = steady_now() + MINUTE;
    return true;
}

static void invite(const struct crew *crew, const struct cluster_node *node, struct shipmate *member,
                   struct epoch epoch) {
    event_time now = member->invited_at = steady_now();
    bool is_mute =
        member->link && now - time_max(member->linked_at, time_max(member->offered_at, crew->since)) >
                            2 * endpoint_timeout(node->endpoint);
    if (is_mute && may_complain(&member->complain_at))
        log_write(&node->setup->log, LOG_WARNING,
                  "%s is in the group but does not answer; check its address, the firewall in both "
                  "directions, and both nodes' certificates",
                  member->address);
    if (!member->link || is_mute || link_is_broken(member->link)) {
        link_free(member->link);
        member->link = link_open(node->endpoint, member->address);
        if (!member->linked_at || is_mute) member->linked_at = now;
    }
    struct buffer out = {0};
    greeting_write(&out, node, member->id);
    wire_put_string(&out, crew->token);
    link_send(member->link, (struct envelope){.epoch = epoch, .kind = MESSAGE_INVITE}, buffer_text(&out));
    buffer_fini(&out);
}

uint32_t crew_tend(struct crew *crew, const struct cluster_node *node, struct epoch epoch) {
    char **ids = group_members(node->group);
    uint32_t lost = ids ? follow_group(crew, node, ids) : 0;
    crew->is_listed |= ids != NULL;
    g_strfreev(ids);
    for (guint i = 0; i < crew->members->len; i++) {
        struct shipmate *member = crew->members->pdata[i];
        if (!member->host && steady_now() >= member->invited_at + INVITING_INTERVAL)
            invite(crew, node, member, epoch);
    }
    return lost;
}

void crew_hear_offer(struct crew *crew, const struct cluster_node *node, uint32_t slots, struct wire *wire) {
    struct greeting greeting = greeting_read(wire);
    struct shipmate *member = find_member(crew, greeting.worker);
    const char *refusal = wire_get_string(wire);
    if (!member) return;
    member->offered_at = steady_now();
    bool is_alike = strcmp(greeting.release, PROTOCOL_RELEASE) == 0;
    member->slots = is_alike && !*refusal ? slots : 0;
    if (member->slots || !may_complain(&member->complain_at)) return;
    if (is_alike) log_write(&node->setup->log, LOG_WARNING, "%s is refused: %s", member->address, refusal);
    if (!is_alike)
        log_write(&node->setup->log, LOG_WARNING, "%s is refused: it is %s, and this leader is %s",
                  member->address, greeting.release, PROTOCOL_RELEASE);
}

static bool is_available(const struct shipmate *member) {
    return !member->host && member->slots && steady_now() < member->offered_at + OFFER_LIFE &&
           steady_now() >= member->rests_until;
}

bool crew_has_newcomer(const struct crew *crew) {
    bool has_one = false;
    for (guint i = 0; i < crew->members->len; i++) has_one |= is_available(crew->members->pdata[i]);
    return has_one;
}

uint32_t crew_choose(struct crew *crew, const struct cluster_node *node, struct host *hosts) {
    const struct setup *setup = node->setup;
    uint32_t available = 1, silent = 0, count = 0, room = PARALLELISM_MAX - setup->parallelism;
    for (guint i = 0; i < crew->members->len; i++) {
        const struct shipmate *member = crew->members->pdata[i];
        available += is_available(member);
        silent += member->offered_at == TIME_MIN && steady_now() >= member->rests_until;
    }
    bool is_patient = steady_now() - crew->since < GATHERING_PATIENCE;
    if (is_patient && (silent || !crew->is_listed)) return 0;
    if (available < setup->cluster.least_nodes) {
        if (!is_patient && may_complain(&crew->complain_at))
            log_write(&setup->log, LOG_WARNING, "the job waits for %u nodes, and has %u",
                      setup->cluster.least_nodes, available);
        return 0;
    }
    hosts[count++] = (struct host){setup->cluster.advertised, setup->parallelism};
    for (guint i = 0; room && i < crew->members->len; i++) {
        struct shipmate *member = crew->members->pdata[i];
        if (!is_available(member)) continue;
        hosts[count] = (struct host){member->address, MIN(member->slots, room)};
        room -= hosts[count].slots;
        member->host = count++;
    }
    return count;
}

void crew_release(struct crew *crew, uint32_t culprit) {
    event_time now = crew->since = steady_now();
    for (guint i = 0; i < crew->members->len; i++) {
        struct shipmate *member = crew->members->pdata[i];
        if (culprit && member->host == culprit) {
            member->rest = now - member->rests_until > REST_MAX
                               ? REST_MIN
                               : time_min(time_max(4 * member->rest, REST_MIN), REST_MAX);
            member->rests_until = now + member->rest;
        }
        if (member->host) member->invited_at = member->offered_at = TIME_MIN;
        member->host = 0;
    }
}

void crew_forgive(struct crew *crew) {
    for (guint i = 0; i < crew->members->len; i++) {
        struct shipmate *member = crew->members->pdata[i];
        member->rest = member->rests_until = 0;
    }
}
