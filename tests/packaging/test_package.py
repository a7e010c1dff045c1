"""The Debian package, the tarball, the unit, the man pages and the completion. Nothing goes into the real root."""

import grp
import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path

import harness
import pytest
from harness import ROOT, SOAK, TIMEOUT
from test_sdk import commands, files, make, run

OPTION = re.compile(r"^ {2,14}(?:-\w, )?(--[\w-]+)(?: [A-Z]\S*)?(?=  | [A-Z]|$)", re.M)


def use(berth, monkeypatch, program):
    monkeypatch.setattr(harness, "BINARY", program)
    return berth


def setting(root, name):
    """Each value that the unit gives it."""
    return re.findall(rf"^{name}=(.*)", (root / "usr/lib/systemd/system/berth.service").read_text(), re.M)


def within(root, line):
    """The words of a command, with Berth's own paths moved under `root`."""
    return [f"{root}{word}" if word.startswith(("/usr/", "/etc/")) else word for word in shlex.split(line)]


def test_the_package_runs_a_job_that_outlives_a_restart_of_its_unit(berth, tmp_path, monkeypatch):
    make("deb", f"PACKAGE_DIR={tmp_path}")
    [package] = tmp_path.glob("berth_*.deb")
    root = tmp_path / "root"
    run("dpkg-deb", "-R", package, root)
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert "libzmq5" in depends and "libcurl" in depends and "libpq5" in depends and "postgresql" not in depends
    assert "berth" not in depends
    assert {line.split()[1] for line in run("dpkg-deb", "-c", package).stdout.splitlines()} == {"root/root"}

    assert setting(root, "KillMode") == ["process"] and not setting(root, "StateDirectory")
    program, verb, *arguments = within(root, *setting(root, "ExecStart"))
    [conffile] = (root / "DEBIAN/conffiles").read_text().split()
    assert verb == "serve" and f"{root}{conffile}" in arguments
    # The machine has no group "berth", and the test must not make one.
    config = Path(f"{root}{conffile}")
    config.write_text(config.read_text().replace('"berth"', f'"{grp.getgrgid(os.getgid()).gr_name}"'))

    use(berth, monkeypatch, Path(program)).serve(*arguments)
    assert f"{root.resolve()}/usr/lib/libberth.so.1" in Path(f"/proc/{berth.pid}/maps").read_text()
    assert "python3-zmq" in run("dpkg-deb", "-f", package, "Recommends").stdout
    plugin = berth.write("where.py", "import berth\nprint(berth.__file__)\nclass Where(berth.Plugin): pass\n")
    assert f"{root.resolve()}/usr/lib/python3/dist-packages/berth/" in berth.run("plugin", "load", plugin).stderr
    [job] = berth.submit("--", "sh", "-c", "echo before; touch began; until [ -e go ]; do sleep 0.05; done; echo after")
    berth.until((tmp_path / "began").exists, "the job to begin")
    berth.until_state(job, "running")
    dry_run = "submit", "--dry-run", "--priority-class", "reloaded", "--", "true"
    assert berth.run(*dry_run, check=False).returncode
    config.write_text(config.read_text() + 'priority_classes = ({ name = "reloaded"; value = 1; });\n')
    for line in setting(root, "ExecReload"):
        run(*within(root, line.replace("$MAINPID", str(berth.pid))))
    berth.until(lambda: berth.run(*dry_run, check=False).returncode == 0, "the reload")
    berth.stop()  # SIGTERM to the main process alone, as with KillMode=process.
    berth.serve(*arguments)
    (tmp_path / "go").touch()
    berth.run("wait", job)
    assert berth.run("logs", job).stdout == "before\nafter\n"


@pytest.mark.parametrize("abstract", [False, True], ids=["path", "abstract"])
def test_a_service_manager_is_told_once_the_host_is_ready(berth, abstract):
    path = str(berth.state_dir.with_name("notify"))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" * abstract + path)
        env = {"NOTIFY_SOCKET": "@" * abstract + path}
        assert berth.run("serve", "--executor", "absent", env=env, check=False).returncode == 1
        with pytest.raises(BlockingIOError):
            manager.recv(100, socket.MSG_DONTWAIT)
        berth.serve("--executor", "simulated", env=env)
        manager.settimeout(TIMEOUT)
        assert manager.recv(100) == b"READY=1"


def test_the_manual_and_the_completion_cover_every_command_and_option(berth, tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    share = tmp_path / "usr/share"

    def manual(name, width=200):
        path = share / f"man/man{name[-1]}/{name}"
        result = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", f"-rLL={width}n", path)
        assert not result.stderr and "\N{HYPHEN}\n" not in result.stdout, "a name must not be split"
        return result.stdout

    def complete(*words):
        script = '. "$0"; COMP_WORDS=(berth "$@"); COMP_CWORD=$#; _berth; echo "${COMPREPLY[@]}"'
        return run("bash", "-c", script, share / "bash-completion/completions/berth", *words).stdout.split()

    names, overview = commands(berth), manual("berth.1")
    assert complete("") == ["help", *names] and complete("help", "") == names
    for name in names:
        page, listed = manual(f"berth-{name}.1"), berth.run(name, "--help").stdout.partition("Commands:\n")[2]
        verbs = re.findall(r"^  ([a-z-]+) ", listed.split("\n\n")[0], re.M)
        assert complete(name, "") == (["drain", "resume", "lost"] if name == "nodes" else verbs)
        assert f"berth-{name}(1)" in overview
        for words in [[name], *([name, verb] for verb in verbs)]:
            options = OPTION.findall(berth.run(*words, "--help").stdout)
            assert complete(*words, "-") == options
            section = page.split(f"\nBERTH {' '.join(words).upper()}\n")[1] if words[1:] else page
            assert OPTION.findall(section.split("\nBERTH ")[0]) == options
    assert complete("plugin", "sw") == ["swap"]
    assert complete("fleet", "request", "--clu") == ["--cluster"] and "--cluster NAME" in manual("berth-fleet.1")
    assert complete("submit", "--", "ls", "--") == []
    settings = manual("berth.cfg.5", width=78)
    assert all(text in settings for text in ("borrowing_limit", "Default: 100000", 'cohorts = ({ name = "lab"; });'))


def test_the_unit_names_the_prefix_and_not_the_stage(tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/opt/R&D's 100%")
    unit = (tmp_path / "opt/R&D's 100%/lib/systemd/system/berth.service").read_text()
    assert '''ExecStart="/opt/R&D's 100%%/bin/berth" serve''' in unit


def test_one_commit_always_gives_the_same_tarball(tmp_path):
    source = tmp_path / "source"
    for folder in ("mk", "scripts", "host", "packaging"):
        shutil.copytree(ROOT / folder, source / folder)
    shutil.copy(ROOT / "Makefile", source)
    assert "needs a git clone" in run("make", "dist", cwd=source, check=False).stderr
    committed = {name for name in files(source) if not name.startswith("build/")}
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env["GIT_CONFIG_GLOBAL"] = os.devnull
    for words in (["init"], ["add", *committed], ["commit", "-m", "All"]):
        run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *words, cwd=source, env=env)

    def dist(folder):
        run("make", "dist", f"PACKAGE_DIR={tmp_path / folder}", cwd=source, env=env)
        [tarball] = (tmp_path / folder).iterdir()
        return tarball

    first = dist("first")
    os.utime(source / "Makefile", (0, 0))
    (source / "stray").touch()
    assert dist("second").read_bytes() == first.read_bytes()
    run("tar", "-xf", first, cwd=tmp_path)
    assert files(tmp_path / first.name.removesuffix(".tar.gz")) == committed


if SOAK:

    @pytest.mark.parametrize("origin", ["clone", "tarball"])
    def test_an_installation_runs_a_job_once_its_source_is_gone(berth, tmp_path, monkeypatch, origin):
        source = tmp_path / "source"
        run("git", "clone", ROOT.as_uri(), source)
        if origin == "tarball":
            run("make", "dist", f"PACKAGE_DIR={tmp_path}", cwd=source)
            shutil.rmtree(source)
            source.mkdir()
            run("tar", "-xf", *tmp_path.glob("*.tar.gz"), "--strip-components=1", cwd=source)
        build = ["make", "install", "CFLAGS=-O0", f"PREFIX={tmp_path}/prefix"]
        subprocess.run(build, cwd=source, env={"PATH": os.environ["PATH"]}, check=True, timeout=1800)
        shutil.rmtree(source)
        use(berth, monkeypatch, tmp_path / "prefix/bin/berth").serve()
        [job] = berth.submit("--", "echo", "installed")
        berth.run("wait", job)
        assert berth.run("logs", job).stdout == "installed\n"
