#!/usr/bin/env python3
"""Measures weir alone: service.py [rounds] [updates] [checkpoints] [windows] [soak]. The default is all but soak."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

sys.dont_write_bytecode = True
sys.path += [str(Path(__file__).resolve().parent.parent / folder) for folder in ("", "e2e/kafka")]
from cache import CACHE, HERE, events_file  # noqa: E402
from processes import execute  # noqa: E402
from rig import Broker, Service  # noqa: E402
from support import WEIR  # noqa: E402

WORKLOADS = HERE / "workloads"
OPEN_MATCHES = 1_000_000


def rounds(folder: Path) -> None:
    """The same 100 rules read a param. In the dependent case ten of them also set another that the rest read."""
    data = events_file("audit", 1, 1_000_000)
    rules = re.findall(r"rule .*?\n}", (WORKLOADS / "rules100.cep").read_text(), re.S)
    seconds = {}
    for name, action in (("independent", ""), ("dependent", "on match set $floor = -2 for 1s")):
        text = [
            rule[:-1] + (action if number < 10 else "unless bytes < $floor and bytes < 0") + "}"
            for number, rule in enumerate(rules)
        ]
        (folder / f"{name}.cep").write_text("param floor = -1\n" + "\n".join(text))
        command = [WEIR, "replay", str(folder / f"{name}.cep"), "-i", f"events={data}", "--lateness", "2s", "-p", "2"]
        seconds[name] = median(execute(command, folder / name).wall_s for _ in range(3))
    assert (folder / "independent").read_bytes() == (folder / "dependent").read_bytes()
    print(f"dependent rules: {seconds['independent'] / seconds['dependent']:.2f} of the throughput of independent ones")


def updates(_: Path) -> None:
    broker = Broker()
    events, control, replies = broker.topic(), broker.topic(), broker.topic()
    rules = (WORKLOADS / "rules1000.cep").read_text()
    with Service(broker, rules, {"events": {"topic": events}}, control={"topic": control, "replies": replies}, parallelism=2):
        command = ["kcat", "-Cuq", "-b", broker.address, "-t", replies, "-o", "beginning"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as reader:
            reader.stdout.readline()
            waits = []
            for number in range(60):
                update = {"op": "put", "source": f"rule extra {{ key user match a where bytes == {number} then b within 1s }}"}
                started = time.perf_counter()
                with subprocess.Popen(["kcat", "-P", "-b", broker.address, "-t", control], stdin=subprocess.PIPE) as writer:
                    writer.stdin.write(json.dumps(update).encode())
                    writer.stdin.close()
                    assert json.loads(reader.stdout.readline())["status"] == "accepted"
                    waits.append((time.perf_counter() - started) * 1000)
            reader.kill()
    print(
        f"a put with 1,000 rules loaded, from starting kcat to the reply: median {median(waits[10:]):.0f} ms, worst {max(waits[10:]):.0f} ms"
    )


def serve(folder: Path, generator: list[str], **config: object) -> tuple[float, str, list[float]]:
    """Runs the service over what a command prints. Returns the seconds, the log, and samples of its memory in MB."""
    sources = {"events": {"file": "-", "idle": "never"}}
    (folder / "weir.yaml").write_text(
        json.dumps({"rules": str(WORKLOADS / "absence.cep"), "sources": sources, "parallelism": 2} | config)
    )
    with subprocess.Popen(generator, stdout=subprocess.PIPE) as events, (folder / "log").open("w") as log:
        started, sizes = time.perf_counter(), []
        weir = subprocess.Popen([WEIR, "run"], cwd=folder, stdin=events.stdout, stdout=subprocess.DEVNULL, stderr=log)
        while weir.poll() is None:
            sizes.append(int(Path(f"/proc/{weir.pid}/statm").read_text().split()[1]) * 4096 / 1e6)
            time.sleep(0.02)
    assert weir.returncode == 0, (folder / "log").read_text()
    return time.perf_counter() - started, (folder / "log").read_text(), sizes


def orders(folder: Path, count: int) -> list[str]:
    """A command that prints orders of 200 bytes with ever-new keys. A million are open at a time, and none is paid."""
    (folder / "orders.c").write_text(
        r"""#include <stdio.h>
        #include <stdlib.h>
        int main(int count, char **words) {
            static char pad[128];
            for (int i = 0; i < 127; i++) pad[i] = 'x';
            for (long n = 0, end = atol(words[1]); n < end; n++)
                printf("{\"ts\":%ld,\"type\":\"order\",\"order_id\":\"%012ld\",\"note\":\"%s\"}\n", 1700000000000000 + n * 900, n, pad);
        }"""
    )
    subprocess.run(["cc", "-O2", "-o", folder / "orders", folder / "orders.c"], check=True)
    (folder / "quiet.cep").write_text((WORKLOADS / "absence.cep").read_text().replace("skip past last", "quiet"))
    return [str(folder / "orders"), str(count)]


def checkpoints(folder: Path) -> None:
    _, _, empty = serve(folder, ["sleep", "0.3"], checkpoint=False)
    _, _, sizes = serve(folder, orders(folder, OPEN_MATCHES), checkpoint=False, rules="quiet.cep")
    print(f"a million open matches of a 200-byte event: {max(sizes) - max(empty):.0f} bytes each")
    without, _, _ = serve(folder, orders(folder, 40 * OPEN_MATCHES), checkpoint=False, rules="quiet.cep")
    seconds, log, _ = serve(folder, orders(folder, 40 * OPEN_MATCHES), rules="quiet.cep", state="again")
    stalls = [int(stall) for stall in re.findall(r"stalled matching for (\d+) ms", log)]
    print(
        f"  {len(stalls)} checkpoints in {seconds:.0f} s: longest stall {max(stalls)} ms, throughput lost {1 - without / seconds:.0%}"
    )


def windows(folder: Path) -> None:
    """One key, an event each millisecond, and a window of a second or of a thousand."""
    with (folder / "e.jsonl").open("w") as file:
        file.writelines(f'{{"ts":{1700000000000 + n},"v":{n * 7919 % 1000}}}\n' for n in range(5_000_000))
    cpu_s = {}
    for span in (1, 1000):
        (folder / "w.cep").write_text(f"rule w {{ window {span}s when min(v) + max(v) + distinct(v) + avg(v) < 0 }}")
        command = [WEIR, "replay", str(folder / "w.cep"), "-i", str(folder / "e.jsonl"), "--lateness", "0s", "-p", "1"]
        cpu_s[span] = median(execute(command, folder / "out").cpu_s for _ in range(3))
    print(f"a window of a million events costs {cpu_s[1000] / cpu_s[1]:.2f} times the CPU of one of a thousand, for each event")


def soak(folder: Path) -> None:
    _, _, sizes = serve(folder, orders(folder, 100 * OPEN_MATCHES), rules="quiet.cep", state="soak")
    quarters = [round(max(sizes[len(sizes) * q // 4 : len(sizes) * (q + 1) // 4])) for q in range(4)]
    print(f"100 million events with ever-new keys: peak MB in each quarter {quarters}")


CACHE.mkdir(mode=0o700, exist_ok=True)
for part in sys.argv[1:] or ["rounds", "updates", "checkpoints", "windows"]:
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        {"rounds": rounds, "updates": updates, "checkpoints": checkpoints, "windows": windows, "soak": soak}[part](Path(scratch))
