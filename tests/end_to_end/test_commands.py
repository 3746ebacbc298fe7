"""The command line, through Prefect, Great Expectations, DVC, Ray and MLflow."""

import shutil
import subprocess
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

import pandas as pd
import psutil
import pytest

from culicast.core.steps import Step
from culicast.lifecycle.creation import create
from culicast.lifecycle.environment import with_own_programs
from culicast.lifecycle.gate import promotion
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.workspace import Workspace
from culicast.wnv.area.generate import generate
from helpers import (
    MODEL,
    PROGRAMS,
    QUICK_SETTINGS,
    answer,
    culicast,
    register_version,
    with_noise_labels,
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    workspace = create(tmp_path_factory.mktemp("trained"))
    set_params(workspace, QUICK_SETTINGS)
    for name, path in generate(workspace.root / "generated", 30, range(2019, 2025)).items():
        record_origin(workspace, name, Origin(location=str(path)))
    (run,) = answer(workspace.root, "run")
    assert run["aliases"] == ["champion"]
    return workspace.root


@pytest.fixture
def root(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "città con spazi")


def names(processes):
    """Of those that still run."""
    found = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                found.append(process.name())
    return found


def aliases(root):
    return Registry(Workspace.at(root)).aliases(MODEL)


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "detections.csv is empty"), ("date,area,host\n2024-08-01,G01,cat\n", "row 2 ('cat')")],
)
def test_an_empty_or_broken_input_stops_the_run(root, text, message):
    good = (root / "data" / "detections.parquet").read_bytes()
    (root / "generated" / "detections.csv").write_text(text)
    done = culicast("-C", root, "run", "--json", status=2)
    assert message in done.stderr
    assert done.stdout == ""
    assert (root / "data" / "detections.parquet").read_bytes() == good
    assert [v.aliases for v in Registry(Workspace.at(root)).versions(MODEL)] == [["champion"]]


def test_noise_fails_the_run_and_operators_can_override_and_undo(root):
    path = root / "generated" / "detections.csv"
    detections = pd.read_csv(path)
    areas = pd.read_parquet(root / "data" / "areas.parquet")
    with_noise_labels(detections, areas).to_csv(path, index=False)
    culicast("-C", root, "add", "detections", path, "--force")
    culicast("-C", root, "set", "promotion=auto")
    assert "version 2 failed the gate" in culicast("-C", root, "run", MODEL).stdout
    state = answer(root, "status")
    assert [state["last_runs"]["retrain"][key] for key in ("state", "outcome")] == [
        "completed",
        "failed the gate",
    ]
    assert "version 2 failed the gate" in (root / ".culicast" / "alerts.json").read_text()
    models = ("-C", root, "models")
    assert "no real skill" in culicast(*models, "promote", MODEL, 2, status=3).stderr
    assert aliases(root) == {"champion": 1}
    assert "version 2" in culicast(*models, "compare", MODEL).stdout
    culicast(*models, "promote", MODEL, 2, "--force", "--reason", "a drill")
    culicast(*models, "rollback", MODEL)
    history = answer(root, "models", "history", MODEL)
    assert [(e["action"], e["version"], e["forced"]) for e in history] == [
        ("promote", 1, False),
        ("promote", 2, True),
        ("rollback", 1, False),
    ]


def test_a_request_that_ray_can_never_meet_fails(root):
    set_params(Workspace.at(root), ["wnv-area.resources.gpus=64"])
    assert "asks for 1 CPUs and 64 GPUs" in culicast("-C", root, "run", MODEL, status=2).stderr
    assert aliases(root) == {"champion": 1}


def test_a_killed_run_leaves_no_process_behind(root):
    set_params(Workspace.at(root), ["wnv-area.rounds=5000"])
    with subprocess.Popen([PROGRAMS / "culicast", "-C", root, "run", MODEL]) as run:
        started = []
        while not any("ray::fit" in name for name in names(started)):
            assert run.poll() is None
            time.sleep(0.2)
            started = psutil.Process(run.pid).children(recursive=True)
        run.kill()
    for _ in range(150):
        if not (left := names(started)):
            break
        time.sleep(0.2)
    assert left == []
    assert aliases(root) == {"champion": 1}
    set_params(Workspace.at(root), QUICK_SETTINGS)
    (run,) = answer(root, "run", MODEL)
    assert (run["version"], run["new"]) == (1, False)


def test_dvc_repro_alone_works_and_registers_nothing(root):
    before = (root / "results" / MODEL / "metrics.json").read_text()
    set_params(Workspace.at(root), ["wnv-area.rounds=60"])
    variables = with_own_programs() | {"DVC_SITE_CACHE_DIR": str(root / ".culicast" / "dvc")}
    subprocess.run(["dvc", "repro"], cwd=root, env=variables, check=True, capture_output=True)
    assert (root / "results" / MODEL / "metrics.json").read_text() != before
    assert len(Registry(Workspace.at(root)).versions(MODEL)) == 1


def test_a_due_forecast_goes_out_once_and_reaches_its_readers(root, inputs):
    workspace = Workspace.at(root)
    all_year = [f"{MODEL}.{each}" for each in ("first_step=1", "last_step=23", "issue_day=1")]
    set_params(workspace, [*all_year, "schedule.forecast=00:00", "publish.to=for readers"])
    number = register_version(workspace, inputs)
    promotion.promote(Registry(workspace), MODEL, number, force=True, reason="any day will do")
    (issued,) = answer(root, "forecast", "--due")
    day = date.fromisoformat(issued["as_of"])
    assert issued["forecasts"][0]["late"] == (day > Step.of(day).start)
    latest = root / "for readers" / MODEL / "latest.csv"
    assert latest.read_bytes() == Path(issued["bulletin"]).read_bytes()
    latest.unlink()
    assert answer(root, "forecast", "--due") == []
    assert latest.exists()


def test_italy_from_an_empty_workspace_to_a_bulletin(italy, tmp_path):
    culicast("init", tmp_path)
    for file in ("areas.geojson", "detections.csv", "weather.csv"):
        culicast("-C", tmp_path, "add", Path(file).stem, italy / file)
    set_params(Workspace.at(tmp_path), QUICK_SETTINGS)
    (run,) = answer(tmp_path, "run", MODEL, "--through", "2022-12-31")
    assert run["aliases"] == ["champion"]
    forecast = answer(tmp_path, "forecast", "--as-of", "2023-07-28")
    bulletin = pd.read_csv(forecast["bulletin"], keep_default_na=False, index_col="area")
    assert (len(bulletin), bulletin["name"]["NA"]) == (107, "Napoli")
    assert "detections alone" in forecast["notes"][0]
