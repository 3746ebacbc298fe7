import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from culicast.containers import generate
from culicast.containers.field import liraa
from culicast.containers.field.indices import survey_indices
from culicast.containers.field.intervals import clustered_rate, clustered_share, lump_size
from culicast.containers.field.survey import read_for_indices
from culicast.core.errors import InputError
from culicast.core.schema import Spelling

SURVEY = """premise,stratum,kind,larvae,pupae
1,Cerâmica,Pneus,sim,6
1,ceramica,caixa d'água,1-25,0
1,Cerâmica,lata,não,0
2,Cerâmica,A2 - tonel,0,0
1,Centro,vaso,0,3
1,Centro,vaso,,
2,Centro,vaso,NA,
"""
PREMISES = """premise,stratum,residents
1,Cerâmica,4
2,Cerâmica,3
3,Cerâmica,5
3,Cerâmica,5
4,Cerâmica,
1,Centro,2
2,Centro,2
3,Centro,2
1,Vila,6
"""


@pytest.fixture
def indices(tmp_path):
    def compute(survey=SURVEY, premises=PREMISES, **columns):
        (tmp_path / "s.csv").write_text(survey)
        (tmp_path / "p.csv").write_text(premises or "")
        notes, listed = [], premises and tmp_path / "p.csv"
        tables = read_for_indices(tmp_path / "s.csv", listed, Spelling(columns=columns), notes)
        return {row["stratum"]: row for row in survey_indices(*tables)}, " ".join(notes)

    return compute


def three(row):
    return [row[f"{name}_index"] for name in ("house", "container", "breteau")]


def test_zeros_that_only_one_file_kept_and_a_row_of_totals_change_nothing(indices):
    padded = re.sub(r"(?m)^(?=\d)", "00", PREMISES)
    assert indices(SURVEY + "Total,,,2,9\n", padded)[0] == indices()[0]


def test_a_worked_survey(indices):
    strata, notes = indices()
    assert {name: three(row) for name, row in strata.items()} == {
        "Cerâmica": [25, 50, 50],
        "Centro": [50, 100, 50],
        "Vila": [0, None, 0],
    }
    slum, centre, empty = (strata[name] for name in ("Cerâmica", "Centro", "Vila"))
    assert (slum["pupae_per_person"], slum["residents"]) == (0.5, 12)
    assert slum["classes"] == dict.fromkeys(liraa.CLASSES, 0) | {"D1": 1, "unclassed": 1}
    assert (centre["unknown_containers"], centre["unknown_premises"]) == (2, 1)
    assert (empty["band"], empty["band_high"]) == ("satisfactory", "risk")
    assert "no result: 2" in notes
    assert "counts once: 1" in notes


def test_columns_that_are_absent_or_named_otherwise(indices):
    survey = "casa,pupae,larvas\na,Sim,1\nB,No,1\n"
    strata, notes = indices(survey, "premise,stratum,residents\nA,x,1\nb,y,1\n", premise="casa")
    assert (three(strata["x"]), three(strata["y"])) == ([100] * 3, [0] * 3)
    assert strata["x"]["pupae_per_person"] is strata["x"]["classes"] is None
    assert "no larvae column (not read: larvas)" in notes
    strata, _ = indices(survey, "casa\na\nb\nc\nd\n", premise="casa", larvae="larvas")
    assert three(strata["all"]) == [50, 100, 50]


def test_yes_among_counts_is_not_one_pupa(indices):
    strata, notes = indices("premise,pupae\n1,yes\n1,40\n", "premise,residents\n1,4\n")
    assert strata["all"]["pupae_per_person"] is None
    assert "row 2 ('yes')" in notes


@pytest.mark.parametrize(
    ("survey", "premises", "message"),
    [
        (SURVEY + "9,Centro,can,0,0\n", PREMISES, r"row 9 \('9'\).*does not list"),
        (SURVEY + "Total,Vila,all,2,8\n1,Vila,can,0,0\n", None, "row 9.*totals"),
        (SURVEY + ",Centro,can,0,0\n", None, "row 9.*premise is empty"),
        (SURVEY + "1,Centro,can,0,-2\n", None, r"s.csv, row 9 \('-2'\)"),
        (SURVEY, PREMISES + "1,Vila,7\n", "rows 10.*11.*two numbers of residents"),
        (SURVEY, PREMISES + "2,Vila,-1\n", "row 11.*0 or more"),
        (SURVEY, PREMISES + "Total,all,7\n2,Vila,1\n", "p.csv, row 11.*totals"),
        (SURVEY, PREMISES + "2,Vila,few\n", "not a number; correct it$"),
        (SURVEY, "premise\n1\n2\n", "lacks the column stratum"),
        ("premise,pupae\n1,0\n", PREMISES, "several strata"),
        ("premise,pupae\n", None, "no rows"),
    ],
)
def test_bad_input_is_named(indices, survey, premises, message):
    with pytest.raises(InputError, match=message):
        indices(survey, premises)


def test_bands_and_classes():
    bands = [liraa.band(index) for index in (0.99, 1, 3.9, 3.91)]
    assert bands == ["satisfactory", "alert", "alert", "risk"]
    kinds = ["a1", "D-2", "B: móvel", "Tyres", "BROMÉLIAS", "caixa d'água", "C shaped pipe", "A12"]
    expected = ["A1", "D2", "B", "D1", "E", *["unclassed"] * 3]
    assert list(map(liraa.container_class, kinds)) == expected
    stops = ["C. Depósitos fixos", "C. d'água", "B. de plástico"]
    assert list(map(liraa.container_class, stops)) == ["C", "unclassed", "unclassed"]


@given(st.integers(1, 80), st.integers(1, 9), st.data())
def test_containers_that_go_together_count_as_one(premises, size, data):
    hits = data.draw(st.integers(0, premises))
    exact = binomtest(hits, premises).proportion_ci()
    found = clustered_share(size * (np.arange(premises) < hits), np.full(premises, size))
    assert found == pytest.approx((hits / premises, *exact))


@pytest.mark.parametrize("level", [0.01, 0.2])
def test_intervals_cover_the_truth_in_clustered_surveys(level):
    random, covered = np.random.default_rng(0), []
    for _ in range(400):
        containers = random.negative_binomial(1, 0.25, 150)  # 3 on average
        positive = random.binomial(containers, random.beta(level, 1 - level, 150))
        _, *share = clustered_share(positive, containers)
        _, *rate = clustered_rate(positive, np.ones(150), lump_size(containers))
        covered.append([share[0] <= level <= share[1], rate[0] <= 3 * level <= rate[1]])
    assert (np.mean(covered, axis=0) >= 0.94).all()


def test_the_indices_command_says_when_it_gives_upper_bounds(command, tmp_path):
    (tmp_path / "s.csv").write_text(SURVEY)
    results, messages = command("indices", "s.csv", json=True)
    centre, slum = json.loads(results)
    assert (three(centre), three(slum)) == ([100, 100, 100], [50, 50, 100])
    assert slum["upper_bounds"]
    assert "upper bounds" in messages
    (tmp_path / "p.csv").write_text(PREMISES)
    results, messages = command("indices", "s.csv", "--premises", "p.csv")
    assert "25.0 (0.6 to 80.6)" in results
    assert "upper bounds" not in messages


def test_the_kinds_command_writes_a_table_and_a_plot_but_not_over_its_input(command, tmp_path):
    (tmp_path / "s.csv").write_text(SURVEY)
    results, _ = command("kinds", "s.csv", "--out", "k.csv", "--plot", "k.svg", json=True)
    top = json.loads(results)[0]
    assert (top["kind"], top["container_share"], top["pupae_share"]) == ("Pneus", 0.2, 6 / 9)
    assert (tmp_path / "k.csv").read_text().splitlines()[1].startswith("Pneus,1,1,6")
    assert "Pneus" in (tmp_path / "k.svg").read_text()
    with pytest.raises(InputError, match="is an input"):
        command("kinds", "s.csv", "--out", tmp_path / "s.csv")
    assert (tmp_path / "s.csv").read_text() == SURVEY


@given(st.floats(0, 5), st.floats(0, 5))
def test_a_figure_as_shown_is_in_its_band(value, end):
    places = liraa.places_to_show(value, end, None)
    assert all(liraa.band(float(f"{n:.{places}f}")) == liraa.band(n) for n in (value, end))


def test_the_indices_command_shows_why_a_band_holds_and_names_unclassed_kinds(command, tmp_path):
    rows = [f"{n},A,{'Lona' if n else 'pneu'},{int(n < 10)}" for n in range(254)]
    rows += [f"{n},B,,{int(n < 1)}" for n in range(104)]
    (tmp_path / "s.csv").write_text("\n".join(["premise,stratum,kind,pupae", *rows]))
    results, messages = command("indices", "s.csv")
    assert re.search(r"3\.94 \(.*\) +risk.*\n.* 0\.96 \(.*\) +satisfactory", results)
    assert "no LIRAa class: Lona (9), (not recorded) (1)." in messages


def test_house_numbers_that_start_again_in_each_block(indices):
    survey = "premise,Quarteirão,pupae\n1,01,3\n1,02,0\n2,02,0\n"
    listed = "premise,block\n1,1\n2,1\n1,2\n2,2\n"
    assert indices(survey, listed, block="Quarteirão")[0]["all"]["house_index"] == 25
    assert indices(survey, None, block="Quarteirão")[0]["all"]["premises"] == 3
    with pytest.raises(InputError, match="--column 'block=Quarteirão'"):
        indices(survey, None)
    with pytest.raises(InputError, match=r"p\.csv lacks the column block"):
        indices(survey, "premise\n1\n2\n", block="Quarteirão")


@pytest.mark.parametrize(
    ("header", "value", "shuffled"),
    [
        *((name, "{}", True) for name in ("BlockID", "N.Quart", "Endereço", "Localidade")),
        ("Onde", "Rua {}", True),
        ("Unidade", "{}", False),
        ("Comunidade", "Vila {}", False),
    ],
)
def test_a_block_is_known_by_its_name_or_its_values(indices, header, value, shuffled):
    rows = [f"{n},{value.format(b)},{int(b == 1 and n < 3)}" for b in range(10) for n in range(10)]
    rows = np.random.default_rng(0).permutation(rows) if shuffled else rows
    survey = "\n".join([f"premise,{header},pupae", *rows])
    with pytest.raises(InputError, match=f"--column '?block={header}.*--ignore"):
        indices(survey, None)
    assert indices(survey, None, block=header)[0]["all"]["house_index"] == 3


def test_one_repeated_number_is_asked_about_until_the_column_is_ignored(command, tmp_path):
    rows = "".join(f"{n},A,0\n" for n in range(100))
    (tmp_path / "s.csv").write_text(f"premise,street,pupae\n{rows}1,B,4\n")
    with pytest.raises(InputError, match="--ignore street"):
        command("indices", "s.csv")
    results, _ = command("indices", "s.csv", "--ignore", "street", json=True)
    assert json.loads(results)[0]["premises"] == 100


def test_columns_about_containers_are_no_blocks(indices):
    table = generate.survey(600)
    numbered = table.assign(premise=table["premise"].str[1:].astype(int))
    numbered["container"] = numbered.groupby("premise").cumcount()
    for each in (numbered, numbered.sample(frac=1, random_state=0), table.sort_values("material")):
        strata, _ = indices(each.to_csv(index=False), None)
        assert sum(row["premises"] for row in strata.values()) == table["premise"].nunique()


def test_yes_and_no_give_shares_of_positive_containers(command, tmp_path):
    (tmp_path / "s.csv").write_text("kind,pupae\nBalde,Sim\nBalde,Não\nPneu,Sim\n")
    (tmp_path / "k.svg").write_text("mine")
    results, messages = command("kinds", "s.csv", "--out", "k.csv", "--plot", "k.svg")
    (copy,) = tmp_path.glob("k.edited-*.svg")
    assert (copy.read_text(), copy.name in messages) == ("mine", True)
    assert "share of positive containers" in results
    assert "Share of all positive containers" in (tmp_path / "k.svg").read_text()
    header = (tmp_path / "k.csv").read_text("utf-8").splitlines()[0]
    assert header.startswith("\ufeffkind,")
    assert ("positive_share" in header, "pupae" in header) == (True, False)
