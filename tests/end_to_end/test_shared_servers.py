"""S3, and one registry on an MLflow server. `tests/system/test_team.py` has a whole run."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest

from culicast.core.errors import InputError
from culicast.lifecycle.creation import create
from culicast.lifecycle.gate import promotion
from culicast.lifecycle.model_state import ModelState
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry import audit, lock
from culicast.lifecycle.registry.versions import Registry
from culicast.sources.fetch import fetched
from helpers import MODEL, QUICK_SETTINGS, train_version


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


def test_a_champions_files_are_looked_for_in_the_servers_bucket(machines, inputs, s3):
    set_params(machines[0].workspace, [*QUICK_SETTINGS, "gate.resamples=100"])
    train_version(machines[0].workspace, inputs, date(2022, 12, 31))
    assert ModelState(machines[1], MODEL).champion_fault is None
    listed = s3[1].list_objects_v2(Bucket="store", Prefix="mlflow")["Contents"]
    (key,) = (each["Key"] for each in listed if each["Key"].endswith("weights/scorer.py"))
    s3[1].delete_object(Bucket="store", Key=key)
    assert "weights/scorer.py" in ModelState(machines[1], MODEL).champion_fault
