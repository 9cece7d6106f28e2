"""Crashes and outages under load. KILLS sets how many times weir is killed."""

import json
import os
import random
import resource
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import contextmanager

from rig import Broker, Service, wait_for
from support import replay
from updating import random_update

RULES = """param limit = 15 param hot = []
    rule mark { key k match e{2} where v == 1 within 2s on match add k to $hot for 3s }
    rule burst { from rule mark match m{3} within 2s }
    rule slow { key k match a where v == 2 then b where v == 3 and f0 == $a.f0 within 20s skip past last }
    rule end { match e where last }"""


@contextmanager
def small_disk(folder):
    """Yields a way to fill it. Without the right to mount one, a limit on the size of files has to do."""
    folder.mkdir()
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", folder], capture_output=True).returncode == 0
    print(f"# the full disk is {'a real one' if mounted else 'a limit on the size of files'}")

    @contextmanager
    def full(pid):
        if mounted:
            subprocess.run(["dd", "if=/dev/zero", f"of={folder}/filler", "bs=4k"], capture_output=True)
        else:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
        yield
        (folder / "filler").unlink(missing_ok=True)
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))

    try:
        yield full
    finally:
        if mounted:
            subprocess.run(["umount", "-l", folder], check=True)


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


def disturb(service, broker, sink_broker, full, kills):
    rng, mid_checkpoint = random.Random(3), 0
    for kill in range(kills):
        service.config["parallelism"] = rng.randint(1, 4)
        service.start()
        time.sleep(rng.choice([0.05, 0.5, 1, 1.5]) * (0.5 + rng.random()))
        if kill % 50 == 2:
            restart(broker)
        if kill % 50 == 5:
            restart(sink_broker)
        if kill % 50 == 8:
            time.sleep(1)
            with full(service.process.pid):
                time.sleep(2)
            time.sleep(1)
        partial, patience = service.folder / "state" / "checkpoint.partial", time.monotonic() + 0.5
        while kill % 4 == 3 and not partial.exists() and time.monotonic() < patience:
            pass
        service.kill()
        mid_checkpoint += partial.exists()
    return mid_checkpoint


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
    with small_disk(service.folder / "state") as full:
        mid_checkpoint = disturb(service, broker, sink_broker, full, kills)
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
    print(f"# {kills} kills, {mid_checkpoint} with a checkpoint half written; {load.updates} updates; {len(wanted)} alerts")
    print(f"# {aborted} alerts were in aborted transactions, and at-least-once delivery repeated {loose.total() - len(loose)}")
    assert exact == expected, f"{(expected - exact).total()} lost, {(exact - expected).total()} false or repeated"
    assert set(loose) == set(expected), f"{len(set(expected) - set(loose))} lost, {len(set(loose) - set(expected))} false"
    assert [update["id"] for update in history if "id" in update] == list(range(1, load.updates + 1))
    times = {update.get("id"): update.get("at") for update in history}
    assert all(times[reply["id"]] == reply["at"] for _, reply in broker.read(replies) if "id" in reply)
    sink_broker.stop(signal.SIGKILL)
