#include "cep/control/followers.h"

#include "cep/protocol/messages.h"

static bool has_any(const struct followers *followers) {
    return followers && transport_layout(followers->transport)->host_count > 1;
}

void followers_offer(struct followers *followers, const struct rule_registry *registry) {
    if (!has_any(followers)) return;
    struct buffer out = {0};
    mirror_write_fields(&followers->mirror, registry, &out);
    mirror_write_updates(&followers->mirror, registry, &out);
    transport_broadcast(followers->transport, MESSAGE_UPDATES, 0, buffer_text(&out));
    buffer_fini(&out);
}

void followers_apply(struct followers *followers, const struct update *update) {
    if (!has_any(followers)) return;
    struct buffer out = {0};
    wire_put_signed(&out, update->time);
    transport_broadcast(followers->transport, MESSAGE_APPLIED, update->number, buffer_text(&out));
    buffer_fini(&out);
}

void followers_save(struct followers *followers, uint64_t checkpoint, event_time done) {
    if (!has_any(followers)) return;
    followers->is_provisional = followers->has_fault = false;
    followers->suspect = 0;
    followers->shares_left = transport_layout(followers->transport)->host_count - 1;
    struct buffer out = {0};
    wire_put_signed(&out, done);
    transport_broadcast(followers->transport, MESSAGE_SAVE, checkpoint, buffer_text(&out));
    buffer_fini(&out);
}

void followers_hear_saved(struct followers *followers, const struct envelope *envelope, struct text payload) {
    if (!followers->shares_left) return;
    followers->is_provisional |= (envelope->subject & SHARE_IS_PROVISIONAL) != 0;
    if (payload.size) followers->suspect = envelope->subject & SHARE_LACKS_ROOM ? 0 : envelope->host;
    followers->has_fault |= payload.size > 0;
    if (payload.size)
        error_set(&followers->fault, "%s: %.*s",
                  transport_layout(followers->transport)->hosts[envelope->host].address, (int)payload.size,
                  payload.data);
    followers->shares_left--;
}

bool followers_have_saved(const struct followers *followers) {
    return !followers || !followers->shares_left;
}

/* A file with no part does not read as a checkpoint. */
static bool can_write(const struct store *store, uint64_t number) {
    struct checkpoint *probe = checkpoint_new(number);
    struct error err;
    wire_put(checkpoint_add(probe, "probe"), number);
    bool ok = store_write_share(store, probe, 0, &err) && store_merge_share(store, probe, 0, &err);
    checkpoint_free(probe);
    return ok;
}

/* It goes on after a failure, so that no file is left. */
bool followers_merge(struct followers *followers, const struct store *store, struct checkpoint *checkpoint,
                     struct error *err) {
    if (!has_any(followers)) return true;
    bool ok = true;
    for (uint32_t host = 1; host < transport_layout(followers->transport)->host_count; host++)
        ok &= store_merge_share(store, checkpoint, host, err);
    if (followers->is_provisional) checkpoint->is_provisional = true;
    if (followers->has_fault) *err = followers->fault;
    if (followers->suspect && can_write(store, checkpoint->number))
        transport_fail(followers->transport, followers->suspect, err);
    return ok && !followers->has_fault;
}
