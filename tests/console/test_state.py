"""What the console shows is how things stand, and `status` and the alerts say the same."""

import json
import shutil
from contextlib import suppress
from datetime import UTC, date, datetime
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pandas as pd
import pytest

from culicast.console import jobs
from culicast.core.errors import InputError, NotReadyError, RefusedError
from culicast.core.files import write_json
from culicast.core.season import OutOfSeasonError, Season
from culicast.core.steps import Issue
from culicast.lifecycle import alerts, pipeline, retraining, runs
from culicast.lifecycle.alerts.sending import check
from culicast.lifecycle.forecasts import forecasting, ledger
from culicast.lifecycle.forecasts.occasions import Occasion
from culicast.lifecycle.forecasts.publishing import publish_forecasts
from culicast.lifecycle.forecasts.scorecard import update_scorecard
from culicast.lifecycle.inputs import ingestion
from culicast.lifecycle.inputs.findings import findings_file
from culicast.lifecycle.params import set_params
from culicast.lifecycle.registry import audit
from culicast.lifecycle.registry.integrity import FILES_TAG
from culicast.lifecycle.registry.registration import find_trained
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.stored import champion
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.schedule_params import ScheduleParams
from culicast.lifecycle.status import status
from culicast.wnv.area import features
from culicast.wnv.area.params import AreaParams
from helpers import MODEL

HOME = f"/models/{MODEL}"
PROMOTE = f"{HOME}/promote?version=2"
IMPOSSIBLE = ["gate.min_rows=1000000"]


@pytest.fixture
def today(monkeypatch):
    """Sets the schedule's clock, which starts in winter."""

    def set_to(day):
        now = datetime.fromisoformat(day).replace(hour=12, tzinfo=UTC)
        monkeypatch.setattr(ScheduleParams, "now", lambda _: now)

    set_to("2025-01-15")
    return set_to


@pytest.fixture
def flows(workspace, inputs, today, monkeypatch, tmp_path):
    """The real flows without their server, DVC and sources. Training gives version 2 again."""
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path))
    from prefect import Task

    from culicast_flows import forecast, retrain

    def run_stages(workspace, model, through):
        pipeline.write_plan(workspace, {model: through})
        return {}

    monkeypatch.setattr(Task, "__call__", lambda task, *given: task.fn(*given))
    monkeypatch.setattr(retraining, "run_stages", run_stages)
    monkeypatch.setattr(pipeline, "track", lambda *_: None)
    monkeypatch.setattr(
        ingestion, "read_input", lambda _, name, *__, **___: ingestion.Reading(inputs[name], ())
    )
    named = vars(forecast) | {"retrain": retrain.retrain}
    return lambda name, **options: named[name].fn(str(workspace.root), **options)


def badges(page, within="main"):
    return {each.text: each["class"][1:] for each in page.select(f"{within} .badge")}


def section(browser, title):
    card = browser.read("/").find("h2", string=title).parent
    return card, " ".join(card.get_text().split())


def open_alerts(browser):
    entries = section(browser, "Alerts")[0].select(".entry")
    return [each.strong.text for each in entries if "still open" in each.text]


def model_state(workspace):
    return status(workspace)["models"][0]


def artifacts(workspace, number):
    return Path(unquote(urlsplit(Registry(workspace).version(MODEL, number).source).path)).parent


def test_a_version_that_fails_the_gate_is_not_green_and_is_told_of(operator, workspace, flows):
    set_params(workspace, IMPOSSIBLE)
    flows("retrain", model=MODEL, scheduled=True)
    run = status(workspace)["last_runs"][f"retrain {MODEL}"]
    assert (run["state"], run["outcome"]) == ("completed", "failed the gate")
    assert badges(section(operator, "Last runs")[0], "") == {"failed the gate": ["bad"]}
    assert badges(operator.read("/models"))["version 2 failed the gate"] == ["bad"]
    assert open_alerts(operator) == ["wnv-area version 2 failed the gate"]
    assert "too few rows" in model_state(workspace)["warnings"][0]
    retraining.settle(workspace, MODEL, 1)  # as when the champion's data come back
    assert open_alerts(operator) == model_state(workspace)["warnings"] == []


def test_a_model_whose_only_version_failed_differs_from_one_never_trained(operator, workspace):
    client, verdict = Registry(workspace).client, {"gate": "failed", "reasons": ["it is noise"]}
    client.create_registered_model("containers")
    tags = {"verdict": json.dumps(verdict | {"checks": [], "champion": None, "gains": {}})}
    client.create_model_version("containers", workspace.root.as_uri(), tags=tags)
    cards = {card.h3.text: card.text for card in operator.read("/").select("a.card")}
    assert "version 1 failed the gate" in cards["containers"]
    assert "Not trained yet" in cards["facade"]
    assert "it is noise. It has no champion" in operator.text("/models/containers")
    assert status(workspace)["models"][3]["last_trained"] == {"version": 1, "gate": "failed"}


@pytest.mark.parametrize("lost", ["", "model/artifacts/weights/scorer.py", "evidence/sample"])
def test_a_champion_without_its_files_is_red_until_they_are_back(operator, workspace, today, lost):
    path = artifacts(workspace, 1) / lost
    kept = path.rename(workspace.root / "kept")
    check(workspace)
    assert badges(operator.read("/models")) == {
        "cannot be used": ["bad"],
        "version 2 waits": ["challenger"],
    }
    assert "The champion of wnv-area, version 1, cannot be used" in open_alerts(operator)
    assert "missing or damaged" in model_state(workspace)["champion_fault"]
    kept.rename(path)
    assert "cannot be used" not in str(open_alerts(operator)) + operator.text(HOME)


@pytest.mark.parametrize("left", [None, 10])
def test_a_champion_that_lists_no_files_is_red_without_its_weights(operator, workspace, left):
    Registry(workspace).client.delete_model_version_tag(MODEL, "1", FILES_TAG)
    assert "cannot be used" not in operator.text("/models")
    path = artifacts(workspace, 1) / "model/artifacts/weights/blend.json"
    whole = path.read_bytes()
    path.write_bytes(whole[:left]) if left else path.unlink()
    assert "missing or damaged (model/artifacts/weights)" in operator.text(HOME)
    path.write_bytes(whole)
    assert "cannot be used" not in operator.text(HOME)


def test_a_champion_that_lost_its_files_can_be_replaced(operator, workspace):
    shutil.rmtree(artifacts(workspace, 1))
    judged = operator.post(f"{HOME}/judge", data=operator.form("/") | {"version": 2})
    assert "It was not compared with the champion" in judged.text
    set_params(workspace, ["promotion=auto"])
    assert retraining.settle(workspace, MODEL, 2)["aliases"] == ["challenger"]
    assert "now the champion" in operator.submit(PROMOTE, reason="restores service").text
    max((artifacts(workspace, 2) / "model/artifacts/weights").iterdir()).write_text("cut")
    assert "missing or damaged" in operator.text(f"{HOME}/versions/2")
    assert find_trained(Registry(workspace), MODEL) is None  # so the same data make a new version


def test_a_champion_that_an_upgrade_broke_is_red_once_it_was_tried(
    operator, workspace, monkeypatch
):
    with monkeypatch.context() as upgrade:
        upgrade.setattr(features, "_NEARBY_SHARE", 0.3)
        with pytest.raises(RefusedError), champion(workspace, MODEL):
            pass
        assert "cannot be used: it no longer gives the predictions" in operator.text("/")
    assert "cannot be used" not in operator.text("/")


def test_damage_that_keeps_a_size_is_red_once_it_was_tried_and_until_it_is_mended(
    operator, workspace
):
    path = artifacts(workspace, 1) / "model/artifacts/weights/blend.json"
    whole = path.read_bytes()
    path.write_bytes(whole[::-1])
    with pytest.raises(RefusedError), champion(workspace, MODEL):
        pass
    assert "cannot be used: it does not load" in operator.text(HOME)
    path.write_bytes(whole)
    assert "cannot be used" not in operator.text(HOME)


def test_a_promotion_closes_its_alert_and_back_offers_nothing(operator, workspace, today):
    check(workspace)
    assert open_alerts(operator) == ["wnv-area version 2 waits for promotion"]
    operator.submit(PROMOTE, reason="adds 2023")
    assert open_alerts(operator) == []
    back = operator.read(PROMOTE)
    assert back.select_one("[role=status]:not(.good)").text == "Version 2 is the champion already."
    assert not back.select("textarea")
    forced = operator.form(f"{HOME}/freeze") | {"version": 2, "force": True, "reason": "again"}
    assert operator.post(f"{HOME}/promote", data=forced).status_code == 409
    rollback = operator.read(HOME).find("a", string="Roll back…")["href"]
    operator.submit(rollback, reason="complaints")
    assert "Version 1 is the champion already" in operator.text(rollback)
    assert "frozen already" in operator.text(f"{HOME}/freeze")
    assert "Version 2 was rolled back" in operator.text(PROMOTE)
    compared = operator.text(f"{HOME}/compare?version=1&other=2")
    assert (compared.count("rolled back"), "Version 2 rolled back" in compared) == (1, True)
    tags = Registry(workspace).version(MODEL, 2).tags
    assert (tags["forced"], tags["rolled_back"]) == ("false", "true")
    assert len(roles(Registry(workspace), MODEL).events) == 4


def test_failing_again_ends_a_challenge_and_forcing_marks_it_everywhere(
    operator, workspace, inputs
):
    set_params(workspace, IMPOSSIBLE)
    judged = operator.post(f"{HOME}/judge", data=operator.form("/") | {"version": 2})
    assert 'note bad" role="status">Judged again: it failed the gate. It is no' in judged.text
    held = roles(Registry(workspace), MODEL)
    assert (held.challenger, held.ungated) == (None, [])
    assert (held.events[-1].action, held.events[-1].version) == ("withdraw", 2)
    assert "Version 2 stopped being the challenger" in operator.text(HOME)

    operator.submit(PROMOTE, reason="a drill", force="true")
    issued = forecasting.issue(workspace, Occasion(MODEL, 2, date(2024, 7, 21)), inputs)
    for path, part in (
        ("/", "a.card"),
        ("/", ".pair"),
        ("/models", "main"),
        (HOME, "#versions"),
        (HOME, "#comparison"),
        (f"{HOME}/versions/2", "h1"),
        (f"{HOME}/compare?version=2&other=1", "table"),
        ("/forecasts", "h2"),
    ):
        assert "forced" in badges(operator.read(path), part), path
    assert "forced into use" in Path(issued["files"]["report"]).read_text()
    assert model_state(workspace)["forced"]
    assert Registry(workspace).version(MODEL, 2).tags["forced"] == "true"
    assert [line["forced"] for line in update_scorecard(workspace, MODEL, inputs)].count(True) == 1


def test_a_rollback_withdraws_its_forecast_until_the_schedule_replaces_it(
    operator, workspace, flows, today
):
    set_params(workspace, ["publish.to=site", "alerts.high_risk=0.3"])
    today("2024-07-22")
    operator.submit(PROMOTE, reason="adds 2023")
    flows("forecast")
    site, revision = workspace.root / "site" / MODEL, ledger.published(workspace, MODEL)[-1]
    published = {path: path.read_bytes() for path in (*revision.iterdir(), *site.glob("2*/*/*"))}
    assert any("high risk" in title for title in open_alerts(operator))

    operator.submit(f"{HOME}/rollback", reason="complaints")
    assert not any("high risk" in title for title in open_alerts(operator))
    assert "latest forecast of wnv-area is withdrawn" in operator.text("/")
    assert "Do not act on it" in operator.text("/forecasts")
    assert "WITHDRAWN" in operator.get(operator.read("/forecasts").iframe["src"]).text
    rows = operator.read("/forecasts").select("#scorecard tr")[1:]
    assert ["rolled back" in row.text for row in rows] == [True, False, False]
    assert model_state(workspace)["latest_forecast_marks"] == ["rolled back"]
    scores = pd.read_csv(workspace.forecasts(MODEL) / "scorecard.csv")
    assert scores["rolled_back"].equals(scores["version"] == 2)
    assert json.loads((site / "latest.json").read_text())["rolled_back"]
    assert "Forecast withdrawn" in (site / "latest.html").read_text()
    assert pd.read_csv(site / "latest.csv").empty
    kinds = [alert["kind"] for alert in check(workspace)]
    assert "rolled-back forecast" in kinds
    assert "missed issue day" not in kinds
    assert publish_forecasts(workspace) == []

    (replaced,) = flows("due")
    assert [(each["version"], each["revision"]) for each in replaced["forecasts"]] == [(1, 3)]
    assert (site / "latest.csv").read_bytes() == Path(replaced["bulletin"]).read_bytes()
    assert not any("withdrawn" in title for title in open_alerts(operator))
    assert all(path.read_bytes() == content for path, content in published.items())


def test_a_bulletin_that_shows_a_rolled_back_map_is_marked_and_keeps_its_chances(
    operator, workspace, inputs, today, monkeypatch
):
    def issue(version, picture):
        with ledger.drafting(workspace, "wnv-map") as draft:
            (draft / "map.png").write_bytes(picture)
            (draft / "map.html").write_text("<body>")
            files = {"picture": "map.png", "report": "map.html", "bulletin": "map.html"}
            like = ledger.read_record(ledger.published(workspace, MODEL)[-1])
            like |= {"model": "wnv-map", "version": version, "files": files}
            shown = {"files": {"picture": ledger.publish(draft, like) / "map.png"}}
        forecasting.issue(workspace, Occasion(MODEL, 1, date(2024, 7, 21)), inputs, (), [shown])

    registry, site = Registry(workspace), workspace.root / "site" / MODEL
    set_params(workspace, ["publish.to=site"])
    monkeypatch.setattr("culicast.lifecycle.gate.promotion._check_usable", lambda *_: None)
    registry.ensure_registered("wnv-map")
    for number in (1, 2):
        registry.client.create_model_version("wnv-map", workspace.root.as_uri())
        audit.record(registry, "wnv-map", "promote", "", number)
    issue(2, b"rejected")
    operator.submit("/models/wnv-map/rollback", reason="complaints")

    page = operator.read("/forecasts")
    assert badges(page, "h2") == {"map rolled back": ["bad"]}
    assert "Do not act on that map" in page.text
    assert "MAP WITHDRAWN" in operator.get(page.iframe["src"]).text
    assert model_state(workspace)["latest_forecast_marks"] == ["map rolled back"]
    latest = json.loads((site / "latest.json").read_text())
    assert (latest["rolled_back"], latest["map_rolled_back"]) == (False, True)
    assert pd.read_csv(site / "latest.csv")["probability"].notna().any()
    assert "Do not act on that map" in (site / "latest.html").read_text()
    assert f'href="{latest["folder"]}/bulletin.it.html"' in (site / "latest.it.html").read_text()

    issue(1, b"sound")
    publish_forecasts(workspace)
    page = operator.read("/forecasts")
    assert (badges(page, "h2"), page.text.count("map rolled back")) == ({}, 1)  # the old revision
    assert "Do not act" not in (site / "latest.html").read_text()


def test_a_replay_out_of_season_is_no_failure(operator, workspace, flows):
    with pytest.raises(OutOfSeasonError):
        flows("replay", first=date(2024, 1, 1), last=date(2024, 2, 1))
    card, text = section(operator, "Last runs")
    assert badges(card, "") == {"out of season": []}
    assert "season is 2024-05-24 to 2024-12-01, and the next issue day is 2024-05-18" in text
    assert [alert["kind"] for alert in alerts.recent(workspace)] == ["challenger"]
    with pytest.raises(InputError, match="next issue day is 2024-07-21") as refusal:
        flows("replay", first=date(2024, 7, 12), last=date(2024, 7, 13))
    assert not isinstance(refusal.value, OutOfSeasonError)


def test_out_of_season_and_nothing_due_are_neither_failures_nor_forecasts(
    operator, workspace, flows
):
    with pytest.raises(OutOfSeasonError) as refusal:
        flows("forecast")
    assert refusal.value.exit_status == 2
    card, text = section(operator, "Last runs")
    assert badges(card, "") == {"out of season": []}
    assert "season (2025-05-25 to 2025-12-02). The next issue day is 2025-05-19" in text
    assert flows("due") == []
    card, text = section(operator, "Last runs")
    assert badges(card, "") == {"nothing due": []}
    assert "season is 2025-05-25 to 2025-12-02" in text
    assert [alert["kind"] for alert in alerts.recent(workspace)] == ["challenger"]


@pytest.mark.parametrize(("first", "last"), [(10, 21), (1, 23), (1, 1), (23, 23)])
def test_a_season_has_the_dates_of_its_steps(first, last):
    params = AreaParams(first_step=first, last_step=last)
    for today in pd.date_range("2023-12-01", "2025-01-31", freq="9D").date:
        steps = params.steps(Issue(params.next_issue(today)).target.year)
        season = Season.ahead(today, params.next_issue)
        assert (season.start, season.end) == (steps[0].start, steps[-1].end)


@pytest.fixture
def started(monkeypatch):
    """The commands that the console starts, which here end with `status` after doing `work`."""
    state = SimpleNamespace(commands=[], status=0, work=lambda: None)

    def start(command, **_):
        state.commands.append(command[3:])
        state.work()
        return SimpleNamespace(communicate=lambda: ("", "Error: said"), returncode=state.status)

    def thread(target, args, daemon):
        return SimpleNamespace(start=lambda: target(*args))

    monkeypatch.setattr(jobs, "subprocess", SimpleNamespace(Popen=start, DEVNULL=0, PIPE=0))
    monkeypatch.setattr(jobs, "threading", SimpleNamespace(Thread=thread))
    return state


def test_forecast_now_out_of_season_is_not_red(operator, workspace, started, monkeypatch):
    def refuse():
        with suppress(OutOfSeasonError), runs.recorded(workspace, "forecast"):
            AreaParams().issue(date(2025, 1, 15))

    started.status, started.work = 2, refuse
    operator.post("/start/forecast", data=operator.form("/"))
    assert "No forecast was made: it is out of season" in operator.text("/")
    assert not operator.read("/").select(".bad")
    monkeypatch.setattr(runs, "now", lambda: "2999-01-01T00:00:00+00:00")
    with runs.recorded(workspace, "forecast"):
        pass
    assert "out of season" not in operator.text("/")


def test_retrain_now_keeps_the_cut_off_and_a_run_that_drops_it_says_so(
    operator, workspace, flows, started
):
    assert "cut-off (--through): 31 Dec 2023 for wnv-area" in operator.text("/")
    for choice in ({}, {"all_data": "true"}):
        operator.post("/start/run", data=operator.form("/") | choice)
    assert started.commands == [["run", "--keep-through"], ["run"]]
    flows("retrain", keep_through=True)
    assert status(workspace)["through"] == {MODEL: "2023-12-31"}
    (run,) = flows("retrain")
    assert "stopped at 2023-12-31" in run["notes"][-1]
    assert "this one used all the data" in operator.text("/")
    assert "Retrain on all data" not in operator.text("/")


def test_a_champion_that_is_passed_over_is_told_of(operator, flows, monkeypatch):
    def refuse(*_):
        raise NotReadyError("No detection has a position")

    monkeypatch.setattr(retraining, "run_stages", refuse)
    flows("retrain", model=MODEL, scheduled=True)
    assert badges(section(operator, "Last runs")[0], "") == {"passed over": ["warn"]}
    assert "wnv-area is no longer retrained" in open_alerts(operator)


def test_a_refused_source_alerts_once_and_its_issue_day_is_tried_again(
    operator, workspace, flows, today, monkeypatch
):
    read, lost = ingestion.read_input, "detections.csv has lost its last three weeks"

    def find(*problems):
        found = {"source": "detections.csv", "problems": problems, "warnings": []}
        write_json(findings_file(workspace, "detections"), found)

    def refuse(workspace, name, *more, **options):
        if name == "detections":
            find(lost)
            raise RefusedError(lost)
        return read(workspace, name, *more, **options)

    def told():
        return [each["kind"] for each in alerts.recent(workspace) if "failed" in each["kind"]]

    today("2024-08-06")
    before = ledger.published(workspace, MODEL)
    monkeypatch.setattr(ingestion, "read_input", refuse)
    for name in ("due", "retrain", "due"):
        with pytest.raises(RefusedError):
            flows(name)
    assert (told(), ledger.published(workspace, MODEL)) == (["failed validation"], before)
    assert status(workspace)["inputs"][1]["problems"] == [lost]

    find()  # as `add` does for a sound file
    assert not any("failed" in title for title in open_alerts(operator))
    with pytest.raises(RefusedError):
        flows("due")
    assert told() == ["failed validation"] * 2  # it broke anew

    find()
    monkeypatch.setattr(ingestion, "read_input", read)
    assert [day["start"] for day in flows("due")] == ["2024-08-12"]
    assert told() == ["failed validation"] * 2
    assert not any("failed" in title for title in open_alerts(operator))
