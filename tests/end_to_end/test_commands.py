"""The command line, through Prefect, Great Expectations, DVC, Ray and MLflow."""

import json
import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import pandas as pd
import psutil
import pytest
import rasterio
from PIL import Image

from culicast.lifecycle import pipeline
from culicast.lifecycle.environment import with_own_programs
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.workspace import Workspace
from helpers import MODEL, PROGRAMS, QUICK_SETTINGS, answer, culicast, with_noise_labels

AS_OF = ("--as-of", "2025-07-31")
ONLY_LOOPBACK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$0" "$@"']


def can_isolate():
    if not (shutil.which("unshare") and shutil.which("strace")):
        return False
    return subprocess.run([*ONLY_LOOPBACK, "strace", "true"], capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """Made where there is no network but loopback, with every address traced, if that can be."""
    folder = tmp_path_factory.mktemp("demo")
    (folder / "home").mkdir()
    calls = "trace=connect,bind,sendto,sendmsg,sendmmsg"
    traced = ["strace", "-f", "--seccomp-bpf", "-qq", "-e", calls, "-s0", "-o", folder / "trace"]
    # The product must switch telemetry off by itself.
    bare = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "LANG": "C.UTF-8"}
    prefix = [*ONLY_LOOPBACK, *traced] if can_isolate() else []
    done = culicast("demo", "--json", cwd=folder, prefix=prefix, env=bare)
    return folder, json.loads(done.stdout)


@pytest.fixture
def root(demo, tmp_path):
    return shutil.copytree(demo[1]["workspace"], tmp_path / "città con spazi")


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


def test_the_demo_gives_a_champion_and_a_bulletin(demo):
    run, forecast = demo[1]["runs"][0], demo[1]["forecast"]
    assert (run["version"], run["gate"], run["aliases"]) == (1, "passed", ["champion"])
    assert (forecast["start"], forecast["end"]) == ("2025-08-13", "2025-08-28")
    assert pd.read_csv(forecast["bulletin"])["probability"].between(0, 1).sum() == 48
    assert "are generated" in Path(forecast["report"]).read_text()
    predictions = pd.read_csv(Path(run["report"]).with_name("predictions.csv"))
    assert {"area", "start", "truth", "prediction", "baseline", "fold"} <= set(predictions)
    squared_error = (predictions["prediction"] - predictions["truth"]) ** 2
    assert run["metrics"]["brier"] == pytest.approx(squared_error.mean())


def test_the_demo_goes_from_rasters_to_a_promoted_map_and_its_products(demo):
    run, forecast = demo[1]["runs"][1], demo[1]["forecast"]
    assert (run["model"], run["gate"], run["aliases"]) == ("wnv-map", "passed", ["champion"])
    with rasterio.open(forecast["map"]) as image:
        assert (image.crs.to_epsg(), image.res) == (32633, (250, 250))
        assert image.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
        assert image.tags()["imagery_through"] == "2025-07-27"
        assert 0.5 < image.read(1, masked=True).max() <= 1
    with Image.open(forecast["animation"]) as animation:
        assert animation.n_frames == 6
    assert set(pd.read_csv(forecast["curve"])["year"]) == {2022, 2023, 2024, 2025}
    assert "Map of suitability" in Path(forecast["report"]).read_text()
    weather = pd.read_parquet(Path(demo[1]["workspace"], "build/wnv-area/prepared/weather.parquet"))
    assert weather["satellite_lst_day"].dropna().between(-5, 50).all()


def test_the_demo_grades_facades_and_containers_too(demo):
    runs = {run["model"]: run for run in demo[1]["runs"]}
    for name, key in (("facade", "image"), ("containers", "row")):
        assert (runs[name]["gate"], runs[name]["aliases"]) == ("passed", ["champion"])
        report = Path(runs[name]["report"])
        assert "are generated" in report.read_text()
        predictions = pd.read_csv(report.with_name("predictions.csv"))
        assert {key, "truth", "prediction", "baseline", "fold"} <= set(predictions)


def test_a_whole_run_tries_no_address_beyond_loopback(demo):
    trace = demo[0] / "trace"
    if not trace.exists():
        pytest.skip("needs unshare, ip and strace")
    calls = trace.read_text()
    found = re.findall(r'inet_addr\("([^"]+)"|inet_pton\(AF_INET6, "([^"]+)"', calls)
    addresses = {ip_address("".join(match).removeprefix("::ffff:")) for match in found}
    assert addresses
    assert [address for address in addresses if not address.is_loopback] == []
    assert "htons(53)" not in calls  # a look-up through a local resolver


def test_an_unchanged_rerun_trains_nothing(root):
    runs = answer(root, "run")
    assert [(r["version"], r["new"], r["stage_seconds"]) for r in runs] == [(1, False, {})] * 4
    (version,) = answer(root, "models", "list", runs[-1]["model"])
    assert (version["aliases"], version["gate"]) == (["champion"], "passed")
    lock = subprocess.check_output(["git", "show", f"{version['data']}:dvc.lock"], cwd=root)
    assert lock == (root / "dvc.lock").read_bytes()
    status = answer(root, "status")
    assert status["tracking_uri"].startswith("sqlite:///")
    assert status["last_runs"]["retrain"]["state"] == "completed"


def test_a_moved_workspace_forecasts_even_during_a_training(demo, root, tmp_path):
    original = Path(demo[1]["workspace"])
    expected = Path(demo[1]["forecast"]["bulletin"]).read_text()
    shutil.rmtree(root / "forecasts")
    hidden = original.rename(tmp_path / "gone")
    try:
        with pipeline.exclusive(Workspace.at(root), wait_s=0):
            forecast = answer(root, "forecast", *AS_OF)
    finally:
        hidden.rename(original)
    assert Path(forecast["bulletin"]).is_relative_to(root)
    assert Path(forecast["bulletin"]).read_text() == expected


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


def test_broken_weather_and_rasters_do_not_stop_a_bulletin_and_stale_ones_give_no_map(root):
    (root / "generated" / "weather.csv").unlink()
    (root / "generated" / "rasters" / "ndvi_2025-07-28.tif").write_bytes(b"II*\0 cut off")
    done = culicast("-C", root, "forecast", "--as-of", "2025-09-08", "--json")
    assert "ndvi_2025-07-28.tif" in done.stderr
    forecast = json.loads(done.stdout)
    assert forecast["map"] is None
    page = Path(forecast["report"]).read_text()
    for told in ("weather source failed", "rasters source failed", "The imagery is stale"):
        assert told in page
    assert "Map of suitability" not in page


def test_noise_fails_the_run_and_operators_can_override_and_undo(root):
    path = root / "generated" / "detections.csv"
    detections = pd.read_csv(path)
    areas = pd.read_parquet(root / "data" / "areas.parquet")
    with_noise_labels(detections, areas).to_csv(path, index=False)
    culicast("-C", root, "set", "promotion=auto", *QUICK_SETTINGS)
    assert "version 2 failed the gate" in culicast("-C", root, "run", MODEL).stdout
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
    set_params(Workspace.at(root), ["wnv-area.rounds=150,300"])
    (run,) = answer(root, "run", MODEL)
    assert (run["version"], run["new"]) == (1, False)


def test_dvc_repro_alone_works_and_registers_nothing(root):
    before = (root / "results" / MODEL / "metrics.json").read_text()
    set_params(Workspace.at(root), QUICK_SETTINGS)
    variables = with_own_programs() | {"DVC_SITE_CACHE_DIR": str(root / ".culicast" / "dvc")}
    subprocess.run(["dvc", "repro"], cwd=root, env=variables, check=True, capture_output=True)
    assert (root / "results" / MODEL / "metrics.json").read_text() != before
    assert len(Registry(Workspace.at(root)).versions(MODEL)) == 1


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
