#!/usr/bin/python3
"""Installs weir outside the checkout, from the .deb and from a clone, and uses it there. Needs no root."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[2]))
from served import wait_for  # noqa: E402
from support import ROOT, WEIR, report  # noqa: E402

# The make that runs this test must not pass its variables on to the clone's.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "TMPDIR")} | {"LANG": "C.UTF-8"}
SCRATCH = Path((scratch := tempfile.TemporaryDirectory(prefix="weir-install-")).name)
UNPACKED = SCRATCH / "unpacked"
SHARE = UNPACKED / "usr/share"
PACKAGED = UNPACKED / "usr/bin/weir"


def run(*command, status=0, cwd=SCRATCH, **variables):
    done = subprocess.run(command, cwd=cwd, env=ENVIRONMENT | variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == status, f"{command}: exit status {done.returncode}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"
    return done.stdout + done.stderr


def files_in(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file()}


@contextmanager
def running(*command, **variables):
    """Gives the process, and a function that waits for a regex in its output. Then it must stop cleanly."""
    with tempfile.NamedTemporaryFile("a", dir=SCRATCH) as out:
        process = subprocess.Popen(command, cwd=SCRATCH, env=ENVIRONMENT | variables, stdout=out, stderr=out)
        output = Path(out.name).read_text
        try:
            yield process, lambda regex: wait_for(regex, lambda: re.search(regex, output()))[0]
            process.terminate()
            assert process.wait(60) == 0
        except BaseException as error:
            error.add_note(f"the output of {command}:\n{output()[-3000:]}")
            process.kill()
            process.wait()
            raise


@contextmanager
def supervisor():
    """Stands in for systemd's end of NOTIFY_SOCKET."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(f"{folder}/notify")
        listener.settimeout(60)
        yield listener


def told(listener):
    return listener.recv(4096).decode().splitlines()[0]


def get(url):
    with build_opener(ProxyHandler({})).open(url, timeout=60) as response:
        return response.read().decode()


def serve_as_the_unit_does(unit, starter, root=""):
    """Runs the unit's own commands on the starter config, with the demo's broker for Kafka."""
    etc = shutil.copytree(starter, Path(tempfile.mkdtemp(dir=SCRATCH)) / "etc")
    config = etc / "weir.yaml"
    changes = {"/var/lib/weir": "state", ":9480": ":0", "{topic: auth}": "{topic: auth, start: earliest}"}
    config.write_text(re.sub("|".join(map(re.escape, changes)), lambda found: changes[found[0]], config.read_text()))

    def commands(key):
        for line in re.findall(rf"^{key}=(.*)", unit.read_text(), re.M):
            program, *arguments = shlex.split(line.replace("$$", "$"))
            yield [f"{root}{program}" if program.endswith("/weir") else program] + [
                str(config) if word == "/etc/weir/weir.yaml" else word for word in arguments
            ]

    [start], [check, hang_up] = commands("ExecStart"), commands("ExecReload")
    # Dead sinks alone may take 20 s.
    assert re.search(r"^TimeoutStopSec=[1-9]\d*min$", unit.read_text(), re.M)
    assert "KAFKA_BROKERS" in run(*start, status=2)
    with running(start[0], "demo", "--stay", "--json") as (_, demo_says), supervisor() as systemd:
        broker = {"KAFKA_BROKERS": demo_says(r"(?<=listening on )[\d.]+:\d+")}
        demo_says('"rule":"brute_force"')
        with running(*start, NOTIFY_SOCKET=systemd.getsockname(), **broker) as (process, says):
            assert [told(systemd), told(systemd)] == ["STATUS=Starting", "READY=1"]
            url = says(r"http://127\.0\.0\.1:\d+")
            assert get(f"{url}/readyz") == "ok\n"
            assert "<html" in get(f"{url}/")
            wait_for("an alert", lambda: "failed logins" in get(f"{url}/v1/alerts"))

            added = etc / "rules/added.cep"
            added.write_text("rule added { from auth match }")
            assert "added.cep:1" in run(*check, status=2, **broker)
            added.write_text("rule added { from auth match e }")
            run(*check, **broker)
            run(*hang_up, MAINPID=str(process.pid))
            wait_for("the added rule", lambda: '"added"' in get(f"{url}/v1/rules"))
        assert told(systemd) == "STOPPING=1"
    assert "brute_force" in run(start[0], "state", "-c", config, **broker)


def from_a_clone():
    # The origin is the working tree less what git ignores, so that work not yet committed is tested too.
    origin, clone, prefix = SCRATCH / "origin.git", SCRATCH / "clone", SCRATCH / "a prefix"
    run("git", "init", "--bare", origin)
    git = ["git", f"--git-dir={origin}", f"--work-tree={ROOT}", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "-m", "Snapshot")
    run("git", "clone", origin.as_uri(), clone)
    run("make", "install", "CFLAGS=-O0", f"PREFIX={prefix}", cwd=clone)
    run("make", "install", "CFLAGS=-O0", "DESTDIR=../staged", cwd=clone)
    assert files_in(SCRATCH / "staged") == {f"usr/local/{name}" for name in files_in(prefix)}
    assert '"/usr/local/bin/weir"' in (SCRATCH / "staged/usr/local/lib/systemd/system/weir.service").read_text()
    assert "must be an absolute path" in run("make", "install", "CFLAGS=-O0", "PREFIX=here", cwd=clone, status=2)
    assert run("git", "status", "--porcelain", cwd=clone) == ""

    run("make", "clean", cwd=clone)
    moved = clone.rename(SCRATCH / "moved")
    serve_as_the_unit_does(prefix / "lib/systemd/system/weir.service", prefix / "share/weir/starter")

    (prefix / "share/doc/weir/mine").touch()
    run("make", "uninstall", f"PREFIX={prefix}", cwd=moved)
    assert files_in(prefix) == {"share/doc/weir/mine"}


def package_runs_the_demo():
    assert re.search(r"^\d+ events, [1-9]\d* alerts", run(PACKAGED, "demo"), re.M)


def package_is_whole():
    depends = re.search(r"^Depends: .*", (UNPACKED / "DEBIAN/control").read_text(), re.M)[0]
    assert "librdkafka1" in depends and "librocksdb" in depends
    assert set((UNPACKED / "DEBIAN/conffiles").read_text().split()) == {f"/etc/{name}" for name in files_in(UNPACKED / "etc")}
    assert (UNPACKED / "etc/weir/weir.env").stat().st_mode & 0o777 == 0o600
    assert files_in(ROOT / "packaging/prometheus") == files_in(SHARE / "doc/weir/packaging/prometheus")
    run("md5sum", "--check", "--quiet", "DEBIAN/md5sums", cwd=UNPACKED)
    run(PACKAGED, "test", SHARE / "doc/weir/examples/cookbook")


def ready_only_if_it_works():
    """A job that ends at once must still have been ready, and one that cannot start must not."""
    examples = SHARE / "doc/weir/examples"
    for events, status, expected in [(examples / "auth.jsonl", 0, True), ("missing.jsonl", 1, False)]:
        (SCRATCH / "short.yaml").write_text(
            f"{{rules: {examples}/rules/brute_force.cep, state: state{status}, sources: {{auth: {{file: {events}}}}}}}"
        )
        with supervisor() as systemd:
            output = run(PACKAGED, "run", "-c", "short.yaml", status=status, NOTIFY_SOCKET=systemd.getsockname())
            systemd.sendto(b"end", systemd.getsockname())
            assert ("READY=1" in list(iter(partial(told, systemd), "end"))) == expected
        assert ("failed logins" in output) == expected


def options_by_command():
    names = re.findall(r"^  (\w+) ", run(PACKAGED, "--help"), re.M)
    assert "replay" in names
    return {name: set(re.findall(r"^  ... (--[\w-]+)", run(PACKAGED, name, "--help"), re.M)) for name in names}


def verbs_of(name):
    return set(re.findall(r"^  ([a-z]+) ", run(PACKAGED, name, "--help"), re.M))


def man_page():
    page = run("man", "--warnings", "-M", SHARE / "man", "weir", MANWIDTH="200")
    assert "warning:" not in page, page
    sections = dict(re.findall(r"^   (\w+)\n((?:    .*\n|\n)+)", page, re.M))
    for name, options in options_by_command().items():
        assert options | verbs_of(name) <= set(re.findall(r"[\w-]+", sections[name])), name


# zsh completes only on a terminal. There the line is typed, every match is put on it, and a widget writes it out.
ZSH = r"""
zmodload zsh/zpty
zpty shell zsh -fi
zpty -w shell "fpath+=(${(q)1}); autoload compinit; compinit -uD; bindkey -e"
zpty -w shell 'every() { _main_complete; compstate[insert]=all }; zle -C every complete-word every; bindkey "^I" every'
zpty -w shell 'show() { print -r "<"offer">$BUFFER<"end">"; exit }; zle -N show; bindkey "^T" show; print "<"set">"'
zpty -r shell out '*<set>*'
zpty -wn shell "$2"$'\t\C-t'
zpty -r shell out '*<end>*'
out=${${out##*"<offer>"}%%"<end>"*}
print -r -- ${out#${2% *}}
"""
BASH = r"""
. "$1"; read -ra COMP_WORDS <<<"$2"; [[ $2 == *' ' ]] && COMP_WORDS+=(''); COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
compopt() { compgen -f -- "${COMP_WORDS[-1]}"; }
_weir; printf '%s\n' "${COMPREPLY[@]}"
"""
FISH = "source $argv[1]; complete -C $argv[2] | cut -f 1"
SHELLS = {
    "bash": ["bash", "-c", BASH, "-", SHARE / "bash-completion/completions/weir"],
    "zsh": ["zsh", "-fc", ZSH, "-", SHARE / "zsh/vendor-completions"],
    "fish": ["fish", "--no-config", "-c", FISH, SHARE / "fish/vendor_completions.d/weir.fish"],
}


def completion(shell):
    def offered(line):
        output = run(*SHELLS[shell], line, cwd=SHARE / "doc/weir/examples", HOME=str(SCRATCH), TERM="xterm")
        return {word.removesuffix("=") for word in output.split()}

    commands = options_by_command()
    assert offered("weir ") - {"--help", "--version"} == set(commands)
    cases = {f"weir {name} --": options | {"--help"} for name, options in commands.items()} | {
        "weir replay rules --format ": {"json", "csv", "text"},
        "weir run -c weir.y": {"weir.yaml"},
        "weir run -p ": set(),
        "weir check auth.j": {"auth.jsonl"},
    }
    cases |= {f"weir {name} ": verbs for name in commands if (verbs := verbs_of(name))}
    for line, expected in cases.items():
        assert (found := offered(line)) == expected, (line, found)


if __name__ == "__main__":
    with scratch:
        run(ROOT / "packaging/debian/build", WEIR, SCRATCH)
        run("dpkg-deb", "--raw-extract", *SCRATCH.glob("weir_*.deb"), UNPACKED)
        service = partial(serve_as_the_unit_does, UNPACKED / "lib/systemd/system/weir.service", UNPACKED / "etc/weir", UNPACKED)
        tests = [
            ("a clone installs, runs the demo and the service, and uninstalls", from_a_clone),
            ("the package runs the whole demo", package_runs_the_demo),
            ("the package runs the service: ready, alert, reload, stop", service),
            ("the package has its dependencies, config and examples", package_is_whole),
            ("a short job says that it was ready, and a broken one does not", ready_only_if_it_works),
            ("the man page has every command and option", man_page),
            *((f"{shell} completes commands, options and values", partial(completion, shell)) for shell in SHELLS),
        ]
        report(tests, workers=3)
