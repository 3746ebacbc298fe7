from datetime import date

import pandas as pd
import pytest

from culicast.core.errors import RefusedError
from culicast.core.metrics import estimate
from culicast.core.model import in_turn
from culicast.lifecycle import catalog, retraining
from culicast.lifecycle.gate import checks, judging, promotion
from culicast.lifecycle.params import GateParams, set_params
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import Registry
from helpers import MODEL, QUICK, register_version, train_version, with_noise_labels


@pytest.mark.parametrize(
    ("fixture", "aliases"), [("empty", {}), ("with_champion", {"champion": 1})]
)
def test_noise_labels_fail_and_cannot_be_promoted(request, inputs, fixture, aliases):
    workspace = request.getfixturevalue(fixture)
    set_params(workspace, ["promotion=auto"])
    noise = with_noise_labels(inputs["detections"], inputs["areas"])
    version = train_version(workspace, inputs | {"detections": noise})
    assert version["gate"] == "failed"
    assert "no real skill" in version["reasons"][0]
    with pytest.raises(RefusedError, match="failed the gate"):
        promotion.promote(Registry(workspace), MODEL, version["version"])
    assert Registry(workspace).aliases(MODEL) == aliases


@pytest.mark.parametrize("seed", range(1, 6))
def test_no_draw_of_noise_shows_skill(inputs, seed):
    model = catalog.model(MODEL)
    inputs["detections"] = with_noise_labels(inputs["detections"], inputs["areas"], seed)
    rows = model.train(model.prepare(inputs, QUICK, None), QUICK, in_turn).predictions
    assert estimate(model.skill, rows)["low"] < 0.5 + GateParams().min_skill


def test_too_few_seasons_is_a_failure_that_says_so(empty, inputs):
    version = train_version(empty, inputs, date(2021, 12, 31))
    assert (version["gate"], version["aliases"]) == ("failed", [])
    assert version["reasons"][0].startswith("too few rows to judge: 0 rows")
    assert "skill is\nunknown" in (empty.results(MODEL) / "report.html").read_text()


def test_a_large_change_to_old_labels_fails(with_champion, inputs):
    detections = inputs["detections"]
    truncated = inputs | {"detections": detections[detections["date"] > "2020"]}
    (reason,) = train_version(with_champion, truncated)["reasons"]
    assert "labels that the champion learned from have changed or gone" in reason


def test_a_worse_model_fails(with_champion, inputs):
    barely_trained = ["tree_share=1", "rounds=1", "weather_shares=0"]
    set_params(with_champion, [f"wnv-area.{setting}" for setting in barely_trained])
    reasons = " ".join(train_version(with_champion, inputs)["reasons"])
    assert "worse than the champion" in reasons


def test_a_model_worse_than_its_baseline_fails_despite_its_skill(with_champion):
    registry = Registry(with_champion)
    with opened(registry, registry.version(MODEL, 1)) as candidate:
        candidate.predictions["prediction"] **= 0.2  # the same ranking, far too sure
        (reason,) = checks.judge(candidate, None, GateParams())["reasons"]
    assert "worse than the baseline" in reason


def test_the_champion_answers_from_storage_or_afresh_but_never_in_sample(with_challenger):
    registry = Registry(with_challenger)
    with (
        opened(registry, registry.version(MODEL, 1)) as champion,
        opened(registry, registry.version(MODEL, 2)) as candidate,
    ):
        champion.predictions = champion.predictions.sample(frac=1, random_state=0)
        rows = checks.beside(candidate, champion, "champion").set_index(["area", "start"])
        stored = champion.predictions.set_index(["area", "start"])["prediction"]
        assert len(rows) == len(candidate.predictions)
        assert rows["champion"][stored.index].tolist() == stored.tolist()
        later = rows[rows["fold"] == 2023]
        fresh = champion.predict(later)["probability"]
        assert later["champion"].tolist() == pytest.approx(fresh.tolist())

        # Without stored answers, the rows that it trained on cannot be compared at all.
        champion.predictions = champion.predictions.iloc[:0]
        left = checks.beside(candidate, champion, "champion")
        assert left["start"].min() > champion.training["end"].max()


def test_compare_is_the_same_both_ways(with_challenger):
    registry = Registry(with_challenger)
    forward = judging.compare(registry, MODEL, None, None, GateParams())
    backward = judging.compare(registry, MODEL, 1, 2, GateParams())
    assert (forward["version"], forward["other"]) == (2, 1)
    assert forward["scores"]["version"] == backward["scores"]["other"]
    assert forward["gains"]["other"] == registry.version(MODEL, 2).verdict["gains"]["champion"]


def test_a_version_left_without_a_verdict_is_completed(empty, inputs):
    orphan = register_version(empty, inputs, date(2022, 12, 31))
    assert Registry(empty).version(MODEL, orphan).summary()["gate"] == "pending"
    assert retraining.known_version(empty, MODEL) == orphan
    train_version(empty, inputs)
    assert Registry(empty).aliases(MODEL) == {"champion": 1, "challenger": 2}


def test_a_version_records_its_lineage_and_loads_as_plain_mlflow(with_champion, monkeypatch):
    import mlflow.pyfunc

    registry = Registry(with_champion)
    version = registry.version(MODEL, 1)
    run = registry.client.get_run(version.run_id).data
    assert (run.params["rounds"], run.tags["data"]) == ("[40]", version.summary()["data"])
    assert run.tags["code"].startswith("0.")
    assert run.metrics["brier"] < run.metrics["baseline_brier"]
    files = {file.path for file in registry.client.list_artifacts(version.run_id)}
    assert files >= {"card.md", "verdicts", "predictions.csv", "report.html", "model"}
    assert "## Gate: passed" in registry.client.get_model_version(MODEL, "1").description

    monkeypatch.setenv("MLFLOW_TRACKING_URI", registry.uri)
    model = mlflow.pyfunc.load_model("models:/wnv-area@champion")
    example = pd.DataFrame(model.input_example)
    assert model.predict(example)["probability"].between(0, 1, "neither").all()
    without_weather = model.predict(example.drop(columns=example.filter(like="weather").columns))
    assert not without_weather["weather_used"].any()


def test_an_earlier_cut_off_is_no_change_of_labels(empty, inputs):
    train_version(empty, inputs)
    assert train_version(empty, inputs, date(2022, 12, 31))["gate"] == "passed"
