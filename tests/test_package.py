"""The Debian package, the tarball, the unit, the man pages and the completion. Nothing goes into the real root."""

import configparser
import grp
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from harness import ROOT, SOAK
from test_sdk import commands, files, make, run


def use(berth, monkeypatch, program):
    monkeypatch.setattr(harness, "BINARY", program)
    return berth


def service(root):
    unit = configparser.ConfigParser(interpolation=None, strict=False)
    unit.read(root / "usr/lib/systemd/system/berth.service")
    return unit["Service"]


def test_the_package_runs_a_job_that_outlives_a_restart_of_its_unit(berth, tmp_path, monkeypatch):
    make("deb", f"PACKAGE_DIR={tmp_path}")
    [package] = tmp_path.glob("berth_*.deb")
    root = tmp_path / "root"
    run("dpkg-deb", "-R", package, root)
    depends = run("dpkg-deb", "-f", package, "Depends").stdout
    assert "libzmq5" in depends and "libcurl" in depends and "berth" not in depends
    assert {line.split()[1] for line in run("dpkg-deb", "-c", package).stdout.splitlines()} == {"root/root"}

    unit = service(root)
    assert unit["KillMode"] == "process"
    assert unit["Environment"] == f"BERTH_STATE_DIR=/var/lib/{unit['StateDirectory']}"
    words = shlex.split(unit["ExecStart"])
    program, verb, *arguments = (f"{root}{word}" if word.startswith("/") else word for word in words)
    [conffile] = (root / "DEBIAN/conffiles").read_text().split()
    assert verb == "serve" and conffile in words
    # The machine has no group "berth", and the test must not make one.
    config = Path(f"{root}{conffile}")
    config.write_text(config.read_text().replace('"berth"', f'"{grp.getgrgid(os.getgid()).gr_name}"'))

    use(berth, monkeypatch, Path(program)).serve(*arguments)
    assert f"{root.resolve()}/usr/lib/libberth.so.1" in Path(f"/proc/{berth.pid}/maps").read_text()
    [job] = berth.submit("--", "sh", "-c", "echo before; touch began; until [ -e go ]; do sleep 0.05; done; echo after")
    berth.until((tmp_path / "began").exists, "the job to begin")
    berth.until_state(job, "running")
    dry_run = "submit", "--dry-run", "--priority-class", "reloaded", "--", "true"
    assert berth.run(*dry_run, check=False).returncode
    config.write_text(config.read_text() + 'priority_classes = ({ name = "reloaded"; value = 1; });\n')
    run(*shlex.split(unit["ExecReload"].replace("$MAINPID", str(berth.pid))))
    berth.until(lambda: berth.run(*dry_run, check=False).returncode == 0, "the reload")
    berth.stop()  # SIGTERM to the main process alone, as with KillMode=process.
    berth.serve(*arguments)
    (tmp_path / "go").touch()
    berth.run("wait", job)
    assert berth.run("logs", job).stdout == "before\nafter\n"


def test_the_manual_and_the_completion_cover_every_command_and_option(berth, tmp_path):
    make("install", f"DESTDIR={tmp_path}", "PREFIX=/usr")
    share = tmp_path / "usr/share"

    def manual(name):
        result = run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=200n", share / f"man/man{name[-1]}/{name}")
        assert not result.stderr
        return result.stdout

    def complete(*words):
        script = '. "$0"; COMP_WORDS=(berth "$@"); COMP_CWORD=$#; _berth; echo "${COMPREPLY[@]}"'
        return run("bash", "-c", script, share / "bash-completion/completions/berth", *words).stdout.split()

    names, overview = commands(berth), manual("berth.1")
    assert complete("") == ["help", *names] and complete("help", "") == names
    for name in names:
        options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", berth.run(name, "--help").stdout, re.M)
        assert "--help" in options and complete(name, "-") == options
        described = manual(f"berth-{name}.1").split("\nOPTIONS")[1]
        assert set(options) <= set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", described, re.M))
        assert f"berth-{name}(1)" in overview
    assert complete("plugin", "sw") == ["swap"]
    assert complete("fleet", "request", "--clu") == ["--cluster"] and "--cluster NAME" in manual("berth-fleet.1")
    assert complete("submit", "--", "ls", "--") == []
    settings = manual("berth.cfg.5")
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
