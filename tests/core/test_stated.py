"""What a file states is read, and no guess fills in for it."""

from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from culicast.core.cells import parse_column, parse_columns
from culicast.core.errors import InputError
from culicast.core.faults import TableError, listed
from culicast.core.schema import Column, Schema, Spelling
from culicast.core.tables import read_table
from culicast.core.units import UNITS


def days(*cells, **spelling):
    parsed = parse_column(pd.Series(cells), Column("date", "date"), Spelling(**spelling))
    return [str(day) for day in parsed.dt.date]


@pytest.mark.parametrize("typed", ["21/06/19", "21.06.19", "21-6-19 10:30"])
def test_a_short_year_may_come_first(typed):
    with pytest.raises(InputError, match="--date-order"):
        days(typed)
    assert days(typed, date_order="ymd") == ["2021-06-19"]
    assert days(typed, date_order="dmy") == ["2019-06-21"]


def test_one_clear_date_settles_the_order_and_a_slip_does_not():
    assert days("21/06/19", "5/07/19") == ["2019-06-21", "2019-07-05"]
    assert days("21/06/19", "99/07/05") == ["2021-06-19", "1999-07-05"]
    with pytest.raises(InputError, match=r"rows 1 .* is not a date"):
        days("5/06/19", "45/06/19", "6/13/19", "17/06/19", "18/06/2019")


@pytest.mark.parametrize(
    ("cell", "zone", "day"),
    [
        ("2022-08-09T23:10:00Z", "Europe/Rome", "2022-08-10"),
        ("2022-08-09 22:00:00.000+00", "Europe/Rome", "2022-08-10"),
        ("2022-01-09 22:30 UTC", "Europe/Rome", "2022-01-09"),
        ("Aug 9, 2022 11:10 PM GMT", "Europe/Rome", "2022-08-10"),
        ("2022-08-10T01:00:00+02:00", "America/Sao_Paulo", "2022-08-09"),
        (datetime(2022, 8, 9, 23, tzinfo=UTC), "Europe/Rome", "2022-08-10"),
        ("2022-08-09 23:10:00 +0000 UTC", "Europe/Rome", "2022-08-10"),
        ("19/08/2022 23h10 (UTC)", "Europe/Rome", "2022-08-20"),
        ("9999-12-31T23:59:59Z", "Europe/Rome", "9999-12-31"),
        ("2022-08-09 23:10", "Europe/Rome", "2022-08-09"),
        ("2022-08-10T00:30:00+02:00", "UTC", "2022-08-10"),
        ("2022-08-10T00:00:00Z", "America/Chicago", "2022-08-10"),
    ],
)
def test_a_time_with_a_zone_falls_on_our_day(cell, zone, day):
    assert days(cell, timezone=zone) == [day]


@given(st.datetimes(datetime(1990, 1, 1), datetime(2030, 1, 1)), st.integers(-44, 48))
def test_any_offset_gives_the_same_day(moment, quarters):
    moment = moment.replace(second=1, tzinfo=UTC)
    typed = moment.astimezone(timezone(timedelta(minutes=15 * quarters))).isoformat()
    local = moment.astimezone(ZoneInfo("Europe/Rome")).date()
    assert days(typed, timezone="Europe/Rome") == [str(local)]


def test_a_header_may_state_the_zone():
    cells = pd.Series(["2022-08-09 23:10", datetime(2022, 8, 9, 23)], name="Date (UTC)")
    parsed = parse_column(cells, Column("date", "date"), Spelling(timezone="Europe/Rome"))
    assert parsed.dt.date.tolist() == [date(2022, 8, 10)] * 2


def test_a_dash_is_negative_only_beside_a_plus():
    def flags(*cells):
        return parse_column(pd.Series(cells), Column("result", "flag"), Spelling()).tolist()

    assert flags("+", "-") == [True, False]
    assert flags("positive", "-")[1] is pd.NA


SCHEMA = Schema(
    "sample",
    (Column("date", "date"), Column("count", "integer", default=1), Column("result", "flag")),
    others=Column("variable", "number"),
)


@pytest.fixture
def read(tmp_path):
    def read(text, **spelling):
        (tmp_path / "t.csv").write_text(text)
        return read_table(tmp_path / "t.csv", SCHEMA, Spelling(**spelling))

    return read


@pytest.mark.parametrize("word", ["-", "n/d", "NA", "\u2014", "null"])
def test_a_word_for_no_value_is_not_the_default(read, word):
    text = f"date,count\n2022-08-01,2\n2022-08-02,{word}\n2022-08-03,\n"
    with pytest.raises(InputError, match=r"row 3 .* could be 0, or 1"):
        read(text)
    assert read(text, values={"count": {word: "0"}})["count"].fillna(-1).tolist() == [2, 0, -1]


def test_a_workbooks_error_is_not_the_default_and_is_no_id(tmp_path):
    book = openpyxl.Workbook()
    for row in (["site", "count"], ["#REF!", 2], ["a", "#DIV/0!"]):
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    schema = Schema("sample", (Column("site"), SCHEMA.column("count")))
    with pytest.raises(TableError, match=r"row 3 .* could be 0, or 1") as caught:
        read_table(tmp_path / "t.xlsx", schema)
    assert caught.value.table["site"].isna().tolist() == [True, False]


def test_the_faults_of_all_columns_come_at_once(read):
    rows = ["2022-08-01,x,yes,1", *["2022-13-45,1,yes,2"] * 7, "2022-08-01,1,maybe,warm"]
    with pytest.raises(TableError) as caught:
        read("date,count,Result,t\n" + "\n".join(rows))
    found = listed(caught.value.faults)
    assert found[["row", "column", "value"]].to_numpy().tolist() == [
        ["2", "count", "x"],
        *([str(row), "date", "2022-13-45"] for row in range(3, 10)),
        ["10", "result", "maybe"],
        ["10", "t", "warm"],
    ]
    assert caught.value.table["date"].dt.date.dropna().tolist() == [date(2022, 8, 1)] * 2


def test_stated_units_are_kept_with_the_table(read):
    table = read("date,Temp (°F),rain\n,,in\n2022-08-01,80,0.2\n2022-08-02,81,0\n")
    assert table.attrs[UNITS] == {"temp_(°f)": "°F", "rain": "in"}


NUMBERS = st.sampled_from(["1", "530", "1.250", "1,5", "2.5", "1,234", "3 mm", "", "x", "1.200,5"])


@given(st.lists(st.lists(NUMBERS, min_size=3, max_size=3), min_size=2, max_size=4))
def test_columns_that_are_parsed_together_do_not_affect_each_other(cells):
    columns = [pd.Series(each, name=f"c{at}") for at, each in enumerate(cells)]
    kind = Column("variable", "number")
    together, faults = parse_columns(columns, kind, Spelling())
    for column, values in zip(columns, together, strict=True):
        (alone,), own = parse_columns([column], kind, Spelling())
        assert values.equals(alone)
        assert [str(f) for f in faults if f.column == column.name] == list(map(str, own))
