"""The same lifecycle on an MLflow server, PostgreSQL, S3 and a git remote."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from culicast.core.errors import InputError
from culicast.lifecycle import promotion
from culicast.lifecycle.creation import create
from culicast.lifecycle.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry import audit, lock
from culicast.lifecycle.registry.versions import Registry
from culicast.sources.fetch import fetched
from helpers import MODEL, PROGRAMS, QUICK_SETTINGS, answer, culicast


def test_a_fresh_clone_reproduces_a_version_from_the_remotes(
    s3, mlflow_server, generated, tmp_path
):
    variables = os.environ | s3[0] | {"MLFLOW_TRACKING_URI": mlflow_server}
    variables["DVC_SITE_CACHE_DIR"] = str(tmp_path / "dvc")
    workspace = create(tmp_path / "first")

    def run(*command):
        subprocess.run(command, cwd=workspace.root, env=variables, check=True, capture_output=True)

    run("git", "init", "--bare", "--initial-branch=main", tmp_path / "origin")
    run("git", "remote", "add", "origin", tmp_path / "origin")
    run("git", "push", "origin", "main")
    run("git", "clone", tmp_path / "origin", tmp_path / "clone")
    for folder in (workspace.root, tmp_path / "clone"):
        run(PROGRAMS / "dvc", "--cd", folder, "remote", "add", "-d", "store", "s3://store/dvc")
    set_params(workspace, QUICK_SETTINGS)
    for name, path in generated.items():
        s3[1].upload_file(str(path), "store", f"inputs/{path.name}")
        record_origin(workspace, name, Origin(location=f"s3://store/inputs/{path.name}"))

    (trained,) = answer(workspace.root, "run", "--through", "2023-12-31", env=variables)
    assert trained["aliases"] == ["champion"]
    assert not (workspace.state / "mlflow.db").exists()
    again = answer(tmp_path / "clone", "models", "reproduce", MODEL, 1, env=variables)
    assert (again["reproduced"], again["same_code"]) == (True, True)
    assert again["metrics"] == trained["metrics"]
    seen = culicast("-C", tmp_path / "clone", "models", "history", MODEL, env=variables)
    assert "the first version to pass the gate" in seen.stdout


def test_a_missing_s3_object_is_bad_input(s3, monkeypatch):
    for name, value in s3[0].items():
        monkeypatch.setenv(name, value)
    with (
        pytest.raises(InputError, match=r"s3://store/no.csv .*NoSuchKey"),
        fetched("s3://store/no.csv"),
    ):
        pass


@pytest.fixture
def machines(mlflow_server, tmp_path, monkeypatch):
    """Registries of workspaces that share nothing but the server."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", mlflow_server)
    return [Registry(create(tmp_path / str(number))) for number in range(4)]


def test_machines_take_turns_in_one_history(machines):
    def act(number):
        promotion.set_frozen(machines[number % 4], "racing", True, str(number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(act, range(16)))
    assert sorted(int(e.reason) for e in audit.history(machines[0], "racing")) == list(range(16))


def test_a_dead_machines_lock_expires(machines, monkeypatch):
    monkeypatch.setattr(lock, "_LEASE_S", 1)
    abandoned = lock.alias_lock(machines[0], "abandoned")
    abandoned.__enter__()
    assert promotion.set_frozen(machines[1], "abandoned", True).action == "freeze"
    abandoned.__exit__(None, None, None)
