from datetime import date, datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from culicast.core import grids
from culicast.core.cells import parse_column
from culicast.core.errors import InputError
from culicast.core.export import write_csv
from culicast.core.schema import Column, Schema, Spelling, required
from culicast.core.tables import read_table

SCHEMA = Schema("sample", (required("area"), required("date", "date"), Column("size", "number")))
CLEAN = "area,date,size\nNA,2023-07-28,1.5\n007,2023-08-02,1200\nForlì,2023-08-03,\n"
EXPECTED = pd.DataFrame(
    {
        "area": ["NA", "007", "Forlì"],
        "date": pd.to_datetime(["2023-07-28", "2023-08-02", "2023-08-03"]).as_unit("s"),
        "size": [1.5, 1200, None],
    }
)


@pytest.fixture
def read(tmp_path):
    def read(content, **spelling):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, SCHEMA, Spelling(**spelling))

    return read


def assert_expected(table):
    pd.testing.assert_frame_equal(table.reset_index(drop=True), EXPECTED)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", ",,\n"),
        "Traps, by area and date\n\n" + CLEAN.replace("\n", "\n,,\n\n"),
        CLEAN.replace("007", "area,date,size\n007"),
        " AREA ;Date;Size\nNA;28/07/2023;1,5\n007;2/8/23;1.200,0\n Forlì ;03.08.2023;NA\n",
        'size,x,date,area\n1.5,a,7/28/2023,NA\n"1,200",b,8/2/2023 0:00,007\n,c,8/3/2023,Forlì\n',
        'area,date,size\nNA,28 luglio 2023,1.5\n007,"Aug 2, 2023",1 200\nForlì,20230803,-\n',
        "area,date,size\nNA,45135,1.5\n007,2023-08-02T23:30:00-05:00,1.2e3\nForlì,2023/8/3,\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(read, content):
    assert_expected(read(content))


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("2023")
    for row in (
        ["Traps"],
        [],
        ["Area", "Date", "Size"],
        ["NA", datetime(2023, 7, 28), 1.5],
        ["007", date(2023, 8, 2), "1200"],
        ["Forlì", "2023-08-03"],
    ):
        sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx", SCHEMA)
    assert_expected(table)
    assert list(table.index) == [4, 5, 6]

    book.copy_worksheet(sheet)
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match=r"several sheets.*--sheet"):
        read_table(tmp_path / "book.xlsx", SCHEMA)
    assert_expected(read_table(tmp_path / "book.xlsx", SCHEMA, Spelling(sheet="2023")))


def test_parquet_with_categories_and_an_index(tmp_path):
    EXPECTED.astype({"area": "category"}).set_index("date").to_parquet(tmp_path / "table")
    assert_expected(read_table(tmp_path / "table", SCHEMA))


def test_columns_under_other_names(read):
    renamed = CLEAN.replace("area,date", "Sigla provincia,data")
    assert_expected(read(renamed, columns={"area": "sigla_provincia", "date": "DATA"}))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "table.csv is empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\x81", "is not a CSV"),
        (b"PAR1 cut short", "is damaged"),
        (b"PK\x03\x04 cut short", "is damaged"),
        ('area,date\n"NA,2023-07-28\n', "is damaged"),
        ("area,day\nNA,2023-07-28\n", "lacks the column date .* --column date=THEIRS"),
        ("area,date,Date\nNA,2023-07-28,2023-07-29\n", "more than one column named 'date'"),
        ("Title\narea,date\n\nNA,2023-02-30\n", r"row 4 \('2023-02-30'\): date is not a date"),
        ("area,date\nNA,03/08/2023\n", "day-first or not.*--date-order"),
        ("area,date\nNA,23-08-02\n", "day-first or not"),
        ("area,date\nNA,13/08/2023\nNA,14/08/2023\nNA,08/15/2023\n", "row 4 .* is not a date"),
        ("area;date;size\nNA;2023-07-28;1,234\n", "decimals or thousands.*--decimal"),
        ("area;date;size\nNA;2023-07-28;1,5\nNA;2023-07-28;2.5\n", "as its decimal mark"),
        ("area,date,size\nNA,2023-07-28,1,5\n", "row 2: more cells than the header"),
        ("area,date,size\nNA,2023-07-28,many\n", r"row 2 \('many'\): size is not a number"),
        ("area,date,size\nNA,2023-07-28,1e999\n", "not a finite number"),
    ],
)
def test_what_cannot_be_read_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_settings_settle_what_is_ambiguous(read):
    content = "area;date;size\nNA;03/08/2023;1,234\n"
    assert read(content, date_order="dmy", decimal=",").iloc[0, 1:].tolist() == [
        pd.Timestamp("2023-08-03"),
        1.234,
    ]
    assert read(content, date_order="mdy", decimal=".").iloc[0, 1:].tolist() == [
        pd.Timestamp("2023-03-08"),
        1234,
    ]


def test_signs_beyond_ascii_and_grouped_counts(read):
    assert read("area,date,size\nNA,2023-07-28,\u22128.42\n")["size"].tolist() == [-8.42]
    counts = pd.Series(["3", "1.200", "2.000"])
    assert parse_column(counts, Column("n", "integer"), Spelling()).tolist() == [3, 1200, 2000]
    with pytest.raises(InputError, match="decimals or thousands"):
        parse_column(counts.drop(1), Column("n", "integer"), Spelling())


def test_remarks_are_no_variable(tmp_path):
    (tmp_path / "t.csv").write_text("area,name,Rain mm\nNA,Napoli,2\nBO,Bologna,\n")
    schema = Schema("sample", (required("area"),), others=Column("variable", "number"))
    assert list(read_table(tmp_path / "t.csv", schema)) == ["area", "rain_mm"]


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(grids, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="past the limit"):
        read(CLEAN)


@given(
    st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=6),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d-%b-%Y", "%B %d, %Y"]),
)
def test_dates_are_read_rightly_or_called_ambiguous(days, pattern):
    cells = pd.Series([day.strftime(pattern) for day in days], name="date")
    try:
        outcome = parse_column(cells, Column("date", "date"), Spelling()).dt.date.tolist()
    except InputError as error:
        doubtful = max(day.day for day in days) <= 12 or pattern.endswith("%y")
        outcome = days if "day-first" in str(error) and doubtful else error
    assert outcome == days


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=6), st.booleans(), st.booleans())
def test_numbers_are_read_with_either_mark(numbers, grouped, italian):
    swap = str.maketrans(".,", ",." if italian else ".,")
    cells = pd.Series([format(n, ",.2f" if grouped else ".2f").translate(swap) for n in numbers])
    parsed = parse_column(cells, Column("size", "number"), Spelling())
    assert parsed.tolist() == pytest.approx(numbers, abs=0.0051)


@given(st.text(alphabet='ad,;"\n\r\t 12-/.é\0', max_size=60))
def test_any_text_is_read_or_refused_cleanly(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("area,date,size\n" + text, encoding="utf-8")
    try:
        columns = list(read_table(path, SCHEMA).columns)
    except InputError:
        return
    assert columns == ["area", "date", "size"]


def test_exported_text_is_never_a_formula(tmp_path):
    write_csv(tmp_path / "out.csv", pd.DataFrame({"name": ["=1+1", "@x", "NA"], "n": [-1, 0, 1]}))
    assert (tmp_path / "out.csv").read_text() == "name,n\n'=1+1,-1\n'@x,0\nNA,1\n"
