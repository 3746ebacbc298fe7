import json
import os
import shutil
import subprocess
import sys

import pytest
from filelock import FileLock

import processes
from helpers import output
from manual import CHECKOUT

ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$0" "$@"']


def pytest_collection_modifyitems(items):
    """The long files first, in an order that keeps both processes busy to the end."""
    first = ["test_drill", "test_demo", "test_team", "test_install"]
    items.sort(key=lambda item: [*first, item.path.stem].index(item.path.stem))


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """Gives a folder that `make` has filled, in whichever of pytest's processes asked first."""
    base = tmp_path_factory.getbasetemp()

    def made(name, make):
        folder = (base if worker_id == "master" else base.parent) / name
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                folder.mkdir()
                make(folder)
        return folder

    return made


@pytest.fixture(scope="session")
def wheel(made_once):
    folder = made_once("dist", lambda to: output("uv", "build", "--wheel", "-o", to, CHECKOUT))
    (built,) = folder.glob("*.whl")
    return built


@pytest.fixture(scope="session")
def environment(wheel, made_once):
    """The wheel says what to install; the lock file, only which versions."""

    def install(folder):
        locked = output(
            "uv", "export", "--frozen", "--no-emit-project", "--no-hashes", cwd=CHECKOUT
        )
        output("uv", "venv", folder)
        output("uv", "pip", "install", "--python", folder, "-c", "-", wheel, input=locked)

    return made_once("environment", install)


def can_trace():
    if not (shutil.which("unshare") and shutil.which("strace")):
        return False
    return subprocess.run([*ONLY_LOOPBACK, "strace", "true"], capture_output=True).returncode == 0


@pytest.fixture(scope="session")
def demo(environment, made_once):
    """Made where there is no network but loopback, with every address traced, if that can be."""

    def run(folder):
        (folder / "home").mkdir()
        calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
        traced = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-s0", "-o", "trace"]
        # The product must switch telemetry off by itself.
        bare = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "LANG": "C.UTF-8"}
        prefix = [*ONLY_LOOPBACK, *traced] if can_trace() else []
        said = output(*prefix, environment / "bin/culicast", "demo", "--json", cwd=folder, env=bare)
        (folder / "answer.json").write_text(said)

    folder = made_once("demo", run)
    return folder, json.loads((folder / "answer.json").read_text())


@pytest.fixture
def isolation():
    """The test runs again by itself, in a namespace with only loopback.

    Its other fixtures are made on both sides, so it must start its servers itself.
    """
    if not processes.can_isolate():
        pytest.skip("needs root, unshare and ip")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    if "isolation" not in pyfuncitem.fixturenames or processes.only_loopback():
        return None
    done = processes.isolated(
        [sys.executable, "-m", "pytest", "-n0", "-q", "-m", "system", pyfuncitem.nodeid],
        cwd=pyfuncitem.config.rootpath,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode or "1 passed" not in done.stdout:
        pytest.fail(done.stdout, pytrace=False)
    return True
