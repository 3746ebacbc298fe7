import codecs
import io
import json
import re
from datetime import date, timedelta

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from culicast.cli import app
from culicast.cli.session import session
from culicast.core.errors import InputError, UnreachableError
from culicast.core.outputs import WRITTEN
from culicast.facade.grades import CHANCES
from culicast.facade.maps.corrections import with_corrections
from culicast.facade.maps.intervals import mean_interval
from culicast.facade.scorer import decide

# Four blocks in a row, each about 100 m wide, with streets of 20 m between them.
WEST, SOUTH, SIDE, PITCH = -47.06, -22.9, 0.001, 0.0012
METRE = 1 / 102_500


def blocks(**columns):
    wests = WEST + PITCH * np.arange(4)
    shapes = shapely.box(wests, SOUTH, wests + SIDE, SOUTH + SIDE)
    return gpd.GeoDataFrame(columns or {"area": list("ABCD")}, geometry=shapes, crs=4326)


def photos(block, grades, **columns):
    lon = WEST + PITCH * "ABCD".index(block) + SIDE / 2
    return pd.DataFrame({"grade": grades, "lon": lon, "lat": SOUTH + SIDE / 2, **columns})


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(session, "json", False)
    monkeypatch.setattr(session, "messages", io.StringIO())

    def run(tables, *options, areas=None):
        pd.concat(tables).to_csv("scores.csv", index=False)
        if areas is None or isinstance(areas, gpd.GeoDataFrame):
            (blocks() if areas is None else areas).to_file(areas := "areas.geojson")
        monkeypatch.setattr(session, "results", io.StringIO())
        words = ["--json", "facade", "map", "scores.csv", "--areas", areas, *options]
        app([str(word) for word in words], standalone_mode=False)
        return json.loads(session.results.getvalue())

    return run


def written(name):
    return pd.read_csv(f"scores-map/{name}.csv", dtype={"area": "str"}).set_index("area")


def page(tmp_path, name="map"):
    return BeautifulSoup((tmp_path / f"scores-map/{name}.html").read_text(), "html.parser")


def interval(values):
    values = np.asarray(values, float)
    return mean_interval(values.shape[-1], values.sum(-1), (values**2).sum(-1))


@given(st.integers(0, 60), st.integers(1, 60), st.booleans())
def test_a_shares_interval_is_clopper_pearsons(some, others, flipped):
    poor = others if flipped else some
    expected = binomtest(poor, some + others).proportion_ci()
    assert interval(np.arange(some + others) < poor) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("count", [1, 5, 30, 200])
def test_a_mean_grades_interval_covers_the_truth(count):
    random, scaled = np.random.default_rng(0), np.linspace(0, 1, 5)
    for shares in ([0.05, 0.15, 0.3, 0.3, 0.2], [0.04, 0, 0, 0.96, 0], [0.5, 0, 0, 0, 0.5]):
        low, high = interval(random.choice(scaled, (2000, count), p=shares))
        assert ((low <= scaled @ shares) & (scaled @ shares <= high)).mean() >= 0.945
    low, high = interval([0.5] * count)
    assert 0 < 0.5 - low == pytest.approx(high - 0.5)
    assert high - low < 4 / count


def test_thin_areas_are_unknown_and_nowhere_look_safe(run, tmp_path):
    told = run([photos("A", [1, 2, 3, 4, 5]), photos("B", [5] * 4), photos("C", [5] * 6)])
    areas = written("areas")

    assert (told["areas_known"], told["areas_unknown"], told["visits"]) == (2, 2, 2)
    assert areas.loc["A", ["rank", "mean_grade", "share_poor"]].tolist() == [1, 3, 0.4]
    assert areas.loc["C", "share_poor_high"] > 0.4  # six good facades prove little
    assert areas.loc["C", "mean_grade_low"] < 4
    assert areas.loc[["B", "D"]].filter(regex="rank|priority|share|mean").isna().all(axis=None)
    assert areas["photos_needed"].to_dict() == {"A": 0, "C": 0, "B": 1, "D": 5}
    assert list(written("worklist").index) == ["A", "C"]
    last = json.loads((tmp_path / "scores-map/areas.geojson").read_text())["features"][-1]
    assert [last["properties"][key] for key in ("rank", "share_poor", "newest")] == [None] * 3
    drawn = {
        path.text[0]: path.get("class", [None])[0] for path in page(tmp_path).select("#areas path")
    }
    assert drawn == {"A": "v0-3", "B": "v0--1", "C": "v0-0", "D": None}


def test_rows_stay_off_the_map_by_cause(run):
    good = photos("A", [3] * 5)
    across_the_street = photos("A", [3], lon=WEST - 25 * METRE)
    nearer_to_b = photos("B", [3], lon=WEST + PITCH - 5 * METRE)
    told = run(
        [
            *(good, across_the_street, nearer_to_b),
            photos("A", [1, 9], problem="unlike the training photos"),
            photos("A", [None]),
            photos("A", [1, 1], lon=[None, 0], lat=0),
            photos("A", [1, 1], lon=[WEST - 40 * METRE, 287_000], lat=[SOUTH, 7_465_000]),
            photos("A", [1]).rename(columns={"lon": "lat", "lat": "lon"}),
        ]
    )
    assert list(told["left_off"].values()) == [2, 1, 2, 1, 2]
    assert "--column lon=lat" in told["notes"][0]
    assert written("areas")["photos"].to_dict() == {"A": 6, "B": 1, "C": 0, "D": 0}
    assert written("areas").loc["A", "share_poor"] == 0


def test_a_building_counts_once_and_in_one_area(run):
    twice = photos("A", [5], image="x.jpg")
    told = run(
        [
            photos("A", [1] * 9, building="corner", lon=WEST + SIDE),
            photos("B", [1], building="Corner", lon=WEST + PITCH - 5 * METRE),
            photos("A", [5, 5]),
            *(twice, twice),
            photos("A", [5], building="12"),
            photos("D", [5], building="12"),  # another street's number 12
        ]
    )
    areas = written("areas")
    assert areas["buildings"].to_dict() == {"A": 5, "D": 1, "B": 0, "C": 0}
    assert areas.loc["A", ["photos", "share_poor", "mean_grade"]].tolist() == [14, 0.2, 4.2]
    assert "counted once in each place: 1." in " ".join(told["notes"])


def test_a_models_chances_count_where_its_grades_hide_the_poor(run):
    told = run([photos("A", [3] * 4, p1=0.1, p2=0.2), photos("A", [2])])
    assert told["share_poor_from"] == "p1 + p2"
    assert written("areas").loc["A", "share_poor"] == pytest.approx((4 * 0.3 + 1) / 5)


def test_one_bad_photo_does_not_outrank_solid_evidence(run):
    solid = photos("B", [2] * 8 + [4] * 2, building=["x"] * 3 + list("abcdefg"))
    tables = [photos("A", [1], building="once"), solid, photos("C", [1] * 30 + [3] * 20)]
    run(tables, "--min-photos", 1, "--budget", 2)
    assert list(written("worklist").index) == ["C", "B"]

    told = run(tables, "--by", "building", "--budget", 3)
    assert (told["by"], told["visits"]) == ("building", 3)
    assert written("worklist")["building"].iloc[0] == "x"
    assert set(gpd.read_file("scores-map/worklist.geojson").geom_type) == {"Point"}


def test_equal_house_numbers_are_one_building_only_where_they_are_near(run):
    def at(east, north, building, grade=3):
        lon, lat = WEST + METRE * np.array(east), SOUTH + np.array(north) / 111_195
        return photos("A", [grade] * len(east), lon=lon, lat=lat, building=building)

    tables = [
        at([10, 18, 4], [3, -6, 9], "12"),  # one house, as a phone's position wanders
        at([10], [105], "12", 1),  # the block's other street
        at([97, 128], [50, 50], "Lote 7"),  # facing each other, in two blocks
        at([100, 104, 117], [2, 0, -3], "30A"),  # a corner house, once nearer to the next block
        at([30, 36, 42], [3, 3, 3], ["s/n", "S/N", "snc"]),  # neighbours with no number
        at([250, 280, 310], [5, 5, 5], "Escola Central"),
    ]
    for order in (1, -1):
        run(tables[::order])
        assert written("areas")["buildings"].to_dict() == {"A": 7, "B": 1, "C": 1, "D": 0}
    assert written("areas").loc["A", "share_poor"] == round(1 / 7, 4)
    assert run([at(range(0, 460, 20), [3] * 23, "house")])["buildings"] == 23


@pytest.mark.parametrize("name", ["{}", "Lote {} casa 1", "{}A fundos"])
@pytest.mark.parametrize("east", [(5, 220), (101, 124)])
def test_no_id_joins_photos_inside_two_blocks(run, name, east):
    houses = {"building": [name.format(n) for n in range(8)]}
    houses["lat"] = SOUTH + SIDE * np.linspace(0.1, 0.9, 8)
    sides = zip("AB", (1, 5), east, strict=True)
    tables = [photos(b, [grade] * 8, lon=WEST + x * METRE, **houses) for b, grade, x in sides]
    from_the_street = tables[0].assign(lon=WEST + (east[0] + 9) * METRE)
    assert run([*tables, from_the_street])["buildings"] == 16
    assert written("areas").loc[["A", "B"], "share_poor"].tolist() == [1, 0]


def test_a_photo_from_the_street_counts_in_the_area_that_its_row_names(run):
    nearer_to_b = photos("B", [3] * 3, lon=WEST + PITCH - 5 * METRE, area=["a", "D", "120.5"])
    run([nearer_to_b])
    assert written("areas")["photos"].to_dict() == {"A": 1, "B": 2, "C": 0, "D": 0}


@pytest.mark.parametrize(
    ("thin", "solid"),
    [((0, 5), (12, 100)), ((0, 5), (1, 100)), ((1, 5), (15, 100)), ((5, 5), (40, 50))],
)
def test_thin_evidence_ranks_below_solid_however_poor_the_city(run, thin, solid):
    def graded(block, poor, count, **columns):
        return photos(block, [1] * poor + [5] * (count - poor), **columns)

    run([graded("A", *thin), graded("B", *solid), graded("C", 90, 90)])
    assert list(written("worklist").index) == ["C", "B", "A"]
    houses = [graded("A", 0, 1), graded("B", *solid, building="x"), graded("C", 90, 90)]
    run(houses, "--by", "building", "--budget", 99)
    assert written("worklist").index[-1] == "A"


@pytest.mark.parametrize("marked", [{}, {"model_grade": 4}])
def test_grades_typed_into_the_scores_count(run, marked):
    chances = dict(zip(CHANCES, (0, 0.1, 0.1, 0.6, 0.2), strict=True)) | marked
    tables = [
        photos("A", [4, 4, 4, 1, 5, None], **chances),
        photos("A", [2, None], problem="unlike the training photos"),
        photos("A", [4], problem="not a house", **chances),
    ]
    told = run(tables)
    assert (told["corrected"], told["buildings"]) == (3, 6)
    assert written("areas").loc["A", ["share_poor", "mean_grade"]].tolist() == [0.3833, 3.3333]
    assert written("buildings")["chance_poor"].tolist() == [1, 1, 0.1, 0.1, 0.1, 0]

    run([photos("A", [4] * 5, inspector=4, **chances)], "--column", "grade=inspector")
    assert written("areas").loc["A", "share_poor"] == 0


@pytest.mark.parametrize("digits", [2, 3, 6])
@pytest.mark.parametrize("vote", [False, True])
def test_a_models_own_grade_is_no_correction(vote, digits):
    chances = np.random.default_rng(0).dirichlet(np.ones(5), 2000)
    grades = decide(chances[None], vote)
    scores = pd.DataFrame(chances.round(digits), columns=CHANCES).assign(grade=grades, problem=None)
    for columns in (scores.columns, ["grade", "problem", "p1", "p2"]):
        assert not with_corrections(scores[columns])["corrected"].any()
    scores.loc[:199, "grade"] = grades[:200] % 5 + 1
    found = with_corrections(scores)["corrected"]
    assert found[:200].mean() > 0.9
    assert found.sum() == found[:200].sum()
    assert with_corrections(scores.assign(model_grade=grades))["corrected"].sum() == 200


def test_a_colour_agrees_with_the_figure_as_it_is_rounded(run, tmp_path):
    run([photos("A", [3] * 24 + [2], p1=0, p2=[0.075] * 24 + [0.6])])
    shown = page(tmp_path).select("#areas path")[-1]
    assert re.search(r"poor 10% .* grade 3\.0", shown.text)  # 9.6%, and 2.96
    assert shown["class"][:2] == ["v0-1", "v1-2"]


def test_a_published_map_shows_no_building_beyond_the_worklist(run, tmp_path):
    options = "--by", "building", "--budget", 2
    for more, count in (((), 5), (("--publish", "site"), 2)):
        run([photos("A", [1] * 5)], *options, *more)
        assert page(tmp_path).select_one("#dots path")["d"].count("M") == count


def test_the_page_gives_age_and_credit_and_keeps_text_as_text(run, tmp_path):
    days = [date.today() - timedelta(back) for back in (100, 2200, 2300, -400)]
    imagery = {
        "source": "<b>cam",
        "licence": "CC BY-SA",
        "credit": "=Ana",
        "building": list("abcde"),
    }
    names = blocks(area=list("ABCD"), name=["</script><b>", "b", "c", "d"])
    told = run([photos("A", [2] * 5, taken=[*days, None], **imagery)], areas=names)

    assert written("areas").loc["A", ["age_years", "undated"]].tolist() == [6.0, 2]
    assert "as it is: 2." in told["notes"][0]
    for shown in (page(tmp_path), page(tmp_path, "map.it")):
        assert all(text in shown.text for text in ("<b>cam", "CC BY-SA", "=Ana", "</script><b>"))
        assert "v2-3" in shown.select("#areas path")[-1]["class"]
    assert "</script><b>" in page(tmp_path, "worklist.pt").text
    assert "'=Ana" in (tmp_path / "scores-map/credits.csv").read_text()


def test_a_crews_sheet_has_every_visit_in_its_language(run, tmp_path):
    houses = photos("A", [1] * 1250, building=[f"n{n}" for n in range(1250)])
    told = run([houses, photos("A", [None])], "--by", "building", "--budget", 210)
    sheet = page(tmp_path, "worklist.pt")
    assert told["files"]["worklist_page_pt"] == "scores-map/worklist.pt.html"
    assert [name.text for name in sheet.select(".place b")] == list(written("worklist")["building"])
    assert sheet.h1.text == "Lista de visitas: 210 de um máximo de 210 imóveis"
    for text in ("1 sem nota", "-22.89950, -47.05950", "modelo de linguagem"):
        assert text in sheet.text
    assert "1.250" in page(tmp_path, "map.pt").select_one(".facts").text
    assert "de 2,5 a 3" in page(tmp_path, "map.pt").text


def test_publishing_adds_a_revision_only_for_a_different_map(run, tmp_path):
    sent = [
        run([photos("A", [grade] * 5)], "--publish", "site")["published"] for grade in (3, 3, 1)
    ]
    today, site = date.today(), tmp_path / "site/facade"
    assert sent == [str(site / f"{today}/r{number}") for number in (1, 1, 2)]
    made = {path.name for path in (tmp_path / "scores-map").iterdir()}
    assert made - {path.name for path in (site / f"{today}/r1").iterdir()} == {
        "buildings.csv",
        WRITTEN,
    }
    assert f"url={today}/r2/map.pt.html" in (site / "latest.pt.html").read_text()
    assert pd.read_csv(site / "latest.csv")["mean_grade"].tolist() == [1]


def test_with_no_area_known_there_is_still_a_map(run, tmp_path):
    assert run([photos("A", [1])])["visits"] == 0
    assert "No area has enough photos" in page(tmp_path).text


def test_columns_of_both_files_can_be_named_and_an_id_is_found(run):
    theirs = photos("A", [3] * 5).rename(columns={"grade": "Nota"})
    coded = blocks(CODE=list("wxyz"), CITY="Campinas", AREA=[0.1, 0.2, 0.3, 0.4]).to_crs(31983)
    assert "named by CODE" in run([theirs], "--column", "grade=nota", areas=coded)["notes"][-1]
    assert written("worklist").index[0] == "w"
    run(
        [theirs], "--column=grade=nota", "--column=area=b", areas=blocks(a=list("abcd"), b=range(4))
    )
    assert written("worklist").index[0] == "0"


@pytest.mark.parametrize(
    ("table", "areas", "message"),
    [
        (photos("A", [3, 6]), None, r"scores.csv, row 3 \('6'\): grade must be from 1"),
        (photos("A", [3], p1=20, p2=30), None, "row 2: p1 and p2 must be chances"),
        (photos("A", [3], lon=SOUTH, lat=WEST), None, "look swapped.*--column lon=lat"),
        (photos("A", [3], lon=10), None, r"no row .* \(1 outside every area\)"),
        (photos("A", []), None, "it is empty"),
        (photos("A", [3]), blocks(a=list("abcd"), b=list("wxyz")), "--column area=THEIRS"),
        (photos("A", [3]), blocks(area=list("ABBC")), "areas.geojson, row 3: .* repeats an id"),
    ],
)
def test_bad_input_is_named(run, table, areas, message):
    with pytest.raises(InputError, match=message):
        run([table], areas=areas)


def test_an_input_is_never_overwritten(run):
    with pytest.raises(InputError, match=r"areas\.geojson is an input"):
        run([photos("A", [3])], "--out", ".")


def test_foreign_and_edited_files_are_copied_first(run, tmp_path):
    folder = tmp_path / "scores-map"
    folder.mkdir()
    (folder / "buildings.csv").write_text("years of work")
    (copy,) = run([photos("A", [3] * 5)], areas=blocks(area=["São José", *"BCD"]))["copies"]
    assert (tmp_path / copy).read_text() == "years of work"
    assert (folder / "worklist.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert run([photos("A", [4] * 5)])["copies"] == []

    (folder / "worklist.csv").write_text("visited")
    (tmp_path / "site").write_text("not a folder")
    with pytest.raises(UnreachableError):
        run([photos("A", [4] * 5)], "--publish", "site")
    (copy,) = folder.glob("worklist.edited-*.csv")
    assert copy.read_text() == "visited"
    assert copy.name in session.messages.getvalue()


def test_generated_positions_in_the_campinas_tracts(run, reference_data, tmp_path):
    path = reference_data / "containers/campinas_geo/tracts_2022.geojson"
    tracts = gpd.read_file(path, rows=30)
    spots = tracts.sample_points(10, rng=0).get_coordinates()
    poor = np.random.default_rng(0).random(300) < np.where(spots.index < 3, 0.9, 0.1)
    scores = pd.DataFrame({"grade": np.where(poor, 2, 4), "lon": spots["x"], "lat": spots["y"]})
    told = run([scores], "--budget", 3, areas=path)

    assert (told["photos"], told["areas_known"], told["areas_unknown"]) == (300, 30, 2562)
    assert set(written("worklist").index) == set(tracts["CD_SETOR"][:3])
    html = (tmp_path / "scores-map/map.html").read_text()
    assert len(html) < 1_000_000
    opening, whole, first = (
        np.array(box.split(), float) for box in re.findall(r'data-box="(.+?)"', html)[:3]
    )
    assert opening[2] < whole[2] / 5
    mark = np.array(re.findall(r"translate\((.+?)\)", html)[-1].split(), float)
    for box in (opening, first):
        assert ((box[:2] < mark) & (mark < box[:2] + box[2:])).all()
