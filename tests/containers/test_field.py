import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from culicast.containers.field.key_containers import (
    key_containers,
    key_containers_plot,
    reach_curve,
    reach_plot,
)
from culicast.core.cells import parse_column
from culicast.core.errors import InputError
from culicast.core.export import write_csv
from culicast.core.schema import Column, Spelling


def counts(*cells):
    return parse_column(pd.Series(cells, name="pupae"), Column("pupae", "count"), Spelling())


def test_counts_and_answers_mix():
    read = counts(
        "12", "Sim", "NÃO", True, 3.0, "1 097 351", "26-50", "more than 100", "", "NA", "-"
    )
    assert read.fillna(-1).tolist() == [12, 1, 0, 1, 3, 1_097_351, 26, 101, -1, -1, -1]
    assert counts("+", "-").tolist() == [1, 0]


@pytest.mark.parametrize("cell", ["-3", -3.0, "few", "0-5", "2023-07", "none", "1.200", np.inf])
def test_other_cells_are_refused_by_row(cell):
    with pytest.raises(InputError, match=r"^row 1 "):
        counts("4", cell)


def test_signed_numbers_held_as_text_are_not_taken_for_formulas(tmp_path):
    cells = ["-22.5", "-1,5", "+3e-2", "-", "-1+1", "-A1", "+55 19", None]
    table = pd.DataFrame([cells, [-7] * 7 + ["=x"]], dtype=object).T.set_axis(["a", "a"], axis=1)
    write_csv(tmp_path / "out.csv", table)
    written = pd.read_csv(tmp_path / "out.csv", dtype=str, na_filter=False)
    assert written["a"].tolist() == [*cells[:4], "'-1+1", "'-A1", "'+55 19", ""]
    assert written["a.1"].tolist() == ["-7"] * 7 + ["'=x"]


def test_shares_are_worked_out_by_kind():
    kinds = ["can", "can", "can", "drum", None, "drum"]
    rows = pd.DataFrame({"kind": kinds, "pupae": [0, 2, 0, 6, 0, None], "group": list("aabbcc")})
    table = key_containers(rows)
    assert table["kind"].tolist() == ["drum", "can", "(not recorded)"]
    assert table["container_share"].tolist() == [0.2, 0.6, 0.2]
    assert table["pupae_share"].tolist() == [0.75, 0.25, 0]
    assert table["pupae_share_high"].iloc[-1] > 0.5  # two positives cannot rule a kind out
    assert key_containers(rows.assign(pupae=0))["pupae_share"].isna().all()
    alone = key_containers(rows.assign(group="a"))
    assert alone.loc[0, ["pupae_share_low", "pupae_share_high"]].tolist() == pytest.approx([0, 1])


def test_copies_within_a_group_do_not_narrow_the_intervals():
    kind = np.random.default_rng(0).choice(["can", "drum"], 800)
    rows = pd.DataFrame({"kind": kind, "pupae": 1, "group": range(800)})
    copies = pd.concat([rows] * 4)

    def width(rows):
        return key_containers(rows).eval("pupae_share_high - pupae_share_low")[0]

    assert width(copies) == width(rows) == pytest.approx(1.96 / np.sqrt(800), rel=0.1)
    assert width(copies.assign(group=None)) == pytest.approx(width(rows) / 2, rel=0.15)


def test_tied_scores_are_treated_together():
    curve = reach_curve([0.1, 0.9, 0.5, 0.5, 0.7], [1, 6, 3, 0, np.nan])
    assert curve.to_dict("list") == {"treated": [0, 0.25, 0.75, 1], "reached": [0, 0.6, 0.9, 1]}


@settings(max_examples=12)
@given(st.integers(1, 5000), st.floats(0, 1))
def test_a_thinned_curve_stays_near_the_whole_one(rows, floor):
    random = np.random.default_rng(rows)
    scores = random.random(rows).clip(floor)
    pupae = 1 + random.poisson(5 * scores)
    curve = reach_curve(scores, pupae)
    assert len(curve) <= 401
    assert curve.iloc[[0, -1]].to_numpy().tolist() == [[0, 0], [1, 1]]
    treated = scores > np.median(scores)
    reached = np.interp(treated.mean(), curve["treated"], curve["reached"])
    assert reached == pytest.approx(pupae[treated].sum() / pupae.sum(), abs=0.01)


def test_plots_take_any_names_and_many_kinds():
    kinds = [r"$\nonsense{$", *(f"kind {number} " * 20 for number in range(99))]
    table = key_containers(pd.DataFrame({"kind": kinds, "pupae": range(100, 0, -1), "group": None}))
    shares = key_containers_plot(table)
    reach = reach_plot({kinds[0]: reach_curve([1, 2], [0, 1]), "_": reach_curve([1], [0])})
    for figure in (shares, reach):
        figure.savefig(io.BytesIO(), format="svg")
    assert shares.axes[0].get_yticklabels()[0].get_text() == kinds[0]
    assert "85 more, with 72% of the pupae" in shares.get_supxlabel()
    assert len(reach.axes[0].get_legend().get_texts()) == 3
