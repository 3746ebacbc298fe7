"""Replays, and scheduled forecasts that are caught up."""

from datetime import UTC, date, datetime
from pathlib import Path

import pandas as pd
import pytest

from culicast.core import pages
from culicast.core.errors import InputError, RefusedError
from culicast.lifecycle.forecasts import forecasting, ledger, occasions, overdue
from culicast.lifecycle.forecasts.scorecard import read_scorecard, update_scorecard
from culicast.lifecycle.gate import promotion
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import Registry
from helpers import MODEL, read_inputs, register_version, train_version


def at(day, hour=12):
    return datetime.fromisoformat(day).replace(hour=hour, tzinfo=UTC)


def planned(found):
    return [(o.as_of.isoformat(), o.version, o.late) for o in found]


def due(workspace, now):
    return [each.occasion for each in overdue.overdue(workspace, now) if each.occasion]


def test_a_replay_takes_a_version_that_has_not_seen_the_season(with_challenger):
    promotion.promote(Registry(with_challenger), MODEL, 2)
    found = occasions.replays(with_challenger, date(2023, 10, 20), date(2024, 5, 31))
    assert planned(found) == [
        ("2023-10-26", 1, False),
        ("2023-11-11", 1, False),
        ("2024-05-18", 2, False),
    ]
    assert all(occasion.replay for occasion in found)


@pytest.mark.parametrize(
    ("first", "last", "message"),
    [
        ("2022-06-01", "2023-06-01", "none can replay 2022.*--through 2021-12-31"),
        ("2023-01-01", "2023-03-01", "No issue day"),
        ("2023-08-01", "2023-07-01", "is after --to"),
        ("2023-08-01", "2300-01-01", "has not come yet"),
    ],
)
def test_replays_that_are_refused(with_champion, first, last, message):
    with pytest.raises(InputError, match=message):
        occasions.replays(with_champion, date.fromisoformat(first), date.fromisoformat(last))


def test_a_replay_is_marked_and_supersedes_no_real_forecast(with_champion, inputs):
    day = date(2023, 8, 7)
    real = forecasting.issue(with_champion, *occasions.on_request(with_champion, day), inputs)
    again = forecasting.issue(with_champion, *occasions.replays(with_champion, day, day), inputs)
    assert ledger.published(with_champion, MODEL) == [Path(real["files"]["report"]).parent]
    assert (real["replay"], again["replay"], again["revision"]) == (False, True, 1)
    assert real["late"]  # being backdated, it must not pass for one that went out in time
    assert "REPLAY" in Path(again["files"]["report"]).read_text()
    lines = update_scorecard(with_champion, MODEL, inputs)
    assert [line["replay"] for line in lines] == [False, True]
    assert read_scorecard(with_champion, MODEL) == [pytest.approx(line) for line in lines]


def test_italy_replayed_step_by_step_equals_its_backtest(empty, italy):
    names = {"areas": "areas.geojson", "detections": "detections.csv", "weather": "weather.csv"}
    whole = read_inputs({name: italy / file for name, file in names.items()})

    def arrived(day):
        return {n: t[t["date"] <= str(day)] if "date" in t else t for n, t in whole.items()}

    train_version(empty, arrived("2022-05-19"))
    for occasion in occasions.replays(empty, date(2022, 1, 1), date(2022, 12, 31)):
        forecasting.issue(empty, occasion, arrived(occasion.as_of))
    lines = pd.DataFrame(update_scorecard(empty, MODEL, whole)).set_index("start")
    registry = Registry(empty)
    with opened(registry, registry.version(MODEL, register_version(empty, whole))) as later:
        backtest = later.predictions.query("fold == 2022")
    errors = (backtest["prediction"] - backtest["truth"]) ** 2
    assert len(lines) == 12
    assert dict(lines["score"]) == pytest.approx(dict(errors.groupby(backtest["start"]).mean()))


def test_a_forecast_is_due_from_its_hour_until_it_is_out(with_champion, inputs):
    set_params(with_champion, ["schedule.forecast=9:30"])
    assert due(with_champion, at("2024-07-04")) == due(with_champion, at("2024-07-05", 9)) == []
    early = occasions.on_request(with_champion, date(2024, 6, 30))
    forecasting.issue(with_champion, *early, inputs)
    assert planned(due(with_champion, at("2024-07-05", 10))) == [("2024-07-05", 1, False)]
    (late,) = due(with_champion, at("2024-07-08"))
    assert planned([late]) == [("2024-07-08", 1, True)]
    assert forecasting.issue(with_champion, late, inputs)["late"]
    assert due(with_champion, at("2024-07-09")) == []


def test_missed_steps_are_caught_up_by_a_version_that_predates_them(with_challenger, monkeypatch):
    events = audit.history
    monkeypatch.setattr(
        audit,
        "history",
        lambda *given: [
            audit.Event(**vars(e) | {"when": "2023-10-01T00:00:00+00:00"}) for e in events(*given)
        ],
    )
    promotion.promote(Registry(with_challenger), MODEL, 2)
    found = due(with_challenger, at("2024-05-30"))
    assert planned(found) == [
        ("2023-10-10", 1, True),
        ("2023-10-26", 2, True),  # its last detection is older
        ("2023-11-11", 2, True),
        ("2024-05-18", 2, True),
    ]
    for occasion in found:  # only the first one's version is no longer the champion
        overdue.give_up(with_challenger, occasion, RefusedError("It no longer loads"))
    assert due(with_challenger, at("2024-05-30")) == found[1:]


def test_a_champion_set_in_mlflow_itself_is_named_on_the_bulletin(with_challenger, inputs):
    Registry(with_challenger).client.set_registered_model_alias(MODEL, "champion", "2")
    asked = occasions.on_request(with_challenger, date(2024, 7, 5))
    notes = forecasting.issue(with_challenger, *asked, inputs)["notes"]
    assert any("directly in MLflow" in note for note in notes)


def test_a_bulletin_is_made_again_if_the_map_that_it_shows_was_rolled_back(with_champion):
    registry = Registry(with_champion)
    registry.ensure_registered("wnv-map")
    for _ in range(2):
        number = registry.client.create_model_version(
            "wnv-map", with_champion.root.as_uri()
        ).version
        audit.record(registry, "wnv-map", "promote", "", int(number))
    for model, version in ((MODEL, 1), ("wnv-map", 2)):
        with ledger.drafting(with_champion, model) as draft:
            record = {"model": model, "version": version, "as_of": "2024-07-05"}
            (draft / "map.png").write_bytes(b"a map")
            (draft / "page.html").write_text(pages.png(b"a map"))
            files = {"report": "page.html"} | ({} if model == MODEL else {"picture": "map.png"})
            ledger.publish(draft, record | {"start": "2024-07-11", "files": files})
    assert due(with_champion, at("2024-07-06")) == []
    audit.record(registry, "wnv-map", "rollback", "", 1)
    again = due(with_champion, at("2024-07-06"))
    assert [(each.model, each.version) for each in again] == [(MODEL, 1), ("wnv-map", 1)]
