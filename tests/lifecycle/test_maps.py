"""`wnv-map` through the gate, the registry and the forecast ledger."""

import json
import re
import shutil
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import xgboost
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from culicast.core.errors import InputError, NotReadyError, RefusedError
from culicast.core.model import in_turn
from culicast.core.steps import Step
from culicast.lifecycle.compute.cluster import settle_gpus
from culicast.lifecycle.failures import Failures
from culicast.lifecycle.forecasts import forecasting, ledger
from culicast.lifecycle.forecasts.occasions import Occasion
from culicast.lifecycle.forecasts.scorecard import update_scorecard
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.workspace import Workspace
from culicast.wnv import predict_map
from culicast.wnv.map import features, fit, products
from culicast.wnv.map.model import MODEL
from culicast.wnv.map.season import duration_and_onset
from culicast.wnv.scene import PLANTED
from helpers import QUICK_MAP, QUICK_MAP_SETTINGS, train_version

MAP, AS_OF = "wnv-map", date(2024, 8, 6)
SETTINGS = [*QUICK_MAP_SETTINGS, "wnv-map.first_step=14", "wnv-map.last_step=16"]


@pytest.fixture(scope="module")
def trained(_empty, landscape, tmp_path_factory):
    workspace = Workspace.at(shutil.copytree(_empty.root, tmp_path_factory.mktemp("map") / "w"))
    set_params(workspace, SETTINGS)
    return workspace, train_version(workspace, landscape[1], date(2024, 7, 31), MAP)


@pytest.fixture
def workspace(trained, tmp_path, monkeypatch):
    monkeypatch.setattr(forecasting, "on_this_machine", in_turn)  # the demo's test starts Ray
    return Workspace.at(shutil.copytree(trained[0].root, tmp_path / "w"))


def forecast(workspace, inputs, as_of=AS_OF):
    return forecasting.issue(workspace, Occasion(MAP, 1, as_of), inputs)


def metrics(workspace):
    return json.loads((workspace.results(MAP) / "metrics.json").read_text())


def test_the_model_recovers_the_planted_effect_and_is_promoted(trained):
    workspace, version = trained
    assert version["aliases"] == ["champion"]
    scores = metrics(workspace)
    gain = pd.Series(scores["importance_by_lag"]["gain"])
    planted = [f"{layer}_{lag:02}" for layer, (lags, _) in PLANTED.items() for lag in lags]
    assert gain.idxmax() in planted
    assert gain[planted].mean() > 3 * gain.drop(planted).mean()
    assert scores["auc_within_step"] > 0.65
    assert scores["baseline_auc_within_step"] == 0.5
    assert min(scores["sensitivity"], scores["specificity"]) > 0.4
    assert scores["hindsight_rule_sensitivity"] == 1
    assert sum(scores["confusion"]["prediction"].values()) == scores["rows"]
    assert set(scores["positives_by_host"]["counts"]) == {"bird", "equid", "mosquito"}


def test_it_fails_the_gate_when_there_is_no_effect(empty, scene, map_inputs):
    set_params(empty, QUICK_MAP_SETTINGS)
    version = train_version(
        empty, map_inputs | {"detections": scene.detections(effect=0)}, None, MAP
    )
    assert (version["gate"], version["aliases"]) == ("failed", [])
    assert "no real skill" in version["reasons"][0]
    assert metrics(empty)["circulation_rule_auc_within_step"] > 0.9  # which the gate ignores


def test_the_papers_recipe_is_judged_beside_the_champion_on_the_same_rows(workspace, map_inputs):
    set_params(workspace, ["wnv-map.recipe=paper"])
    version = train_version(workspace, map_inputs, None, MAP)
    assert list(metrics(workspace)["seasons"]) == ["2024"]
    (rows,) = re.findall(r"([\d,]+) rows in common", " ".join(version["findings"]))
    assert int(rows.replace(",", "")) > 0.7 * metrics(workspace)["rows"] / 9


def test_the_map_is_what_the_registered_model_gives_for_its_pixels(workspace, map_inputs):
    map_inputs["areas"].loc[0, "name"] = "<script>=1"
    issued = forecast(workspace, map_inputs)
    files = {role: Path(path) for role, path in issued["files"].items()}
    rows = pd.read_parquet(files["map"].with_name(ledger.ROWS))
    with rasterio.open(files["map"]) as image:
        mapped = np.array(list(image.sample(rows[["x", "y"]].to_numpy())))
        scores, flags = image.read()
        assert "not a probability" in image.tags()["suitability"]
    np.testing.assert_allclose(mapped[:, 0], rows["suitability"], atol=2e-4)
    assert np.array_equal(np.isnan(scores), np.isnan(flags))
    assert 0 < np.nanmean(flags % 2) < 0.2  # the heights, where no sample lies

    with rasterio.open(next(files["map"].parent.glob("hindcast-*.tif"))) as image:
        before = image.read(1)
    with rasterio.open(files["season"]) as image:
        count, onset = image.read()
    assert np.array_equal(count == 2, (before > 0.5) & (scores > 0.5))
    assert set(onset[count == 2]) == {14}
    page = files["report"].read_text()
    assert page.count("<script>") == 1
    assert "&lt;script&gt;=1" in page
    assert not re.search(r"https?://", page)
    bulletin = pd.read_csv(files["bulletin"])
    assert len(bulletin) == 12
    assert "probability" not in {*bulletin, *rows}
    assert not re.search(r"\b(equids?|birds?)\b", page)

    (line,) = update_scorecard(workspace, MAP, map_inputs)
    samples = MODEL.for_training(MODEL.prepare(map_inputs, QUICK_MAP, None), QUICK_MAP)["samples"]
    happened = samples[samples["start"] == issued["start"]]
    with opened(Registry(workspace), Registry(workspace).version(MAP, 1)) as champion:
        expected = roc_auc_score(happened["truth"], champion.predict(happened)["suitability"])
    assert (line["score"], line["baseline"]) == (pytest.approx(expected, abs=0.01), 0.5)


def test_later_imagery_and_the_cache_change_not_a_byte(workspace, map_inputs):
    images = map_inputs["rasters"]
    then = map_inputs | {"rasters": images[~(images["reported"] > str(AS_OF))]}
    first = forecast(workspace, then)
    assert forecast(workspace, map_inputs) == first
    shutil.rmtree(workspace.state / "cache" / "forecasts")
    assert forecast(workspace, map_inputs) == first


def test_late_imagery_is_flagged_on_every_product_and_stale_gives_none(workspace, map_inputs):
    images = map_inputs["rasters"]
    with pytest.raises(NotReadyError, match="The imagery is stale"):
        forecast(workspace, map_inputs | {"rasters": images[~(images["start"] > "2024-07-01")]})
    assert ledger.published(workspace, MAP) == []
    late = forecast(workspace, map_inputs | {"rasters": images[~(images["start"] > "2024-07-10")]})
    assert "imagery is late" in late["notes"][0]
    assert "10 July 2024 (late)" in Path(late["files"]["report"]).read_text()
    italian = Path(late["files"]["report_it"]).read_text()
    for text in ("temperatura diurna si fermano al 10 luglio 2024", "Oltre 0,5", "season.it.gif"):
        assert text in italian
    assert (
        len({Path(late["files"][f"picture{each}"]).read_bytes() for each in ("", "_it", "_pt")})
        == 3
    )
    with rasterio.open(late["files"]["map"]) as image:
        assert image.tags()["imagery_through"] == "2024-07-10"
        assert "lst_day" in image.tags()["late_imagery"]


def test_an_upgrade_cannot_feed_an_old_champion_other_features(workspace, map_inputs, monkeypatch):
    registry = Registry(workspace)
    with opened(registry, registry.version(MAP, 1)) as champion:
        scored = champion.predict(champion.training.head().assign(ndvi_03=[1, 1, 1, 1, np.nan]))
    assert scored["suitability"].isna().tolist() == [False] * 4 + [True]
    monkeypatch.setattr(features, "_LATTICE", 4000)
    with pytest.raises(RefusedError, match="no longer gives the predictions"):
        forecast(workspace, map_inputs)


def test_the_curve_counts_detections_and_leaves_unreported_steps_unknown(map_inputs):
    place = map_inputs["areas"].representative_point().iloc[0]
    rows = pd.DataFrame(
        {
            "date": pd.to_datetime(["2024-07-25", "2024-07-25", "2024-07-25", "2024-08-25"]),
            "host": ["bird", "mosquito", "human", "bird"],
            "count": pd.array([3, None, 2, 1], "Int64"),
            "lon": [place.x, place.x, None, place.x],
            "lat": [place.y, place.y, None, place.y],
        }
    )
    tables = MODEL.prepare(map_inputs | {"detections": rows}, QUICK_MAP, None)
    curve = pd.DataFrame({"year": [2023, 2024, 2024, 2024], "step": [13, 13, 14, 15]})
    assert products._with_cases(curve, tables["points"])["cases"].tolist() == [pd.NA, 4, 0, pd.NA]
    left_out = dict(tables["left_out"].to_numpy())
    assert (left_out["human cases"], left_out["rows with no position"]) == (2, 0)
    for humans in (rows[2:3].assign(lon=None, lat=None), rows[2:3].drop(columns=["lon", "lat"])):
        tables = MODEL.prepare(map_inputs | {"detections": humans}, QUICK_MAP, None)
        assert products._with_cases(curve, tables["points"])["cases"].isna().all()
        with pytest.raises(NotReadyError, match="that have lon and lat"):
            MODEL.for_training(tables, QUICK_MAP)


def test_onset_is_the_first_of_two_steps_running():
    above = {
        10: [1, 0, 1, 0],
        11: [0, 1, 0, 0],
        12: [1, 1, 1, 0],
        14: [1, 1, 1, 0],
        15: [1, 0, 0, 0],
    }
    steps = [(Step(2024, n), np.array([[*row, np.nan]]) * 0.9) for n, row in above.items()]
    count, onset = duration_and_onset(steps, (1, 5))[:, 0].tolist()
    assert (count, onset) == ([4, 3, 3, 0, 255], [14, 11, 0, 0, 255])


def test_trees_are_asked_for_on_cuda_where_ray_has_a_gpu(monkeypatch):
    devices, train = [], xgboost.train

    def noting(options, *rest):
        devices.append(options["device"])
        return train(options | {"device": "cpu"}, *rest)

    monkeypatch.setattr(xgboost, "train", noting)
    rows = np.arange(20)
    samples = fit.Samples(rows[:, None].astype("f4"), rows % 2, rows)
    for nodes in ([{"CPU": 2}], [{"CPU": 2}, {"CPU": 8, "GPU": 1}]):
        params = QUICK_MAP.model_copy(update={"resources": settle_gpus(QUICK_MAP.resources, nodes)})
        fit.fit(samples, rows, rows, [{"rounds": 1}], params)
    assert devices == ["cpu", "cuda"]


def test_the_finalists_make_one_booster_that_gives_their_mean_plus_the_shift():
    random, rows = np.random.default_rng(0), np.arange(300)
    features = random.normal(size=(300, 4)).astype("f4")
    samples = fit.Samples(
        features, (features[:, 0] + random.normal(size=300) > 0).astype(int), rows
    )
    settings = [{"rounds": 20, "max_depth": 3, "gamma": 2}, {"rounds": 7, "eta": 0.1}]
    each = fit.validate(samples, rows, rows, settings, QUICK_MAP)
    trees, together = fit.fit(samples, rows, rows, settings, QUICK_MAP)
    np.testing.assert_allclose(together, np.mean(each, axis=0), atol=1e-5)
    served = xgboost.Booster(model_file=bytearray(fit.shifted(trees, 1.5)))
    mapped = predict_map(served, features.T[:, None])
    np.testing.assert_allclose(mapped[0], expit(together + 1.5), atol=1e-5)


def test_a_model_that_is_not_ready_is_passed_over_but_a_fault_is_raised():
    failures = Failures()
    with failures.of("one"):
        raise NotReadyError("It is stale")
    failures.settle(served=True)
    assert failures.notes == ["There is nothing from one. It is stale."]
    with pytest.raises(NotReadyError):
        failures.settle(served=False)
    with failures.of("two"):
        raise InputError("/private/path is broken")
    with pytest.raises(InputError, match="is broken"):
        failures.settle(served=True)
    assert "private" not in " ".join(failures.notes)
