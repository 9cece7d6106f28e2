#!/usr/bin/env python3
"""Shows that the simulations can fail: each must find every bug that the file NAME.toml beside it plants in a copy of the source."""

import os
import subprocess
import sys
import tempfile
import tomllib
from functools import partial
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from support import ROOT, report  # noqa: E402

GLIB = subprocess.check_output(["pkg-config", "--cflags", "--libs", "glib-2.0"], text=True).split()


def finds(simulation, sources, bug):
    text = (ROOT / bug["file"]).read_text()
    assert text.count(bug["right"]) == 1, f"{bug['file']} no longer has the text to replace"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / bug["file"]).parent.mkdir(parents=True)
        (folder / bug["file"]).write_text(text.replace(bug["right"], bug["wrong"]))
        files = [(folder if source == bug["file"] else ROOT) / source for source in sources]
        flags = ["-std=c11", "-O1", "-w", "-D_GNU_SOURCE", f"-I{folder}", f"-I{ROOT}"]
        subprocess.run(["cc", *flags, "-o", folder / "run", simulation, *files, *GLIB], check=True)
        done = subprocess.run([folder / "run"], env=os.environ | {"SEEDS": "1-10000"}, capture_output=True, text=True)
    assert done.returncode or "not ok" in done.stdout, "the simulation passes"
    print(f"# {bug['name']}: {(done.stdout + done.stderr).splitlines()[-1].lstrip('# ')}")


report(
    [
        (f"{path.stem} finds that {bug['name']}", partial(finds, path.with_suffix(".c"), plan["sources"], bug))
        for path in sorted(Path(__file__).resolve().parent.glob("*.toml"))
        for plan in [tomllib.loads(path.read_text())]
        for bug in plan["bugs"]
    ]
)
