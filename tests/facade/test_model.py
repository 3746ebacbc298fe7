import base64
import io
import shutil
from pathlib import Path

import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from culicast.core.errors import InputError
from culicast.core.model import Workshop
from culicast.core.schema import Spelling
from culicast.facade import scorer, scoring
from culicast.facade.generate import draw_house, generate
from culicast.facade.grades import CHANCES
from culicast.facade.model import MODEL
from culicast.facade.params import FacadeParams
from culicast.lifecycle.creation import create
from culicast.lifecycle.gate import checks
from culicast.lifecycle.params import read_params, set_params
from culicast.lifecycle.registry.stored import champion, opened
from culicast.lifecycle.registry.versions import Registry
from helpers import add_files, answer, register_version, train_version

SMALL = [f"facade.{setting}" for setting in (*MODEL.demo_settings, "folds=2")]


@pytest.fixture(scope="module")
def trained(drawn, tmp_path_factory):
    workspace = create(tmp_path_factory.mktemp("workspace"))
    set_params(workspace, SMALL)
    inputs = {"facades": add_files(workspace, "facades", drawn)[0]}
    assert train_version(workspace, inputs, name="facade")["aliases"] == ["champion"]
    return workspace, inputs


@pytest.fixture
def folder(tmp_path):
    """New houses, from the worst to the best."""
    (tmp_path / "new").mkdir()
    random = np.random.default_rng(9)
    for number, condition in enumerate(np.linspace(1, 5, 20)):
        draw_house(condition, random).save(tmp_path / "new" / f"{number:02}.JPG", quality=90)
    return tmp_path / "new"


def test_score_gives_every_file_a_row(trained, folder, tmp_path):
    (folder / "more").mkdir()
    (folder / "more" / "cut.jpg").write_bytes((folder / "00.JPG").read_bytes()[:2000])
    (folder / "more" / "loop").symlink_to(folder)
    (folder / "gone.jpg").symlink_to("nowhere")
    (folder / "._00.JPG").write_text("a Mac's notes")
    Image.effect_noise((160, 120), 90).save(folder / "=noise.png")
    (folder / "$RECYCLE.BIN").mkdir()
    (folder / "$RECYCLE.BIN" / "deleted.jpg").hardlink_to(folder / "01.JPG")
    (folder / "Photos.csv").write_text("image;lon;lat;credit\n00.jpg;-47,06;-22,91;=A\n01;;;B\n")
    out = tmp_path / "scores.csv"
    out.write_text("my notes")
    done = answer(trained[0].root, "facade", "score", folder, "--out", out)
    scores = pd.read_csv(out, index_col="image")
    assert scores["problem"].dropna().to_dict() == {
        "'=noise.png": scorer.UNLIKE,
        "gone.jpg": "missing",
        "more/cut.jpg": "unreadable: cut off or damaged",
    }
    assert (done["photos"], done["graded"], scores["grade"].count()) == (23, 20, 20)
    assert (done["unmatched"], done["other_files"]) == (["01"], 0)
    assert done["copies"] == [done["edited_copy"]]
    assert Path(done["edited_copy"]).read_text() == "my notes"
    assert scores["model_grade"].equals(scores["grade"])
    houses = scores.dropna(subset="grade")
    assert np.corrcoef(houses["grade"], range(20))[0, 1] > 0.7
    assert houses[list(CHANCES)].sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)
    assert scores.loc["00.JPG", ["lon", "lat", "credit"]].tolist() == [-47.06, -22.91, "'=A"]


def test_scoring_resumes(trained, folder, tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "_SCORED_AT_ONCE", 8)
    out = tmp_path / "scores.csv"

    def score(scorer, to=out, version="1"):
        return scoring.score_folder(folder, to, scorer, version, tmp_path / "memory", Spelling())

    with champion(trained[0], "facade") as stored:

        def interrupted(rows):
            if rows["image"].str.endswith("17.JPG").any():
                raise KeyboardInterrupt
            return stored.predict(rows)

        with pytest.raises(KeyboardInterrupt):
            score(interrupted)
        assert not out.exists()
        shutil.copy(folder / "19.JPG", folder / "00.JPG")
        assert score(stored.predict)["reused"] == 15
        assert score(stored.predict, tmp_path / "anew.csv", "2")["reused"] == 0
        assert out.read_text() == (tmp_path / "anew.csv").read_text()


def test_an_input_is_never_the_scores(folder):
    for photos in (folder, folder / "00.JPG"):
        scoring.check_paths(photos, folder / "scores.csv")
        for name in ("00.JPG", "photos.csv"):
            with pytest.raises(InputError, match="an input"):
                scoring.check_paths(photos, folder / name)


def test_plain_mlflow_takes_paths_and_photos_and_thumbnails_have_no_exif(trained, folder):
    with champion(trained[0], "facade") as stored:
        model = mlflow.pyfunc.load_model(stored.weights.parents[1])
        thumbnails = stored.predictions["thumbnail"].dropna()
    held = "data:image/jpeg;base64," + base64.b64encode((folder / "00.JPG").read_bytes()).decode()
    scores = model.predict(pd.DataFrame({"image": [str(folder / "00.JPG"), held, "data:,x"]}))
    assert scores["probability"][0] == scores["probability"][1] > 0.5
    assert scores["problem"][2].startswith("unreadable")
    assert len(thumbnails)
    for each in thumbnails:
        assert not Image.open(io.BytesIO(base64.b64decode(each.partition(",")[2]))).getexif()


def test_a_folds_grades_do_not_reach_its_model_and_shuffled_ones_show_no_skill(trained):
    workspace, inputs = trained
    params, workshop = read_params(workspace).of("facade"), Workshop(workspace.state / "other")
    tables = dict(MODEL.prepare(inputs, params, None))
    photos = tables["photos"]
    tested = photos["fold"] == 0
    photos.loc[tested, "truth"] = np.random.default_rng(0).permutation(photos["truth"][tested])
    rows = MODEL.train(tables, params, workshop).predictions
    with champion(workspace, "facade") as stored:
        same = ["prediction", "baseline", *CHANCES]
        pd.testing.assert_frame_equal(rows.loc[tested, same], stored.predictions.loc[tested, same])
    assert abs(MODEL.skill(rows)) < 0.2


def test_the_champion_answers_afresh_only_for_groups_that_it_never_saw(trained, table, tmp_path):
    workspace = type(trained[0]).at(shutil.copytree(trained[0].root, tmp_path / "workspace"))
    more = pd.read_csv(generate(table.parent, blocks=4, seed=1)["facades"])
    more["image"] = "facades/" + more["image"]
    # One new block turns out to share a building with an old one, which renames that group.
    more["group"] = "a new " + more["group"]
    old = pd.read_csv(table)
    more.loc[0, "building"] = old.loc[0, "building"] = "the corner house"
    pd.concat([old, more]).to_csv(table, index=False)
    inputs = {"facades": add_files(workspace, "facades", table)[0]}
    register_version(workspace, inputs, name="facade")
    registry = Registry(workspace)
    with (
        champion(workspace, "facade") as old,
        opened(registry, registry.version("facade", 2)) as new,
    ):
        rows = checks.beside(new, old, "champion")
    assert set(new.predictions["image"]) - set(rows["image"]) == set(more["image"][:6])


def test_fine_tuned_networks_vote_and_serve_as_they_were_judged(trained, drawn, tmp_path):
    params = FacadeParams(
        recipe="paper", backbone="test_resnet", pretrained=False, side=32, epochs=1, folds=2
    )
    tables = MODEL.prepare(trained[1], params, None)
    result = MODEL.train(tables, params, Workshop(tmp_path))
    assert [len(each) for each in result.details["losses"]] == [1, 1]
    for name, content in result.weights.items():
        (tmp_path / name).write_bytes(content)
    heads = dict(np.load(tmp_path / scorer.HEADS))
    first = {name: heads[name][:1] for name in ("weights", "mixes", "biases")}
    np.savez(tmp_path / scorer.HEADS, **heads | first | {"limit": np.inf})
    rows = result.predictions.query("fold == 0").head(10)
    scores = scorer.load(tmp_path)(rows.assign(image=f"{drawn.parent}/" + rows["image"]))
    assert scores[list(CHANCES)].to_numpy() == pytest.approx(rows[list(CHANCES)], abs=1e-5)

    sure, leaning = np.eye(5), np.eye(5) * 0.1 + 0.18
    votes = np.array([[leaning[0], sure[3]], [leaning[0], leaning[1]], [sure[4], leaning[2]]])
    assert scorer.decide(votes, vote=True).tolist() == [1, 4]
