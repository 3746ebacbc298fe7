import base64
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from sklearn import metrics as reference

from culicast.cli import app
from culicast.cli.session import session
from culicast.core.errors import InputError
from culicast.core.metrics import gain
from culicast.facade.evaluation.gallery import thumbnails
from culicast.facade.evaluation.labels import describe
from culicast.facade.evaluation.raters import majority
from culicast.facade.evaluation.report import evaluate
from culicast.facade.evaluation.scores import KAPPA, MAE
from culicast.facade.evaluation.summary import summarise
from culicast.facade.grades import CHANCES, GRADES

grades = st.sampled_from(GRADES)


def rated(**photos):
    """`a="3 4"` is photo a, graded 3 by the first rater and 4 by the second."""
    return pd.DataFrame(
        [(p, f"r{n}", int(g)) for p, given in photos.items() for n, g in enumerate(given.split())],
        columns=["photo", "rater", "grade"],
    )


def predicted(count=300, noise=0.6, scale=GRADES):
    random = np.random.default_rng(0)
    truth = random.choice(scale, count)
    guess = np.clip(np.round(truth + random.normal(0, noise, count)), min(scale), max(scale))
    rows = pd.DataFrame({"truth": truth, "prediction": guess.astype(int), "baseline": 3})
    rows[list(CHANCES)] = 0.05 + 0.75 * np.equal.outer(guess, GRADES)
    return rows.assign(
        photo=[f"p{n}" for n in range(count)],
        image="<b>home</b>.jpg",
        fold=rows.index % 3,
        group=rows.index % 30,
        aspect=2.0,
        source=np.where(rows.index < 100, "<i>phone", ""),
        unlike=rows.index < 7,
    )


def square_jpeg(_photo):
    exif, written = Image.Exif(), io.BytesIO()
    exif[0x0110] = "secret camera"
    Image.new("RGB", (64, 64), "red").save(written, "JPEG", exif=exif, comment=b"secret remark")
    return written.getvalue()


@pytest.fixture
def judge(tmp_path, monkeypatch):
    def run(text, *options):
        (tmp_path / "t.csv").write_text(text)
        monkeypatch.setattr(session, "results", io.StringIO())
        monkeypatch.setattr(session, "json", False)
        words = ["--json", "facade", "evaluate", tmp_path / "t.csv", *options]
        app([str(word) for word in words], standalone_mode=False)
        return json.loads(session.results.getvalue())

    return run


@settings(max_examples=20)
@given(st.lists(st.tuples(grades, grades, st.integers(1, 3)), min_size=2, max_size=30))
def test_scores_equal_scikit_learns(triples):
    rows = pd.DataFrame([(1, 5, 1), *triples], columns=["truth", "prediction", "weight"])
    both, weight = (rows["truth"], rows["prediction"]), rows["weight"].to_numpy(float)
    kappa = reference.cohen_kappa_score(
        *both, labels=GRADES, weights="quadratic", sample_weight=weight
    )
    assert KAPPA.score(rows, "prediction", weight[None]) == pytest.approx([kappa], abs=1e-12)
    assert MAE(rows) == pytest.approx(reference.mean_absolute_error(*both))
    assert KAPPA(rows.assign(prediction=3)) == 0


def test_majority_drops_ties_and_counts_a_raters_repeat_once():
    assert majority(rated(a="3 3 5", b="2 4", c="1", d="1 2 3")).to_dict() == {"a": 3, "c": 1}
    repeated = rated(a="3 3 4")
    assert majority(repeated.assign(rater=["Ana", "ana ", "Rui"])).empty
    for nameless in ("", None, np.nan):
        assert majority(repeated.assign(rater=nameless)).to_dict() == {"a": 3}
    assert majority(repeated.drop(columns="rater")).to_dict() == {"a": 3}


def test_disagreement_and_a_fair_comparison_by_hand():
    ratings = rated(a="3 3", b="2 2 5", c="1 2", d="4")
    answers = pd.DataFrame({"photo": list("abd"), "prediction": [4, 2, 1], "baseline": 3})
    found = describe(answers, ratings)

    assert (found["photos"], found["ratings"], found["raters"], found["ties"]) == (4, 8, 3, 1)
    filled = {
        name: {distance: photos for distance, photos in counts.items() if photos}
        for name, counts in found["disagreement"]["histograms"].items()
    }
    assert filled == {
        "mean": {"0": 1, "1": 1, "2": 1},
        "least": {"0": 2, "1": 1},
        "greatest": {"0": 1, "1": 1, "3": 1},
    }
    beside = found["beside_raters"]  # a and b: c has no prediction, and d has one rater
    assert beside["photos"] == 2
    assert beside["model"]["mae"] == 1  # it equals b's majority, but is 3 from one rater
    assert beside["raters"] == {"accuracy": 0.6667, "within_one": 0.6667, "mae": 1}


def test_a_rater_is_not_compared_with_themselves():
    answers = pd.DataFrame({"photo": ["a"], "prediction": 3, "baseline": 3})
    found = describe(answers, rated(a="2 4").assign(rater="Ana"))
    assert (found["ties"], found["disagreement"], found["beside_raters"]) == (1, None, None)


def test_components_are_correlated_by_rank_over_photos():
    ratings = rated(a="1 1 1", b="2", c="3", d="5").assign(
        pci_yard=[90, 90, 90, 8, 7, 1], pci_roof=2, pci_shade=np.nan, pci_note="x", lon=range(6)
    )
    found = describe(predicted().iloc[:0], ratings)
    assert found["components"] == {
        "yard": {"photos": 4, "spearman": -1},
        "roof": {"photos": 4, "spearman": None},
        "shade": {"photos": 0, "spearman": None},
    }
    assert json.loads(json.dumps(found, allow_nan=False)) == found


def test_thumbnails_are_few_seeded_in_shape_and_bare():
    rows = predicted(noise=2).set_axis([7] * 300)
    made = thumbnails(rows, square_jpeg)
    shown = rows[made.notna().to_numpy()]
    sizes = (shown["truth"] - shown["prediction"]).abs().clip(upper=2)
    assert sizes.value_counts().to_dict() == {0: 8, 1: 8, 2: 8}
    assert thumbnails(rows[::-1], square_jpeg)[::-1].equals(made)
    jpeg = base64.b64decode(made.dropna().iloc[0].removeprefix("data:image/jpeg;base64,"))
    assert Image.open(io.BytesIO(jpeg)).size == (240, 120)
    assert b"secret" not in jpeg


def test_summary_equals_plain_arithmetic():
    rows = predicted(noise=1.5)
    found, error = summarise(rows), (rows["prediction"] - rows["truth"]).abs()
    both = rows["truth"], rows["prediction"]

    assert found["over_two"] == pytest.approx((error > 2).mean())
    assert found["poor_recall"] == pytest.approx(reference.recall_score(*(x <= 2 for x in both)))
    assert found["confusion"] == reference.confusion_matrix(*both).tolist()
    by_fold = error.groupby(rows["fold"]).mean()
    assert found["over_folds"]["mae"] == pytest.approx(
        {"mean": by_fold.mean(), "sd": by_fold.std()}
    )
    two = found["classes"]["2"]
    assert two["precision"] == pytest.approx((error[rows["prediction"] == 2] == 0).mean())
    assert two["soft_precision"] == pytest.approx((error[rows["prediction"] == 2] <= 1).mean())
    assert two["soft_recall"] == pytest.approx((error[rows["truth"] == 2] <= 1).mean())
    assert (two["baseline_soft_recall"], two["baseline_precision"]) == (1, None)
    assert found["by_source"]["<i>phone"]["mae"] == pytest.approx(error[:100].mean())
    assert found["by_likeness"]["unlike"]["rows"] == 7
    assert found["gain"] == pytest.approx(gain(MAE, rows, "baseline"))  # as the gate finds it


def test_the_page_shows_everything_though_grades_never_occur():
    rows = predicted(scale=(3, 4, 5))
    rows["thumbnail"] = thumbnails(rows, square_jpeg)
    labels = describe(rows, rated(p0="3 3", p1="4 4 5", tied="3 4").assign(pci_yard=1.0))
    details = {"labels": labels, "notes": ["Mind this."], "method": "Tuned.", "losses": [[2, 1]]}
    result = evaluate(rows, details)

    json.dumps(result.metrics, allow_nan=False)
    assert result.metrics["poor_recall"] is None
    for text in (
        "The model beats its baseline",
        "Mind this.",
        "&lt;i&gt;phone",
        "set 7 of these photos",
        "The chance of a poor grade",
        "Training loss",
        "flatters the raters",
        "Other PCI components",
        "One grade off: 8 of",
    ):
        assert text in result.page
    assert "<b>home" not in result.page


def test_no_skill_is_claimed_for_a_constant_or_from_few_groups():
    assert summarise(predicted().assign(prediction=3))["standing"] == "only ties"
    assert summarise(predicted(noise=0).assign(group=1))["standing"] == "cannot be compared with"


def test_command_counts_what_it_leaves_out_and_rounds(judge, tmp_path):
    text = "Survey\nNota;Prediction\n1;1,4\n3;2,5\n5;2\n\n3;4\n;2\n4;\n"
    found = judge(text, "--column", "grade=nota", "--out", tmp_path / "r.html")
    assert (found["rows"], found["accuracy"], found["within_one"]) == (4, 0.5, 0.75)
    assert (found["mae"], found["baseline_mae"], found["baseline_kappa"]) == (1, 1, 0)
    assert found["left_out"] == {"no grade": 1, "no prediction": 1}
    assert "halves going up: 2." in (tmp_path / "r.html").read_text()


def test_command_reads_a_runs_predictions(judge):
    rows = predicted().assign(baseline=lambda rows: 3 + rows["fold"] % 2)
    found, expected = judge(rows.to_csv(index=False)), summarise(rows)
    for name in ("mae", "kappa", "baseline_mae", "poor_brier", "confusion_by_fold"):
        assert found[name] == expected[name]
    assert judge("truth,prediction\n3,3\n3,3\n")["kappa"] is None


def test_command_takes_the_raters_majority_and_compares_on_tied_photos_too(judge):
    found = judge("image,rater,grade,prediction\na,x,2,2\na,y,2,\na,z,5,2\nb,x,1,4\nb,y,2,4\n")
    assert (found["rows"], found["mae"], found["labels"]["ties"]) == (1, 0, 1)
    assert found["labels"]["beside_raters"]["model"]["mae"] == (1 + 2.5) / 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grade,prediction\n3,3\n6,3\n0,3\n", r"t.csv, rows 3 \('6'\), 4 \('0'\): grade must be"),
        ("grade,prediction\n3,0.2\n", r"row 2 \('0.2'\): prediction must be from 1"),
        ("grade,prediction\n2.5,3\n", "row 2 .* whole number"),
        ("grade,prediction\n", "has no photo with both"),
        ("grade,prediction\n3,\n", "has no photo with both"),
        ("grade,truth,prediction\n3,4,3\n", "has both grade and truth"),
        ("grade,prediction,p1,p2\n3,3,10,20\n", "row 2: p1 and p2 must be chances"),
        ("image,rater,grade,prediction\na,x,3,3\na,y,3,4\n", "row 3 .* another prediction"),
    ],
)
def test_command_names_what_is_wrong(judge, text, message):
    with pytest.raises(InputError, match=message):
        judge(text)


def test_command_never_overwrites_its_table(judge, tmp_path):
    with pytest.raises(InputError, match="is an input"):
        judge("grade,prediction\n3,3\n", "--out", tmp_path / "t.csv")


def test_a_baseline_column_is_described_as_what_it_is(judge, tmp_path):
    (out := tmp_path / "r.html").write_text("my notes")
    text = "grade,prediction,old\n1,1,2\n3,3,3\n5,4,4\n2,5,\n"
    found = judge(text, "--column", "baseline=old", "--out", out)
    assert found["baseline"].endswith("named old, which gives each photo a grade of its own")
    assert (found["mae"], found["baseline_mae"]) == pytest.approx((1 / 3, 2 / 3))
    assert found["left_out"]["no baseline"] == 1
    for untrue in ("whatever the photo", "every photo in column", "shows no skill"):
        assert untrue not in out.read_text()
    assert [Path(copy).read_text() for copy in found["copies"]] == ["my notes"]

    found = judge(text, "--out", out)
    assert found["baseline"] == "the table's median grade, which answers 2 whatever the photo shows"
    assert found["copies"] == []
    by_fold = judge("grade,prediction,baseline,fold\n1,1,2,a\n2,2,2,a\n3,3,3,b\n")
    assert by_fold["baseline"].endswith("one grade in each fold: 2 or 3")


def test_photos_of_one_building_are_not_independent(judge):
    assert judge("grade,prediction,building\n" + "1,1,a\n5,5,b\n" * 9)["gain"]["low"] is None


def test_command_loads_no_heavy_library(tmp_path):
    (tmp_path / "t.csv").write_text("grade,prediction\n1,2\n4,4\n")
    code = (
        "import sys; from culicast.cli import app;"
        "app(['facade', 'evaluate', 't.csv'], standalone_mode=False);"
        "print({'matplotlib', 'scipy', 'sklearn', 'torch'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "0.500" in printed
    assert printed.endswith("set()\n")
