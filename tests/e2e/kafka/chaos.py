"""Crashes and outages under load. KILLS sets how many times weir is killed."""

import json
import os
import random
import signal
import threading
import time
from collections import Counter

from disk import GIB, Disk
from rig import Broker, Service, wait_for
from support import replay
from updating import random_update

RULES = """param limit = 15 param hot = []
    rule mark { key k match e{2} where v == 1 within 2s on match add k to $hot for 3s }
    rule burst { from rule mark match m{3} within 2s }
    rule slow { key k match a where v == 2 then b where v == 3 and f0 == $a.f0 within 20s skip past last }
    rule paid { key order match a where v < 15 then b where v == 19 within 40s }
    rule unpaid { key order match a where v == 4 then not b where v > 9 within 30s }
    rule end { match e where last }"""

# The keys are all on disk, on disk once they are cold, or in memory.
MEMORIES = [("keys_in_memory", "64MiB"), ("keys_in_memory", "1MiB"), ("", "1MiB"), ("", "64MiB")]


class Load(threading.Thread):
    """Events in order on each partition, and updates."""

    def __init__(self, broker, topic, control):
        super().__init__(daemon=True)
        self.broker, self.topic, self.control = broker, topic, control
        self.going, self.now, self.updates = True, 1767600000, 0

    def run(self):
        rng = random.Random(2)
        while self.going:
            for partition in range(3):
                events = [
                    {"ts": self.now + n / 100, "k": rng.randrange(100), "v": rng.randrange(20), "f0": rng.randrange(2), "f1": 1}
                    | {"order": rng.randrange(20_000), "note": rng.randbytes(60).hex()}
                    for n in range(100)
                ]
                self.broker.produce(self.topic, events, partition)
            self.now += 1
            self.updates += 1
            self.broker.produce(self.control, [random_update(rng, self.updates) | {"id": self.updates}])
            time.sleep(0.15)

    def finish(self):
        assert self.is_alive()
        self.going = False
        self.join()
        self.broker.produce(self.topic, [{"ts": self.now + 100, "last": True}])
        for partition in range(3):
            self.broker.produce(self.topic, [{"ts": self.now + 200}], partition)


def restart(broker):
    broker.stop(signal.SIGKILL)
    broker.start()


def await_checkpoints(service, count):
    for _ in range(count):
        known = set(service.folder.glob("state/checkpoint-*"))
        wait_for("a checkpoint", lambda known=known: set(service.folder.glob("state/checkpoint-*")) - known)


def fill(service, disk, free, sign):
    """The disk has so much room until the log has the sign, and a little longer."""
    await_checkpoints(service, 4)
    count = service.log().count(sign)
    with disk.having(free):
        service.logs(sign, count + 1)
        time.sleep(1.5)


def stop_on_a_full_disk(service, disk):
    await_checkpoints(service, 4)
    with disk.having(0):
        time.sleep(1)
        service.process.terminate()
        assert service.process.wait(120) == 1, service.log()[-3000:]


def kill_in_a_write(service, disk, thread):
    with disk.killing(thread):
        assert service.process.wait(120) == -signal.SIGKILL, service.log()[-3000:]


def kill_in_a_checkpoint(service):
    partial, patience = service.folder / "state" / "checkpoint.partial", time.monotonic() + 0.5
    while not partial.exists() and time.monotonic() < patience:
        pass
    service.kill()
    return partial.exists()


def disturb(service, broker, sink_broker, disk, kills):
    """Returns how often each thing was done."""
    rng, done = random.Random(3), Counter()
    for kill in range(kills):
        if rng.random() < 0.5:
            service.config["parallelism"] = rng.randint(1, 4)
        paths_off, memory = rng.choice(MEMORIES)
        service.variables = disk.variables | {"WEIR_FAST_PATHS_OFF": paths_off}
        service.config["limits"] = {"state": memory}
        service.start()
        time.sleep(rng.choice([0.05, 0.5, 1, 1.5]) * (0.5 + rng.random()))
        if kill % 50 == 2:
            restart(broker)
        if kill % 50 == 5:
            restart(sink_broker)
        if kill % 25 == 6:
            fill(service, disk, GIB // 2, "reading waits")
            done["disks at the limit"] += 1
        if kill % 25 in (8, 9):
            fill(service, disk, 0, "No space left")
            await_checkpoints(service, rng.randint(1, 3) if kill % 25 == 8 else 0)
            done["full disks"] += 1
        if kill % 10 in (0, 4):
            kill_in_a_write(service, disk, "rocksdb:low" if kill % 10 else "rocksdb:high")
            done["kills in a compaction" if kill % 10 else "kills in a flush"] += 1
        elif kill % 50 == 1:
            stop_on_a_full_disk(service, disk)
            done["stops on a full disk"] += 1
        elif kill % 4 == 3:
            done["kills with a checkpoint half written"] += kill_in_a_checkpoint(service)
        else:
            service.kill()
    return done


def alone_test_chaos_loses_and_repeats_nothing(broker):
    kills, sink_broker = int(os.environ.get("KILLS", "12")), Broker()
    topic, control, replies = broker.topic(3), broker.topic(), broker.topic()
    once, at_least = sink_broker.topic(3), sink_broker.topic()
    elsewhere = {"bootstrap.servers": sink_broker.address}
    sinks = {
        "once": {"topic": once, "kafka": elsewhere, "delivery": "exactly-once"},
        "often": {"topic": at_least, "kafka": elsewhere},
    }
    service = Service(
        broker, RULES, {"s": {"topic": topic, "idle": "never"}},
        control={"topic": control, "replies": replies}, sinks=sinks, checkpoint={"interval": "300ms"},
    )  # fmt: skip
    load = Load(broker, topic, control)
    load.start()
    done = disturb(service, broker, sink_broker, Disk(service.folder / "state"), kills)
    load.finish()
    with service:
        wait_for("the last alert", lambda: any(alert["rule"] == "end" for _, alert in sink_broker.read(once)), 200)
        wait_for("the last update", lambda: any(reply.get("id") == load.updates for _, reply in broker.read(replies)))
        time.sleep(1)
    history = [json.loads(line) for line in (service.folder / "state" / "history.jsonl").read_text().splitlines()]
    inputs = []
    for partition in "012":
        (service.folder / f"s.{partition}").write_text(broker.kcat("-Ceq", "-t", topic, "-p", partition))
        inputs += ["-i", f"s.{partition}"]
    wanted = replay(service.folder, *inputs, "--control", "state/history.jsonl").stdout.splitlines()

    expected = Counter(json.dumps(json.loads(line)) for line in wanted)
    exact, loose = (Counter(json.dumps(alert) for _, alert in sink_broker.read(name)) for name in (once, at_least))
    aborted = sink_broker.kcat("-Ceq", "-t", once, "-X", "isolation.level=read_uncommitted").count("\n") - exact.total()
    print(f"# {kills} kills; {load.updates} updates; {len(wanted)} alerts")
    print("# " + ", ".join(f"{count} {what}" for what, count in done.items()))
    print(f"# {aborted} alerts were in aborted transactions, and at-least-once delivery repeated {loose.total() - len(loose)}")
    assert exact == expected, f"{(expected - exact).total()} lost, {(exact - expected).total()} false or repeated"
    assert set(loose) == set(expected), f"{len(set(expected) - set(loose))} lost, {len(set(loose) - set(expected))} false"
    assert [update["id"] for update in history if "id" in update] == list(range(1, load.updates + 1))
    times = {update.get("id"): update.get("at") for update in history}
    assert all(times[reply["id"]] == reply["at"] for _, reply in broker.read(replies) if "id" in reply)
    sink_broker.stop(signal.SIGKILL)
