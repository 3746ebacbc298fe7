"""The demo of all four models, as the wheel runs it in a clean environment."""

import json
import re
import shutil
import subprocess
from ipaddress import ip_address
from pathlib import Path

import pandas as pd
import pytest
import rasterio
from PIL import Image

from culicast.lifecycle import pipeline
from culicast.lifecycle.workspace import Workspace
from helpers import answer, culicast

pytestmark = pytest.mark.system

AS_OF = ("--as-of", "2025-07-31")


@pytest.fixture
def root(demo, tmp_path):
    return shutil.copytree(demo[1]["workspace"], tmp_path / "città con spazi")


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
    expected = Path(demo[1]["forecast"]["bulletin"]).read_text()
    shutil.rmtree(root / "forecasts")
    answer(root, "status")  # the registry now names this folder, which then goes
    root = root.rename(tmp_path / "moved")
    with pipeline.exclusive(Workspace.at(root), wait_s=0):
        forecast = answer(root, "forecast", *AS_OF)
    assert Path(forecast["bulletin"]).is_relative_to(root)
    assert Path(forecast["bulletin"]).read_text() == expected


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
