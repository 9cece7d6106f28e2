/* Drives the leadership's state machine on two to four nodes, in a model of what they share: Kafka's group,
 * the cluster log with its fencing, the state folder, and the network.
 *
 * For a minute, messages are lost, late and repeated. Nodes crash, freeze, are told to stop, and are cut off
 * from Kafka or from each other. Kafka goes away or moves the partition, and nodes learn of that late. Writes
 * fail or are left in doubt, the disk fills, clocks differ, and plans are submitted that some node cannot
 * run. Then the faults end, and the job must come to run on all nodes. One node then leaves, which must cost
 * no work, and at last the input ends. SEEDS=FIRST-LAST chooses the seeds, and TRACE=1 prints every effect.
 */
#include "cep/cluster/leadership.h"

#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NODES_MAX = 4, KAFKA = NODES_MAX, NOBODY = -1, RECORDS_MAX = 4096, PACKETS_MAX = 256, ID_BYTES = 16 };
static const event_time TIMEOUT = 3 * SECOND, FAULTY_TIME = MINUTE, CALM_TIME = 12 * MINUTE;

/* What the cluster log says, up to some record. Plans are numbered as they are submitted. */
struct record {
    uint64_t claim, epoch, checkpoint, plan, answered;
};

/* What a leader sends its workers. */
struct deployment {
    struct epoch epoch;
    int hosts[NODES_MAX];
    uint32_t host_count;
    uint64_t checkpoint, plan;
};

struct packet {
    struct envelope envelope;
    int from, to;
    event_time arrives_at;
    char worker[ID_BYTES];
    bool is_refusal;
    struct deployment deployment;
};

struct tasks {
    struct deployment deployment;
    uint32_t own, failed_host, unready;
    event_time heard_at[NODES_MAX];
    bool is_deployed, is_launched, is_stopping, has_finished, has_failed, has_outgrown_table;
};

/* What a crash loses. */
struct process {
    struct leadership *leadership; /* NULL while it is down. */
    char id[ID_BYTES];
    bool is_leaving, has_exited, may_fail, has_been_invited;
    struct epoch last_deployed;
    struct tasks tasks;
    bool is_in_doubt;

    uint64_t assignment;
    char members[NODES_MAX][ID_BYTES];
    size_t member_count;

    uint64_t claim; /* Zero unless it has the log open. It is its producer's epoch too. */
    size_t read_to;
    struct record taken_over;
    uint64_t new_plan;
    bool has_write_failed, has_committed;
};

struct machine {
    struct world *world;
    int index;
    struct process process;
    event_time skew, frozen_until, read_only_until, cut_until[NODES_MAX + 1];
    char member[ID_BYTES]; /* As the group has it, or empty. */
    event_time heartbeat_at;
    bool has_offered;
};

struct world {
    uint64_t seed, random, serial;
    bool has_faults, is_traced, is_orderly, has_input_ended;
    event_time now, disk_full_until;
    uint32_t nodes_min;
    int machine_count, owner;
    struct machine machines[NODES_MAX];
    uint64_t producer_epoch, named_checkpoint, submitted, bad_plans;
    size_t last_record, packet_count;
    struct record log[RECORDS_MAX];
    struct packet packets[PACKETS_MAX];
};

static void require(const struct world *world, bool holds, const char *invariant) {
    if (holds) return;
    printf("not ok 1 - leadership\n# seed %" PRIu64 ": %s\n", world->seed, invariant);
    exit(1);
}

static uint64_t below(struct world *world, uint64_t limit) {
    world->random = world->random * 6364136223846793005U + 1442695040888963407U;
    return (world->random >> 33) % limit;
}

static bool strikes(struct world *world, uint64_t odds) {
    return world->has_faults && !below(world, odds);
}

static event_time some_time(struct world *world, event_time limit) {
    return world->now + (event_time)below(world, (uint64_t)(limit / MILLISECOND)) * MILLISECOND;
}

static bool reaches(const struct machine *machine, int other) {
    return machine->world->now >= machine->cut_until[other];
}

static bool is_awake(const struct machine *machine) {
    return machine->process.leadership && machine->world->now >= machine->frozen_until;
}

/* ---- The network. An address is a machine's index. */

static void fail_tasks(struct tasks *tasks, uint32_t host) {
    if (!tasks->has_failed) tasks->failed_host = host;
    tasks->has_failed = true;
}

/* False if it is lost. */
static bool send(struct machine *from, int to, struct packet packet) {
    struct world *world = from->world;
    if (!reaches(from, to) || strikes(world, 40) || world->packet_count + 2 > PACKETS_MAX) return false;
    packet.from = from->index;
    packet.to = to;
    for (int copies = 1 + strikes(world, 10); copies; copies--) {
        packet.arrives_at = some_time(world, strikes(world, 10) ? 4 * TIMEOUT : 20 * MILLISECOND);
        world->packets[world->packet_count++] = packet;
    }
    return true;
}

/* The transport fails if it loses a message. */
static void send_in_layout(struct machine *from, uint32_t kind) {
    struct tasks *tasks = &from->process.tasks;
    const struct deployment *deployment = &tasks->deployment;
    for (uint32_t host = !tasks->own; host < (tasks->own ? 1 : deployment->host_count); host++) {
        struct packet packet = {{deployment->epoch, kind, tasks->own, host}, .deployment = *deployment};
        if (!send(from, deployment->hosts[host], packet)) fail_tasks(tasks, host);
    }
}

/* ---- Kafka. */

static void leave_group(struct machine *machine) {
    *machine->member = 0;
    if (machine->world->owner == machine->index) machine->world->owner = NOBODY;
}

static void step_group(struct world *world) {
    for (struct machine *machine = world->machines; machine < world->machines + world->machine_count;
         machine++) {
        if (world->now - machine->heartbeat_at > TIMEOUT) leave_group(machine);
    }
    int candidate = (int)below(world, (uint64_t)world->machine_count);
    if ((world->owner == NOBODY || strikes(world, 500)) && *world->machines[candidate].member)
        world->owner = candidate;
}

/* A member may go on believing what it heard last. */
static void hear_kafka(struct machine *machine) {
    struct world *world = machine->world;
    struct process *process = &machine->process;
    if (!reaches(machine, KAFKA)) return;
    if (strcmp(machine->member, process->id) != 0) leave_group(machine);
    memcpy(machine->member, process->id, ID_BYTES);
    machine->heartbeat_at = world->now;
    if (world->has_faults && below(world, 4)) return;
    if ((world->owner == machine->index) != (process->assignment != 0))
        process->assignment = process->assignment ? 0 : ++world->serial;
    process->member_count = 0;
    for (int i = 0; process->assignment && i < world->machine_count; i++) {
        if (*world->machines[i].member)
            memcpy(process->members[process->member_count++], world->machines[i].member, ID_BYTES);
    }
    process->read_to =
        world->last_record - strikes(world, 2) * below(world, world->last_record - process->read_to + 1);
}

/* Returns the record to fill, or NULL if the write is not in the log. One that has failed may be there. */
static struct record *write_record(struct machine *machine) {
    struct world *world = machine->world;
    struct process *process = &machine->process;
    require(world, process->claim, "a node writes only after its claim");
    process->has_write_failed |=
        process->claim != world->producer_epoch || !reaches(machine, KAFKA) || strikes(world, 150);
    if (process->has_write_failed) return NULL;
    process->has_write_failed = strikes(world, 150);
    require(world, world->last_record + 1 < RECORDS_MAX, "the log stays within its bounds");
    world->log[world->last_record + 1] = world->log[world->last_record];
    return &world->log[++world->last_record];
}

/* ---- The leader's use of the log and the folder. */

static void claim(struct machine *machine) {
    struct process *process = &machine->process;
    require(machine->world, !process->claim && !process->tasks.is_deployed,
            "a candidate holds nothing from before");
    process->claim = ++machine->world->serial;
    if (reaches(machine, KAFKA)) machine->world->producer_epoch = process->claim;
    process->has_write_failed = process->has_committed = false;
    process->read_to = process->new_plan = 0;
    struct record *record = write_record(machine);
    if (record) record->claim = process->claim;
}

static void take_over(struct machine *machine, uint64_t epoch) {
    struct world *world = machine->world;
    struct process *process = &machine->process;
    struct record *record = write_record(machine);
    require(world, !record || epoch > record->epoch, "each leader's epoch is above all before it");
    if (record) record->epoch = epoch;
    if (process->has_write_failed) return;
    process->taken_over = world->log[process->read_to];
    if (world->named_checkpoint < process->taken_over.checkpoint)
        world->named_checkpoint = process->taken_over.checkpoint;
}

static void review_plan(struct machine *machine) {
    struct process *process = &machine->process;
    require(machine->world, !process->tasks.is_deployed || process->has_committed,
            "the plan stays the same until a layout's first checkpoint");
    if (!process->new_plan && process->taken_over.answered < machine->world->submitted)
        process->new_plan = process->taken_over.answered + 1;
}

static void reject_plan(struct machine *machine) {
    struct process *process = &machine->process;
    require(machine->world, process->new_plan && process->tasks.deployment.plan == process->new_plan,
            "a plan is rejected only when a layout has failed to run it");
    struct record *record = write_record(machine);
    if (record) record->answered = process->new_plan;
    process->taken_over.answered = process->new_plan;
    process->new_plan = 0;
}

static void commit_checkpoint(struct machine *machine) {
    struct world *world = machine->world;
    struct process *process = &machine->process;
    struct deployment *deployment = &process->tasks.deployment;
    struct record *record = write_record(machine);
    if (record) {
        require(world, record->epoch == deployment->epoch.leader, "a deposed leader commits nothing");
        require(world, record->checkpoint == deployment->checkpoint,
                "each checkpoint goes on from the last that was committed");
        require(world, deployment->plan == record->plan || deployment->plan > record->answered,
                "a plan that was replaced or rejected does not come back");
        record->checkpoint = deployment->checkpoint = ++world->serial;
        record->plan = deployment->plan;
        if (record->answered < record->plan) record->answered = record->plan;
    }
    if (record && !process->has_write_failed) {
        process->has_committed = true;
        process->taken_over = *record;
        if (process->new_plan == record->plan) process->new_plan = 0;
    }
    process->is_in_doubt = process->has_write_failed || strikes(world, 100);
    if (process->is_in_doubt) fail_tasks(&process->tasks, 0);
    if (!process->is_in_doubt) world->named_checkpoint = deployment->checkpoint;
}

/* ---- Tasks. */

static void deploy_tasks(struct machine *machine, struct deployment deployment, uint32_t own) {
    struct world *world = machine->world;
    struct process *process = &machine->process;
    require(world, !process->tasks.is_deployed, "a node never has the tasks of two layouts");
    require(world, epoch_before(process->last_deployed, deployment.epoch),
            "a node never goes back to a layout");
    require(world, !own || process->has_been_invited, "a worker takes only tasks that it was invited to");
    process->last_deployed = deployment.epoch;
    process->is_in_doubt = process->may_fail = false;
    process->tasks =
        (struct tasks){deployment, own, .unready = (1U << deployment.host_count) - 2, .is_deployed = true};
    for (uint32_t host = 0; host < deployment.host_count; host++) process->tasks.heard_at[host] = world->now;
    if (world->bad_plans >> deployment.plan & 1 &&
        own == (deployment.plan % 2 ? 0 : deployment.host_count - 1))
        fail_tasks(&process->tasks, own);
}

static void deploy(struct machine *machine, const struct layout *layout) {
    struct world *world = machine->world;
    struct process *process = &machine->process;
    struct deployment deployment = {layout->epoch, .host_count = layout->host_count,
                                    .checkpoint = world->named_checkpoint,
                                    .plan = process->new_plan ? process->new_plan : process->taken_over.plan};
    require(world, layout->host_count >= world->nodes_min, "the job waits for enough nodes");
    for (uint32_t host = 0; host < layout->host_count; host++) {
        deployment.hosts[host] = *layout->hosts[host].address - '0';
        require(world, !host || world->machines[deployment.hosts[host]].has_offered,
                "only a node that has offered slots is made a worker");
    }
    process->has_committed = false;
    deploy_tasks(machine, deployment, 0);
    process->tasks.has_outgrown_table = strikes(world, 30);
    if (!process->tasks.has_failed && !process->tasks.has_outgrown_table)
        send_in_layout(machine, MESSAGE_DEPLOY);
}

/* NULL unless that host has sound tasks of the same layout, and can be heard. */
static struct tasks *peer_tasks(struct machine *machine, uint32_t host) {
    const struct deployment *deployment = &machine->process.tasks.deployment;
    struct machine *peer = &machine->world->machines[deployment->hosts[host]];
    struct tasks *tasks = &peer->process.tasks;
    bool is_heard =
        is_awake(peer) && reaches(machine, peer->index) && tasks->is_deployed && !tasks->has_failed;
    return is_heard && epoch_equal(tasks->deployment.epoch, deployment->epoch) ? tasks : NULL;
}

static void take_checkpoint(struct machine *machine) {
    struct world *world = machine->world;
    struct tasks *tasks = &machine->process.tasks;
    if (world->now < world->disk_full_until) {
        if (tasks->is_stopping) fail_tasks(tasks, 0);
        return;
    }
    commit_checkpoint(machine);
    tasks->has_outgrown_table |= strikes(world, 60);
    if (tasks->has_failed || !(tasks->is_stopping || world->has_input_ended)) return;
    for (uint32_t host = 0; host < tasks->deployment.host_count; host++)
        peer_tasks(machine, host)->has_finished = true;
}

static void step_tasks(struct machine *machine) {
    struct world *world = machine->world;
    struct tasks *tasks = &machine->process.tasks;
    if (!tasks->is_deployed || tasks->has_failed) return;
    bool all_run = true;
    for (uint32_t host = 0; host < tasks->deployment.host_count; host++) {
        const struct tasks *peer = peer_tasks(machine, host);
        if (peer) tasks->heard_at[host] = world->now;
        if (world->now - tasks->heard_at[host] > TIMEOUT) fail_tasks(tasks, host);
        all_run &= peer && peer->is_launched && !peer->has_finished;
    }
    if (strikes(world, 1000) || (tasks->own && world->now < machine->read_only_until)) {
        machine->process.may_fail = true;
        fail_tasks(tasks, tasks->own);
    }
    if (!tasks->own && !tasks->has_failed && all_run && !below(world, 4)) take_checkpoint(machine);
}

/* ---- A node. */

static void leave(struct machine *machine, const char *failure) {
    struct world *world = machine->world;
    struct process *process = &machine->process;
    bool has_failed_to_stop = process->is_leaving && process->tasks.is_stopping;
    require(world, !failure || process->may_fail || has_failed_to_stop,
            "a process fails only for a fault of its own");
    require(world, failure || process->is_leaving || world->has_input_ended,
            "a process ends only when it should");
    process->has_exited = true;
    if (reaches(machine, KAFKA)) leave_group(machine);
}

static void carry_out(void *context, enum leadership_effect effect, uint32_t subject, const char *text) {
    struct machine *machine = context;
    struct world *world = machine->world;
    struct process *process = &machine->process;
    struct tasks *tasks = &process->tasks;
    const struct layout *layout = leadership_layout(process->leadership);
    struct packet packet = {.envelope = {layout->epoch, MESSAGE_INVITE, layout->own, subject}};
    if (world->is_traced && effect != LEADERSHIP_REVIEW_PLAN)
        printf("# %" PRId64 " ms, %s in %" PRIu64 ".%" PRIu64 ": effect %d %u %s\n", world->now / MILLISECOND,
               process->id, layout->epoch.leader, layout->epoch.layout, effect, subject, text ? text : "");
    require(world, !process->has_exited, "nothing follows the exit");
    require(world, tasks->is_deployed || effect < LEADERSHIP_SEND || effect > LEADERSHIP_CANCEL,
            "only tasks that exist are told anything");
    switch (effect) {
    case LEADERSHIP_CLAIM: claim(machine); break;
    case LEADERSHIP_TAKE_OVER: take_over(machine, layout->epoch.leader); break;
    case LEADERSHIP_RESIGN:
        require(world, !tasks->is_deployed, "a leader ends its tasks before it closes the log");
        process->claim = 0;
        break;
    case LEADERSHIP_REJOIN:
        if (reaches(machine, KAFKA)) leave_group(machine);
        process->assignment = 0;
        break;
    case LEADERSHIP_REVIEW_PLAN: review_plan(machine); break;
    case LEADERSHIP_REJECT_PLAN: reject_plan(machine); break;
    case LEADERSHIP_INVITE:
        g_strlcpy(packet.worker, text, ID_BYTES);
        send(machine, strchr(packet.worker, '@')[1] - '0', packet);
        break;
    case LEADERSHIP_DEPLOY: deploy(machine, layout); break;
    case LEADERSHIP_SEND: send_in_layout(machine, subject); break;
    case LEADERSHIP_BLAME:
        packet.envelope.kind = MESSAGE_FAILED;
        send(machine, tasks->deployment.hosts[0], packet);
        break;
    case LEADERSHIP_LAUNCH:
        require(world, !tasks->is_launched, "tasks are launched once");
        require(world, tasks->own || !tasks->unready, "a layout starts only when all its workers are ready");
        tasks->is_launched = true;
        break;
    case LEADERSHIP_STOP:
        require(world, tasks->is_launched, "only a job that runs is stopped");
        tasks->is_stopping = true;
        break;
    case LEADERSHIP_CANCEL:
        require(world, !world->is_orderly || !tasks->is_launched || tasks->has_finished,
                "without faults, a layout ends at a checkpoint");
        tasks->is_deployed = false;
        break;
    case LEADERSHIP_WARN: break;
    case LEADERSHIP_EXIT: leave(machine, text); break;
    }
}

static void receive(struct machine *machine, struct packet packet) {
    struct world *world = machine->world;
    struct process *process = &machine->process;
    const struct envelope *envelope = &packet.envelope;
    if (envelope->kind == MESSAGE_OFFER) {
        leadership_on_offer(process->leadership, world->now, envelope, packet.worker,
                            packet.is_refusal ? "it cannot write" : "");
        return;
    }
    if (envelope->kind == MESSAGE_INVITE && strcmp(packet.worker, process->id) != 0) return;
    process->has_been_invited |= envelope->kind == MESSAGE_INVITE;
    if (envelope->kind == MESSAGE_READY && epoch_equal(envelope->epoch, process->tasks.deployment.epoch))
        process->tasks.unready &= ~(1U << envelope->host);
    if (!leadership_on_message(process->leadership, envelope, text_of("it has failed"))) return;
    if (envelope->kind == MESSAGE_DEPLOY)
        deploy_tasks(machine, packet.deployment, (uint32_t)envelope->subject);
    if (envelope->kind != MESSAGE_INVITE) return;
    packet.envelope = (struct envelope){envelope->epoch, MESSAGE_OFFER, 0, 1};
    packet.is_refusal = world->now < machine->read_only_until;
    machine->has_offered |= !packet.is_refusal;
    send(machine, packet.from, packet);
}

static void tick(struct machine *machine) {
    static const struct error failure = {"it has failed"};
    const struct world *world = machine->world;
    const struct process *process = &machine->process;
    const struct tasks *tasks = &process->tasks;
    const char *members[NODES_MAX + 1] = {0};
    for (size_t i = 0; i < process->member_count; i++) members[i] = process->members[i];
    struct node_view view = {.now = world->now,
                             .wall_ms = (uint64_t)((world->now + machine->skew) / MILLISECOND),
                             .is_leaving = process->is_leaving,
                             .assignment = process->assignment,
                             .members = process->member_count ? members : NULL,
                             .is_in_doubt = process->is_in_doubt && !tasks->is_deployed};
    if (process->claim) {
        view.log_failure = process->has_write_failed ? &failure : NULL;
        view.logged_epoch = world->log[process->read_to].epoch;
        view.has_read_claim = world->log[process->read_to].claim == process->claim;
        view.has_committed = process->has_committed;
        view.has_new_plan = process->new_plan != 0;
    }
    if (tasks->is_deployed) {
        view.failure = tasks->has_failed ? &failure : NULL;
        view.failed_host = tasks->failed_host;
        view.has_finished = tasks->has_finished;
        view.has_outgrown_table = tasks->has_outgrown_table;
    }
    leadership_on_tick(process->leadership, &view);
}

static void start(struct machine *machine) {
    struct process *process = &machine->process;
    snprintf(process->id, ID_BYTES, "%u@%c", (unsigned)++machine->world->serial, '0' + machine->index);
    process->leadership = leadership_new(
        (struct leadership_settings){process->id, 1, machine->world->nodes_min, TIMEOUT, carry_out, machine});
}

static void end_process(struct machine *machine) {
    if (machine->process.leadership) leadership_free(machine->process.leadership);
    machine->process = (struct process){0};
}

static void step_machine(struct machine *machine) {
    struct world *world = machine->world;
    if (world->now < machine->frozen_until) return;
    if (!machine->process.leadership && !world->is_orderly && !below(world, 10)) start(machine);
    for (size_t i = 0; i < world->packet_count && !machine->process.has_exited;) {
        struct packet *packet = &world->packets[i++];
        if (packet->to != machine->index || packet->arrives_at > world->now) continue;
        struct packet taken = *packet;
        memmove(packet, packet + 1, (world->packet_count-- - i--) * sizeof *packet);
        if (machine->process.leadership) receive(machine, taken);
    }
    if (machine->process.leadership && !machine->process.has_exited) {
        hear_kafka(machine);
        step_tasks(machine);
        tick(machine);
    }
    if (machine->process.has_exited) end_process(machine);
}

/* ---- The world. */

static void cause_fault(struct world *world) {
    struct machine *machine = &world->machines[below(world, (uint64_t)world->machine_count)],
                   *other = &world->machines[below(world, (uint64_t)world->machine_count)];
    event_time until = some_time(world, 4 * TIMEOUT);
    switch (below(world, 10)) {
    case 0: end_process(machine); break;
    case 1: machine->frozen_until = until; break;
    case 2: machine->process.is_leaving = true; break;
    case 3: machine->cut_until[KAFKA] = until; break;
    case 4:
        if (machine != other) machine->cut_until[other->index] = other->cut_until[machine->index] = until;
        break;
    case 5:
        for (int i = 0; i < world->machine_count; i++) world->machines[i].cut_until[KAFKA] = until;
        break;
    case 6: world->disk_full_until = until; break;
    case 7: machine->read_only_until = until; break;
    case 8: world->producer_epoch = ++world->serial; break;
    default: world->bad_plans |= below(world, 2) << ++world->submitted; break;
    }
}

static void step(struct world *world) {
    world->now += (event_time)(20 + below(world, 200)) * MILLISECOND;
    step_group(world);
    if (strikes(world, 40)) cause_fault(world);
    for (int i = 0; i < world->machine_count; i++) step_machine(&world->machines[i]);
}

static uint32_t count_processes(const struct world *world) {
    uint32_t count = 0;
    for (int i = 0; i < world->machine_count; i++) count += world->machines[i].process.leadership != NULL;
    return count;
}

/* Whether the job runs on so many nodes, which are all that are up, and every plan has been answered. */
static bool has_settled(struct world *world, uint32_t count) {
    if (world->owner == NOBODY || count_processes(world) != count ||
        world->log[world->last_record].answered < world->submitted)
        return false;
    struct machine *leader = &world->machines[world->owner];
    const struct tasks *tasks = &leader->process.tasks;
    bool is_sound = tasks->is_deployed && !tasks->own && tasks->deployment.host_count == count &&
                    !tasks->is_stopping &&
                    tasks->deployment.epoch.leader == world->log[world->last_record].epoch &&
                    leader->process.has_committed;
    for (uint32_t host = 0; is_sound && host < count; host++) is_sound = peer_tasks(leader, host) != NULL;
    return is_sound;
}

static void settle(struct world *world, uint32_t count, event_time within, const char *promise) {
    for (event_time limit = world->now + within; !has_settled(world, count); step(world))
        require(world, world->now < limit, promise);
}

static void run(struct world *world, uint64_t seed, bool is_traced) {
    memset(world, 0, offsetof(struct world, log) + sizeof *world->log);
    world->seed = seed;
    world->random = seed * 0x9e3779b97f4a7c15U;
    world->is_traced = is_traced;
    world->has_faults = true;
    world->owner = NOBODY;
    world->machine_count = 2 + (int)below(world, NODES_MAX - 1);
    uint32_t count = (uint32_t)world->machine_count;
    world->nodes_min = 1 + (uint32_t)below(world, count - 1);
    for (int i = 0; i < world->machine_count; i++)
        world->machines[i] =
            (struct machine){world, i, .skew = some_time(world, MINUTE),
                             .read_only_until = strikes(world, 8) ? some_time(world, FAULTY_TIME) : 0};
    while (world->now < FAULTY_TIME) step(world);
    world->has_faults = false;
    /* By then every cut has healed, and every late message has come. */
    while (world->now < FAULTY_TIME + 5 * TIMEOUT) step(world);
    settle(world, count, CALM_TIME, "once faults end, the job runs on all nodes and every plan is answered");

    world->is_orderly = true;
    world->machines[below(world, count)].process.is_leaving = true;
    settle(world, count - 1, 10 * TIMEOUT, "the job goes on without a node that leaves");
    world->has_input_ended = true;
    for (event_time limit = world->now + 10 * TIMEOUT; count_processes(world); step(world))
        require(world, world->now < limit, "when the input ends, every node exits");
}

int main(void) {
    const char *seeds = getenv("SEEDS");
    char *rest = NULL;
    uint64_t first = strtoull(seeds ? seeds : "1-10000", &rest, 10),
             last = *rest ? strtoull(rest + 1, NULL, 10) : first;
    struct world *world = malloc(sizeof *world);
    printf("1..1\n");
    for (uint64_t seed = first; world && seed <= last; seed++) run(world, seed, getenv("TRACE") != NULL);
    printf("%s 1 - leadership\n", world ? "ok" : "not ok");
    free(world);
    return 0;
}
