#!/usr/bin/env python3
"""Runs the snippets of the manual.

`cep` blocks must load with no warning, and `yaml` blocks as a config. A page's `sh` blocks run as one script, and must
print each line of its `output` blocks. Those marked `kafka` run only if KAFKA names a broker.
"""

import os
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
sys.dont_write_bytecode = True
from support import ROOT, WEIR, replay, report  # noqa: E402


def check(page, kafka=""):
    text = page.read_text()
    for target in re.findall(r"\]\(([^)#]+)", text):
        assert (page.parent / target).exists(), f"a link to {target} leads nowhere"
    blocks = [
        (kind, body) for kind, mark, body in re.findall(r"^```(\w*)( kafka)?\n(.*?)^```", text, re.M | re.S) if kafka or not mark
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "build").symlink_to(Path(WEIR).parent)
        (folder / "examples").symlink_to(ROOT / "examples")
        (folder / "rules").mkdir()
        (folder / "rules" / "any.cep").write_text("rule any_event { match e } rule fraud_trial { match e }")
        (folder / "access.log").write_text('192.0.2.1 - - [05/Jan/2026:09:00:00 +0100] "GET / HTTP/1.1" 200 5\n')
        for secret in re.findall(r"\$\{(\w+)\}", "".join(body for kind, body in blocks if kind == "yaml")):
            os.environ.setdefault(secret, "https://secret.invalid/")
        for kind, body in blocks:
            (folder / f"snippet.{kind}").write_text(body)
            if kind in ("cep", "yaml"):
                replay(folder, "--strict", *["-c"] * (kind == "yaml"), f"snippet.{kind}", command="check")
        script = re.sub(r"^make .*", "", "".join(body for kind, body in blocks if kind == "sh"), flags=re.M)
        variables = {"PATH": f"{folder}/build:{os.environ['PATH']}", "TMPDIR": name, "KAFKA": kafka or "127.0.0.1:9092"}
        done = subprocess.run(
            ["bash", "-ec", f"exec 2>&1\n{script}"], cwd=folder, env=os.environ | variables, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout
    for line in "".join(body for kind, body in blocks if kind == "output").splitlines():
        assert line in done.stdout, f"{line!r} is not in:\n{done.stdout}"


if __name__ == "__main__":
    pages = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    report([(str(page.relative_to(ROOT)), partial(check, page)) for page in pages])
