import shutil
from datetime import date
from pathlib import Path

import pandas as pd
import pytest

from culicast.core.errors import InputError, RefusedError
from culicast.lifecycle.forecasts import forecasting, ledger, occasions
from culicast.lifecycle.forecasts.scorecard import update_scorecard
from culicast.lifecycle.gate import promotion
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.workspace import Workspace
from culicast.wnv.area import features
from helpers import MODEL, train_version

AS_OF = date(2024, 7, 5)


def forecast(workspace, inputs, as_of=AS_OF):
    (occasion,) = occasions.on_request(workspace, as_of)
    return forecasting.issue(workspace, occasion, inputs)


def content(issued):
    return {role: Path(path).read_bytes() for role, path in issued["files"].items()}


def test_rollback_restores_the_previous_forecast_and_overwrites_none(with_challenger, inputs):
    first = forecast(with_challenger, inputs)
    published = content(first)
    promotion.promote(Registry(with_challenger), MODEL, 2)
    second = forecast(with_challenger, inputs)
    promotion.rollback(Registry(with_challenger), MODEL)
    third = forecast(with_challenger, inputs)
    assert [(f["revision"], f["version"]) for f in (first, second, third)] == [
        (1, 1),
        (2, 2),
        (3, 1),
    ]
    assert content(second)["bulletin"] != published["bulletin"]
    assert content(third) == content(first) == published


def test_later_data_change_not_a_byte_but_late_corrections_add_a_revision(with_champion, inputs):
    then = inputs | {
        n: inputs[n][inputs[n]["date"] <= str(AS_OF)] for n in ("detections", "weather")
    }
    assert len(then["detections"]) < len(inputs["detections"])
    first = forecast(with_champion, then)
    assert forecast(with_champion, inputs) == first
    corrected = then | {"detections": then["detections"].iloc[:-8]}
    assert forecast(with_champion, corrected)["revision"] == 2


def test_drift_is_measured_for_every_feature(with_champion, inputs):
    drift = {each["feature"]: each for each in forecast(with_champion, inputs)["drift"]}
    assert {"activity", "past_rate", "nearby_activity"} <= drift.keys()
    assert 0 < drift["past_rate"]["distance"] < 1


@pytest.mark.parametrize(
    ("as_of", "message"),
    [
        (date(2022, 8, 7), "has seen that forecast's future"),
        (date(2024, 1, 20), r"season \(2024-05-24 to 2024-12-01\).*2024-05-18"),
        (date(2300, 8, 1), "has not come yet"),
    ],
)
def test_dates_that_allow_no_honest_forecast(with_champion, inputs, as_of, message):
    with pytest.raises(InputError, match=message):
        forecast(with_champion, inputs, as_of)
    assert ledger.published(with_champion, MODEL) == []


def test_marking_an_area_unsurveilled_needs_no_new_champion(with_champion, inputs):
    set_params(with_champion, ["wnv-area.unsurveilled=G04"])
    table = pd.read_csv(forecast(with_champion, inputs)["files"]["bulletin"], index_col="area")
    assert table["probability"].isna()[lambda unknown: unknown].index.tolist() == ["G04"]


def test_an_upgrade_cannot_feed_an_old_champion_other_features(with_champion, inputs, monkeypatch):
    monkeypatch.setattr(features, "_NEARBY_SHARE", 0.3)
    with pytest.raises(RefusedError, match="no longer gives the predictions that it stored"):
        forecast(with_champion, inputs)
    successor = train_version(with_champion, inputs, date(2023, 12, 31))
    promotion.promote(Registry(with_champion), MODEL, successor["version"])
    assert forecast(with_champion, inputs)["version"] == 2


def test_a_moved_workspace_uses_its_own_artifacts(with_champion, inputs, tmp_path):
    before = content(forecast(with_champion, inputs))
    moved = Workspace.at(shutil.move(with_champion.root, tmp_path / "else where #2?"))
    shutil.rmtree(moved.forecasts(MODEL))
    assert content(forecast(moved, inputs)) == before


def test_each_revision_is_scored_once_its_outcome_is_known(with_champion, inputs):
    issued = forecast(with_champion, inputs, date(2023, 8, 7))
    forecast(with_champion, inputs, date(2024, 7, 31))
    known, unknown = update_scorecard(with_champion, MODEL, inputs)
    table, detections = pd.read_csv(issued["files"]["bulletin"]), inputs["detections"]
    hit = table["area"].isin(
        detections["area"][detections["date"].between("2023-08-13", "2023-08-28")]
    )
    assert known["score"] == pytest.approx(((table["probability"] - hit) ** 2).mean())
    assert (known["rows"], unknown["rows"], unknown["score"]) == (30, 0, None)


def test_a_feed_that_has_lost_its_history_gives_no_forecast(with_champion, inputs):
    inputs["detections"] = inputs["detections"].query("host == 'human'")
    with pytest.raises(RefusedError, match="fewer past positives"):
        forecast(with_champion, inputs)
    assert ledger.published(with_champion, MODEL) == []


def test_an_area_new_to_the_champion_is_named(with_champion, inputs):
    areas = inputs["areas"]
    added = areas.head(1).assign(area="NEW", name="Newland", geometry=areas.head(1).translate(3))
    inputs["areas"] = pd.concat([areas, added])
    assert "trained without Newland" in " ".join(forecast(with_champion, inputs)["notes"])
