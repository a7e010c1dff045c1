"""Installing Berth, and making a plugin against the installation, outside the checkout."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from cloud import BLOCK, block
from harness import BUILD, ROOT, TIMEOUT, flavor, team, workload


def run(*command, env=None, cwd=None, check=True):
    inherited = ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "CFLAGS", "BUILD", "DESTDIR", "BERTH", "PKG_CONFIG_PATH")
    env = {name: value for name, value in (env or os.environ).items() if name not in inherited}
    result = subprocess.run(command, env=env, cwd=cwd, capture_output=True, text=True, timeout=TIMEOUT)
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


def make(goal, *variables, check=True):
    """`-o all` takes the build under test as it is."""
    return run("make", "-o", "all", goal, f"BUILD={BUILD}", *variables, cwd=ROOT, check=check)


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file()}


def commands(berth):
    return re.findall(r"^  ([a-z-]+) ", berth.run("--help").stdout, re.M)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved, so that nothing can work by a path of the time of installing."""
    folder = tmp_path_factory.mktemp("sdk")
    make("install", f"PREFIX={folder}/first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def installed(berth, prefix, monkeypatch):
    monkeypatch.setattr(harness, "BINARY", prefix / "bin" / "berth")
    berth.env["PATH"] = f"{prefix}/bin:{berth.env['PATH']}"
    if BUILD.name == "sanitize":  # A program that links a sanitized libberth must load the sanitizer first.
        berth.env["LDFLAGS"] = "-fsanitize=address,undefined"
    return berth


def test_uninstall_removes_what_install_staged_and_nothing_else(berth, tmp_path):
    stage = tmp_path / "a packager's stage"
    where = f"DESTDIR={stage}", "PREFIX=/opt/berth"
    make("install", *where)
    root = stage / "opt/berth"
    assert files(root) == {
        *("bin/berth", "lib/libberth.so", "lib/libberth.so.1", "lib/berth/berth-shim", "lib/pkgconfig/berth.pc"),
        *("lib/libberth-support.so", "lib/libberth-support.so.1", "lib/pkgconfig/berth-support.pc"),
        *(f"lib/berth/{plugin.name}.so" for plugin in (ROOT / "plugins").iterdir()),
        *(f"include/berth/{header.name}" for header in (ROOT / "include/berth").iterdir()),
        "include/berth/messages.h",
        *(f"lib/python3/dist-packages/berth/{name}" for name in {*files(ROOT / "clients/python/berth"), "messages.py"}),
        *("lib/systemd/system/berth.service", "share/bash-completion/completions/berth", "share/berth/berth.cfg"),
        *("share/man/man1/berth.1", "share/man/man5/berth.cfg.5"),
        *(f"share/man/man1/berth-{name}.1" for name in commands(berth)),
        *(f"share/berth/{name}" for name in files(ROOT / "packaging") - {"helm/berth/kubernetes"}
          if name.startswith(("slurm/", "kubernetes/", "helm/", "monitoring/"))),
        *(f"share/berth/helm/berth/kubernetes/{name}" for name in files(ROOT / "packaging/kubernetes")),
    }
    (root / "lib/berth/mine.so").touch()
    make("uninstall", *where)
    assert files(root) == {"lib/berth/mine.so"}
    assert not (root / "include/berth").exists()


def test_a_relative_prefix_is_refused(tmp_path):
    result = make("install", f"DESTDIR={tmp_path}/", "PREFIX=~/here", check=False)
    assert result.returncode and "PREFIX must be an absolute path" in result.stderr
    assert not list(tmp_path.iterdir())


def test_pkg_config_gives_the_version_of_the_program(installed, prefix):
    version = run("pkg-config", "--modversion", prefix / "lib/pkgconfig/berth.pc").stdout
    assert installed.run("--version").stdout == f"berth {version}"


def test_each_installed_header_compiles_alone(prefix):
    flags = run("pkg-config", "--cflags", prefix / "lib/pkgconfig/berth.pc").stdout.split()
    headers = sorted((prefix / "include/berth").iterdir())
    assert headers
    run("cc", "-std=c11", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *flags, "-xc", *headers)


@pytest.mark.parametrize(
    "library, node, example",
    [("libberth.so", "BERTH", "berth_publish"), ("libberth-support.so", "BERTH_SUPPORT", "berth_ec2_launch")],
)
def test_a_library_exports_only_versioned_names_of_its_own(prefix, library, node, example):
    listing = run("nm", "-D", "--defined-only", "--with-symbol-versions", prefix / "lib" / library).stdout
    names = {line.split()[2] for line in listing.splitlines() if line.split()[1] != "A"}
    assert f"{example}@@{node}_1" in names
    assert [name for name in names if not re.fullmatch(rf"berth_\w+@@{node}_\d+", name)] == []


def build_a_copy(name, prefix, folder):
    """Builds a built-in plugin from a copy of its folder, with nothing of Berth's but the installation."""
    source = shutil.copytree(ROOT / "plugins" / name, folder / name)
    packages = prefix / "lib/pkgconfig/berth-support.pc", "glib-2.0", "jansson", "libcurl"
    flags = run("pkg-config", "--cflags", "--libs", *packages).stdout.split()
    strict = "-D_GNU_SOURCE", "-Werror", "-Wl,--no-undefined"
    run("cc", *strict, "-fPIC", "-shared", *source.glob("*.c"), *flags, "-o", "copy.so", cwd=source)
    return source / "copy.so"


def test_the_kubernetes_executor_builds_against_an_installation_and_checks_its_settings(installed, prefix):
    entry = f'name = "exec-kubernetes"; path = "{build_a_copy("exec-kubernetes", prefix, installed.tmp)}";'
    entry += ' settings = { page_size = "0"; };'
    config = installed.write("berth.cfg", f'executor = "kubernetes"; plugins = ({{ {entry} }});')
    assert 'setting "page_size" must be a whole number' in installed.run("check", "-c", config, check=False).stderr


def test_a_cloud_plugin_builds_against_an_installation_and_gets_the_libraries_of_its_host(berth, cloud, prefix):
    copy = build_a_copy("capacity-blocks", prefix, berth.tmp)
    cloud.ec2.block(BLOCK, "p5.48xlarge", 2)
    config = Path(cloud.configure([block()]))
    # With the other plugin away, only the copy can bring the support library into the host.
    text = re.sub(r'name = "fleet-manager";', r'\g<0> runs = "elsewhere";', config.read_text())
    config.write_text(re.sub(r'name = "capacity-blocks";', rf'\g<0> path = "{copy}"; runs = "host";', text))
    berth.serve("-c", config, "--executor", "simulated")
    berth.until(lambda: [each for each in berth.json("blocks") if each.get("state") == "active"], "the block")
    mapped = Path(f"/proc/{berth.pid}/maps").read_text()
    assert str(copy) in mapped and f"{BUILD.resolve()}/lib/libberth-support.so.1" in mapped
    assert str(prefix.resolve()) not in mapped


def test_a_host_whose_plugins_need_no_support_has_no_libcurl(berth):
    berth.serve()
    mapped = Path(f"/proc/{berth.pid}/maps").read_text()
    assert "exec-local.so" in mapped and "libcurl" not in mapped


def test_the_installed_program_runs_a_command(installed):
    installed.serve()
    [job] = installed.submit("--", "echo", "installed")
    installed.run("wait", job)
    assert installed.run("logs", job).stdout == "installed\n"


def test_a_new_plugin_builds_passes_its_test_and_orders_the_jobs_of_a_host(installed, prefix):
    installed.run("plugin", "new", "short-first")
    folder = installed.tmp / "short-first"
    built = run("make", "test", cwd=folder, env=installed.env)
    assert built.stdout.count("ok: ") == 3 and "warning" not in built.stderr

    installed.serve("-c", folder / "berth.cfg", "--executor", "simulated")
    limits = {"left": 36000, "right": 3600}
    jobs = [workload(queue, queue, {"cpu": 2}, maximumExecutionTimeSeconds=limit) for queue, limit in limits.items()]
    long, short = installed.submit("-f", installed.write("jobs.yaml", jobs))
    admitted = installed.until(lambda: installed.history("event.job.admitted"), "an admission")
    assert [event["job"] for event in admitted] == [short]
    installed.run("cancel", short)
    installed.until_state(long, "running")

    plugins = {plugin["name"]: plugin for plugin in installed.json("plugins")}
    assert "fair-share" not in plugins
    assert f"{prefix.resolve()}/lib/libberth.so.1" in Path(f"/proc/{plugins['short-first']['pid']}/maps").read_text()


@pytest.mark.parametrize(
    "kind", "submit order flavor place node victim gate flavor-assigner preemptor placer executor".split()
)
def test_a_new_plugin_of_each_kind_passes_its_unit_test_and_serves(installed, kind):
    installed.run("plugin", "new", "mine", "--kind", kind)
    built = run("make", "test", "CFLAGS=-Wall -Wextra -Werror", cwd=installed.tmp / "mine", env=installed.env)
    assert "The unit test has passed." in built.stdout
    installed.serve("-c", "mine/berth.cfg", *([] if kind == "executor" else ["--executor", "simulated"]))
    installed.run("wait", *installed.submit("--time-limit", "1m", "--duration", "1ms"))
    assert any(plugin["name"].endswith("mine") and plugin["active"] for plugin in installed.json("plugins"))


def test_an_unknown_kind_is_refused(berth):
    result = berth.run("plugin", "new", "mine", "--kind", "oracle", check=False)
    assert result.returncode == 2 and "--kind must be submit, order" in result.stderr
    assert not list(berth.tmp.iterdir())


def test_a_new_plugin_is_swapped_into_a_running_host_and_changes_its_order(installed):
    installed.run("plugin", "new", "short-first")
    run("make", cwd=installed.tmp / "short-first", env=installed.env)
    queues = [flavor(), *team("left", {"cpu": 1}, cohort="lab"), *team("right", {"cpu": 1}, cohort="lab")]
    installed.serve("-f", installed.write("queues.yaml", queues), "--executor", "simulated")

    def winner():
        limits = {"left": 36000, "right": 3600}
        jobs = [workload(name, name, {"cpu": 2}, maximumExecutionTimeSeconds=limit) for name, limit in limits.items()]
        ids = installed.submit("-f", installed.write("jobs.yaml", jobs))
        [first] = installed.until(lambda: [job for job in map(installed.job, ids) if job["attempts"]], "an admission")
        installed.run("cancel", *ids)
        installed.until(lambda: not installed.json("jobs"), "both to end")
        return first["queue"]

    assert winner() == "left"
    installed.run("plugin", "swap", "fair-share", "short-first/short-first.so")
    assert winner() == "right"


def test_the_test_of_a_new_plugin_fails_if_the_policy_is_wrong(installed):
    installed.run("plugin", "new", "wrong")
    source = installed.tmp / "wrong/plugin.c"
    source.write_text(source.read_text().replace("? -1 : 1", "? 1 : -1"))
    result = run("make", "test", cwd=source.parent, env=installed.env, check=False)
    assert result.returncode and "FAILED: the shorter job goes first" in result.stderr


@pytest.mark.parametrize("name", ["", "../up", "a/b", "two words", "9lives", "$(x)", "é", "a" * 64, "fair-share"])
def test_a_bad_name_is_refused(berth, name):
    result = berth.run("plugin", "new", name, check=False)
    assert result.returncode == 2 and "bad name" in result.stderr
    assert not list(berth.tmp.iterdir())


@pytest.mark.parametrize("names", [[], ["one", "two"]])
def test_new_takes_one_name(berth, names):
    result = berth.run("plugin", "new", *names, check=False)
    assert result.returncode == 2 and "berth plugin new NAME" in result.stderr
    assert not list(berth.tmp.iterdir())


def test_an_existing_folder_is_left_alone(berth):
    source = Path(berth.write("mine/plugin.c", "my work"))
    result = berth.run("plugin", "new", "mine", check=False)
    assert result.returncode == 1 and "mine: File exists" in result.stderr
    assert files(berth.tmp) == {"mine/plugin.c"} and source.read_text() == "my work"
