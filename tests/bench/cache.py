"""Builds the benchmark's programs and inputs, and keeps them for the next run."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from processes import Failed, execute, output_of

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CACHE = Path(tempfile.gettempdir()) / f"weir-bench-{os.getuid()}"
CC = os.environ.get("CC", "cc")


def product_of(name: str, *sources: Path) -> Path:
    """A place in the cache that changes with the sources' contents."""
    CACHE.mkdir(mode=0o700, exist_ok=True)
    digest = hashlib.sha256()
    for source in sources:
        with source.open("rb") as data:
            while block := data.read(1 << 16):
                digest.update(block)
    return CACHE / f"{name}-{digest.hexdigest()[:12]}"


@contextmanager
def scratch() -> Iterator[Path]:
    CACHE.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        yield Path(folder)


def compiled(name: str, *options: object, needs: tuple[Path, ...] = ()) -> Path:
    source = HERE / "programs" / f"{name}.c"
    program = product_of(name, source, *needs)
    if not program.exists():
        execute([CC, "-O2", "-D_GNU_SOURCE", f"-I{ROOT}", "-o", program, source, *options])
    return program


def kafka_program(name: str) -> Path:
    return compiled(name, "-lrdkafka", "-pthread", needs=(HERE / "programs" / "client.h",))


@cache
def parse_program(library: Path) -> Path:
    if not library.exists():
        raise Failed(f"the parse-only baseline needs {library}: make it, or give --library or --without parse")
    packages = output_of("pkg-config", "--cflags", "--libs", "simdjson", "glib-2.0", "jansson").split()
    return compiled("parse", "-flto=auto", library, *packages, "-lstdc++", "-lm", "-pthread", needs=(library,))


@cache
def classpath(main: str) -> str:
    """That of FlinkBench, FlinkKafkaBench or EsperBench, which it compiles."""
    peers = Path(output_of(HERE / "peer-jars"))
    names = {main, "Passes", "Row", "Workload"}
    of_flink = [*peers.glob("flink-connector-kafka-*.jar"), *peers.glob("kafka-clients-*.jar")]
    if main.startswith("Flink"):
        flink = Path(output_of(HERE / "flink-lib"))
        jars = [*flink.glob("flink-dist-*.jar"), *flink.glob("flink-cep-*.jar"), *peers.glob("jackson-*.jar"), *of_flink]
        names.add("FlinkBench")
    else:
        jars = [jar for jar in peers.glob("*.jar") if jar not in of_flink]
    sources = [HERE / "peers" / f"{name}.java" for name in sorted(names)]
    classes = product_of(main, *sources)
    path = os.pathsep.join(map(str, [*jars, classes]))
    if not (classes / f"{main}.class").exists():
        execute(["javac", "-proc:none", "-cp", path, "-d", classes, *sources])
    return path


def settle(path: Path) -> Path:
    """Has a file written out, and in the page cache, before anything is timed on it."""
    with path.open("rb") as data:
        os.fsync(data.fileno())
        while data.read(1 << 20):
            pass
    return path


def generate(path: Path, kind: str, seed: int, events: int) -> None:
    execute([compiled("gen"), "--kind", kind, "--seed", seed, "--events", events], path)


def events_file(kind: str, seed: int, events: int) -> Path:
    path = Path(f"{compiled('gen')}-{kind}-{seed}-{events}.jsonl")
    if not path.exists():
        generate(path.with_suffix(".partial"), kind, seed, events)
        path.with_suffix(".partial").rename(path)
    return settle(path)
