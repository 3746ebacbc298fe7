"""Reading a survey, folds, and both recipes, without the lifecycle."""

import json
from functools import cache
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from culicast.containers import blending, folds, scorer
from culicast.containers.coding import Coded
from culicast.containers.generate import survey
from culicast.containers.hits import hits
from culicast.containers.measures import reading_in
from culicast.containers.model import SURVEY
from culicast.containers.params import ContainerParams
from culicast.containers.prepare import prepare, read_values
from culicast.containers.report import evaluate
from culicast.containers.stepwise import stepwise
from culicast.containers.training import train
from culicast.core.errors import InputError
from culicast.core.metrics import AUC, estimate
from culicast.core.model import in_turn
from culicast.core.schema import Spelling
from culicast.core.tables import parse_grid

QUICK = {"folds": 3, "variables": (11,), "candidates": ("logistic",)}
TABLE = survey(900).drop(columns=["mobility", "rain_mm", "temperature_c"])
POSITIVE = TABLE["pupae"] > 0
NARROW = TABLE[["premise", "kind", "other_pupae", "pupae"]]


def prepared(table, spelling=None, **settings):
    grid = pd.read_csv(StringIO(table.to_csv(index=False)), dtype=str, na_filter=False)
    read = parse_grid(grid, SURVEY, spelling or Spelling())
    return prepare({"containers": read}, ContainerParams(**QUICK | settings), None)


def trained(table, **settings):
    return train(prepared(table, **settings), ContainerParams(**QUICK | settings), in_turn)


@cache
def usual():
    return trained(TABLE)


def score(table):
    return scorer.score(json.loads(usual().weights["model.json"]), table)


def kinds_of(table, **options):
    variables = prepared(table, **options)["variables"].set_index("name")
    return variables["left_out"].where(variables["left_out"] != "", variables["kind"]).to_dict()


def test_a_word_among_numbers_is_a_gap_and_is_told_of():
    table = TABLE.astype({"ph": object})
    table.loc[[3, 4, 5], "ph"] = ["about 7", "#DIV/0!", "n/a"]
    told = "Words among numbers count as gaps: 2 in ph (such as 'about 7')."
    assert told in prepared(table)["notes"]["note"].tolist()
    assert not prepared(TABLE)["notes"]["note"].str.contains("among numbers").any()


def test_bare_numbers_beside_units_need_a_unit_in_the_name():
    typed = TABLE["volume_ml"].astype(object).mask(TABLE.index == 0, "2 L")
    assert kinds_of(TABLE.assign(volume_ml=typed))["volume_ml"] == "number"
    with pytest.raises(InputError, match="beside '2 L', so its unit is in doubt"):
        prepared(TABLE.assign(volume_ml=typed).rename(columns={"volume_ml": "Volume"}))


def test_a_workbooks_numbers_stay_whole_beside_text_with_decimal_commas():
    cells = {
        "depth": [7.125, 6.25, np.nan, 8.0],
        "ph": ["7,5", "6,8", "7", ""],
        "pupae": [0, 1] * 2,
    }
    grid = pd.concat([pd.DataFrame(cells, dtype=object)] * 5, ignore_index=True)
    tables = prepare({"containers": parse_grid(grid, SURVEY, Spelling())}, ContainerParams(), None)
    values = read_values(tables["rows"], tables["variables"])
    assert values["depth"][:4].tolist() == pytest.approx([7.125, 6.25, np.nan, 8], nan_ok=True)


def test_size_classes_have_the_papers_bounds():
    volumes = np.array([0, 249, 250, 1000, 1001, 25_000, 25_001, 1e6, 1e6 + 1, np.nan, -1])
    assert list(scorer.size_classes(volumes).codes) == [0, 0, 1, 1, 2, 2, 3, 3, 4, -1, -1]


def test_litres_give_the_same_sizes_and_a_guessed_unit_is_told():
    named = prepared(NARROW.assign(**{"Volume (L)": TABLE["volume_ml"] / 1000}))
    guessed = prepared(NARROW.assign(volume=TABLE["volume_ml"] / 1000))
    assert named["variables"]["millilitres"][0] == guessed["variables"]["millilitres"][0] == 1000
    assert named["notes"].empty
    assert "taken to be in litres" in guessed["notes"]["note"][0]


def test_single_precision_reads_as_it_was_written():
    values, _ = scorer.read(pd.Series([7.2, None, 1e-7], dtype="float32"), {"kind": "number"})
    np.testing.assert_array_equal(values, [7.2, np.nan, 1e-7])


def test_units_in_cells_are_converted():
    typed = pd.Series(["250 ml", "1,5L", "1 097 351", "2 m³", "a lot"])
    values, _ = scorer.read(typed, {"kind": "number", "decimal": ".", **reading_in("l")})
    np.testing.assert_array_equal(values, [0.25, 1.5, 1_097_351, 2000, np.nan])


def test_columns_are_told_apart():
    serial = np.arange(len(TABLE))
    found = kinds_of(
        TABLE.assign(
            ph=TABLE["ph"].astype(object).mask(serial % 9 == 0, "trace").fillna("NA"),
            number=serial + 1,
            label=[f"C-{n}" for n in serial],
            HouseId=serial // 5,
            agent_id=serial % 7,
            visited=[f"2024-01-{1 + n % 9:02}" for n in serial],
            larvae_count=serial % 3,
            city="Campinas",
            chlorine=np.where(serial % 7, serial % 2, np.array(["trace", "<0.1", "?"])[serial % 3]),
            cover=[f"{n % 50}%" for n in serial],
            tank_volume=20_000 + 37 * serial,
        )
    )
    assert {found[name] for name in ("ph", "chlorine", "cover", "tank_volume")} == {"number"}
    assert found["number"] == found["label"] == found["HouseId"] == "an id, or free text"
    assert found["agent_id"] == found["kind"] == "category"
    assert (found["sunlight"], found["visited"]) == ("flag", "a date")
    assert found["larvae_count"].startswith("larvae")
    assert found["city"] == "the same in every row"
    assert not {"larvae", "premise", "stratum", "pupae"} & set(found)


def test_a_tiny_survey_is_told_of_its_ids_and_of_an_empty_group():
    table = pd.DataFrame({"id": range(9), "tag": list("abcdefghi"), "depth": range(0, 90, 10)})
    notes = " ".join(prepared(table.assign(group="", pupae=[0, 0, 1] * 3))["notes"]["note"])
    assert "Left out: id (an id, or free text), tag (an id, or free text)." in notes
    assert "no group or premise" in notes


def test_a_number_that_reads_two_ways_needs_the_decimal_mark():
    table = NARROW.assign(depth=["250", "1.000", "25.000"] * 300)
    with pytest.raises(InputError, match=r"depth has '1.000'.*--decimal"):
        prepared(table)
    assert kinds_of(table, spelling=Spelling(decimal=","))["depth"] == "number"


@settings(max_examples=15)
@given(st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from(".,"), st.booleans())
def test_numbers_read_in_either_notation(hundredths, mark, grouped):
    written = [f"{n / 100:{',' * grouped}.2f}" for n in hundredths]
    if mark == ",":
        written = [text.translate(str.maketrans(".,", ",.")) for text in written]
    values, _ = scorer.read(pd.Series(written), {"kind": "number", "decimal": "."})
    assert values.tolist() == [n / 100 for n in hundredths]


def test_another_spelling_and_order_give_the_same_model_and_keys():
    respelled = TABLE.assign(
        kind=TABLE["kind"].mask(TABLE.index % 2 == 0, " " + TABLE["kind"].str.upper()),
        material=TABLE["material"].replace("metal", "Métal"),
        sunlight=TABLE["sunlight"].map({"yes": "Sim", "no": "Não"}),
        other_pupae=(TABLE["other_pupae"] == "yes").astype(int),
        ph=TABLE["ph"].astype("str").str.replace(".", ","),
        pupae=np.where(POSITIVE, "Yes", "No"),
    )
    shuffled = respelled.sample(frac=1, random_state=0)
    again = trained(shuffled)
    ours = again.predictions.set_axis(shuffled.index[again.predictions["row"]]).sort_index()
    same = ["group", "content", "truth", "fold", "prediction", "baseline"]
    pd.testing.assert_frame_equal(ours[same], usual().predictions[same])
    pd.testing.assert_frame_equal(score(respelled), score(TABLE))
    assert len(again.details["key_containers"]) == TABLE["kind"].nunique()


def test_unknown_rows_leave_gaps():
    table = TABLE.astype({"pupae": object})
    table.loc[[1, 3], "pupae"] = ["NA", None]
    assert prepared(table)["rows"]["row"][:3].tolist() == [0, 2, 4]


def test_unseen_and_empty_cells_are_scored_and_counted():
    odd = TABLE[:3].assign(kind=["canoe", None, "garbage"], ph=["trace", "", 7.0])
    scores = score(odd.assign(volume_ml=[5, np.nan, 1e12]))
    assert scores["probability"].between(0.001, 0.9).all()
    assert (scores["unseen"].tolist(), scores["empty"].tolist()) == ([2, 0, 0], [0, 3, 0])
    assert score(TABLE[:0]).empty
    with pytest.raises(ValueError, match="needs the column 'kind'"):
        score(TABLE.drop(columns="kind"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (NARROW.assign(pupae=0), "only one class"),
        (NARROW.assign(pupae="sim"), "only one class"),
        (pd.concat([NARROW, pd.DataFrame([{"kind": "Total", "pupae": 99}])]), "holds totals"),
        (NARROW.assign(group=TABLE.index % 2), "in 2 groups"),
        (TABLE[["pupae"]].assign(id=TABLE.index), "no column is left"),
        (NARROW.assign(Recount=TABLE["pupae"] * 2), "Recount gives the answer away"),
        (NARROW[:9].reindex(columns=[*NARROW, *map("v{}".format, range(99))]), "101 predictors"),
        (NARROW.assign(pupae="NA"), "no row where pupae is known"),
    ],
)
def test_bad_surveys_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        trained(table)


def test_every_candidate_bears_columns_that_a_fold_sees_empty():
    table = TABLE[["kind", "pupae"]][:500].assign(a=pd.Series([1.5, 2.5]), b=pd.Series(["x"]))
    rows = trained(table, candidates=ContainerParams().candidates).predictions
    assert AUC(rows) > 0.6


def test_shuffled_labels_show_no_skill():
    noise = NARROW.drop(columns="other_pupae").assign(
        pupae=np.random.default_rng(0).permutation(TABLE["pupae"])
    )
    assert estimate(AUC, trained(noise).predictions, 100)["low"] < 0.5


def test_a_trusted_column_is_used():
    assert AUC(trained(TABLE[["pupae"]].assign(Sign=POSITIVE), trusted=("sign",)).predictions) == 1


def test_a_folds_own_labels_do_not_reach_its_predictions(monkeypatch):
    before = usual().predictions
    monkeypatch.setattr(folds, "deal", lambda *_: before["fold"].to_numpy())
    held = before["fold"] == 0
    after = trained(TABLE.assign(pupae=POSITIVE ^ (held & (TABLE.index % 5 == 0)))).predictions
    for column in ("prediction", "baseline", "treat"):
        np.testing.assert_allclose(after[column][held], before[column][held], atol=1e-9)
    assert not np.allclose(after["prediction"][~held], before["prediction"][~held])


def test_copies_stay_together_but_common_values_do_not():
    ungrouped = TABLE.drop(columns="premise")
    first, second = prepared(pd.concat([ungrouped] * 2))["rows"]["group"].to_numpy().reshape(2, -1)
    assert (first == second).all()
    assert len(set(first)) > 0.99 * len(TABLE)
    assert prepared(ungrouped[["location", "pupae"]])["rows"]["group"].is_unique


@given(st.lists(st.tuples(st.integers(0, 30), st.booleans()), min_size=1), st.integers(3, 10))
def test_folds_keep_groups_whole_and_share_out_the_positives(pairs, count):
    rows = pd.DataFrame(pairs, columns=["group", "truth"])
    rows["fold"] = folds.deal(rows, count, 0)
    assert (rows.groupby("group")["fold"].nunique() == 1).all()
    positive = rows[rows["truth"]]
    assert positive["fold"].nunique() == min(count, positive["group"].nunique())


def test_a_sample_keeps_the_prevalence_and_every_row_is_tested():
    rows = trained(survey(4000)[[*NARROW, "volume_ml"]], max_rows=1000).predictions
    assert len(rows) == 4000
    assert rows["prediction"].mean() == pytest.approx(rows["truth"].mean(), rel=0.15)
    assert AUC(rows) > AUC(rows, "baseline") + 0.03
    assert rows.loc[rows["truth"] == 1, "treat"].mean() == pytest.approx(0.8, abs=0.08)


def test_a_blend_drops_noise_and_mends_a_wrong_prevalence():
    random = np.random.default_rng(0)
    true, noise = random.normal(-2, 1.5, (2, 5000))
    rows = pd.DataFrame({"truth": random.random(5000) < expit(true), "weight": 1.0})
    rows["group"] = rows.index
    assert blending.blend(np.column_stack([true, noise]), rows).shares.tolist() == [1, 0]
    mended = blending.blend(2 * true[:, None] + 2, rows)
    assert (mended.intercept, *mended.shares) == pytest.approx((-1, 0.5), abs=0.1)


def test_predictive_values_match_the_papers():
    truth = np.repeat([1, 0], [115, 1703])
    found = hits(truth, np.repeat([1, 0, 1, 0], [93, 22, 455, 1248]), 115 / 1818)
    names = "sensitivity specificity accuracy positive_predictive_value negative_predictive_value"
    assert [round(found[name], 3) for name in names.split()] == [0.809, 0.733, 0.738, 0.17, 0.983]


def test_stepwise_keeps_only_what_matters():
    random = np.random.default_rng(0)
    values = pd.DataFrame(random.uniform(-2, 2, (1500, 3)), columns=["a", "b", "noise"])
    truth = pd.Series(random.random(1500) < expit(values["a"] - values["b"]))
    values["echo"] = values["a"] - values["b"] + random.normal(0, 0.7, 1500)
    assert sorted(stepwise(Coded.of(values, truth, pd.Series(np.ones(1500))))) == ["a", "b"]


def test_the_papers_recipe_gives_its_tables():
    kinds = TABLE["kind"].replace("garbage", "<b>$x_$</b>")
    table = NARROW.assign(kind=kinds, volume_ml=TABLE["volume_ml"])
    result = trained(table, recipe="paper", variables=(2, 3))
    tested = result.predictions
    assert len(tested) == pytest.approx(0.3 * len(TABLE), rel=0.1)
    assert not tested["group"].isin(result.training.drop(tested.index)["group"]).any()
    evaluation = evaluate(tested, {**result.details, "notes": result.notes})
    assert [each["variables"] for each in evaluation.metrics["experiments"]] == [2, 3]
    assert evaluation.metrics["experiments"][-1]["auc"] == pytest.approx(AUC(tested))
    assert all(f"Table {number}" in evaluation.page for number in (2, 3, 4))
    assert "<b>$x" not in evaluation.page


def test_globe_is_refused_with_eggs_and_learned_from_four_columns(reference_data):
    path = reference_data / "containers" / "globe_mhm" / "containers.csv"
    roles = {"pupae": "MosquitoPupae", "group": "SiteId", "kind": "WaterSource"}
    known = [*roles, "countrycode", "elevation", "watersourcetype"]
    names = [*roles.values(), "CountryCode", "Elevation", "WaterSourceType", "MosquitoEggs"]
    grid = pd.read_csv(path, usecols=names, dtype=str, na_filter=False)[::4]
    whole = parse_grid(grid, SURVEY, Spelling(columns=roles))
    params = ContainerParams(folds=3, variables=(4,), candidates=("trees",))

    def learn(columns):
        return train(prepare({"containers": whole[columns]}, params, None), params, in_turn)

    with pytest.raises(InputError, match="--ignore 'MosquitoEggs'"):
        learn([*known, "mosquitoeggs"])
    rows = learn(known).predictions
    assert AUC(rows) > 0.81 > 0.79 > AUC(rows, "baseline")
    assert rows["prediction"].mean() == pytest.approx(rows["truth"].mean(), abs=0.015)
