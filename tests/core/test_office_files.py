"""Files as Italian and Brazilian offices save them."""

import csv
import zipfile
from datetime import date

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from culicast.core import grids
from culicast.core.cells import as_text, parse_column
from culicast.core.errors import InputError
from culicast.core.export import write_csv
from culicast.core.schema import Column, Schema, Spelling
from culicast.core.tables import read_table

SCHEMA = Schema("sample", (Column("site"), Column("volume", "number"), Column("pupae", "count")))
HEADER, ROWS = "site;volume;pupae\n", "NA;1,5;2\nSão José;1.250;0\n007;30;5\n"
EXPECTED = [["NA", 1.5, 2], ["São José", 1250, 0], ["007", 30, 5]]


@pytest.fixture
def read(tmp_path):
    def read(content, schema=SCHEMA, **spelling):
        (path := tmp_path / "città 1.csv").write_text(content, encoding="cp1252")
        return read_table(path, schema, Spelling(**spelling)).to_numpy().tolist()

    return read


def workbook(path, rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(path)
    return path


@pytest.mark.parametrize(
    ("units", "below"),
    [
        (";ml;-\n", ""),
        ("(nome);[litri];n°\n", ""),
        ("", "TOTALE COMPLESSIVO;;7\n"),
        ("", "Total;1.281,5;7\nFonte: SINAN; 2023\nDados sujeitos a revisão\n"),
        ("", ";;7\n"),
        ("", "\nDati provvisori\n* esclusi i tombini\n"),
        ("", "Aggiornato al 31 dicembre 2023\n"),
    ],
)
def test_units_totals_and_notes_are_left_out_and_named(read, caplog, units, below):
    assert read("Vigilância\n\n" + HEADER + units + ROWS + below) == EXPECTED
    assert "città 1.csv, row" in caplog.text


@pytest.mark.parametrize(
    "row", ["total;4;1", "Fonte Nuova;;", "#12;;", "\nP9;;", ";;6", "Obs: rotto;2;1", "L;;"]
)
def test_rows_that_only_look_like_them_stay(read, row):
    assert len(read(HEADER + row + "\n" + ROWS)) == len(read(HEADER + ROWS + row + "\n")) == 4


def test_a_bare_address_is_no_note_where_other_rows_are_as_bare(read):
    assert len(read(HEADER + "P1;;\n" + ROWS + "\nRua das Flores 12;;\nP2;;\n")) == 6


def test_lists_and_bytes_in_other_columns_do_no_harm(tmp_path):
    others = {"tags": [[1, 2], [3]], "shape": [b"\x01\xff", b"\x02"], "ph": ["6,5", "7"]}
    pd.DataFrame({"site": ["NA", "BO"], **others}).to_parquet(tmp_path / "t.parquet")
    assert read_table(tmp_path / "t.parquet", SCHEMA)["site"].tolist() == ["NA", "BO"]


def test_one_columns_decimal_commas_settle_anothers_thousands(read):
    table = "site;volume;ph\na;1.250;{}\nb;530;7\n"
    assert read(table.format("6,5")) == [["a", 1250], ["b", 530]]
    with pytest.raises(InputError, match=r"row 2 \('1.250'\).*--decimal"):
        read(table.format("6"))
    assert read("site;volume;ph\na;1.250;6,5\nb;2.5;7\n") == [["a", 1.25], ["b", 2.5]]


def test_a_unit_that_every_cell_has_is_dropped(read):
    assert read("site;volume\na;12,4 mm\nb;\nc;0 mm\n")[::2] == [["a", 12.4], ["c", 0]]
    with pytest.raises(InputError, match="not a number"):
        read("site;volume\na;5%\nb;0,05\n")


@pytest.mark.parametrize(
    "typed",
    [
        "28/07/2023 10.30.00",
        "28/07/2023 às 10h30",
        "ven 28/07/2023 ore 9:05",
        "sexta-feira, 28 de julho de 2023",
        "28-lug-23",
        "28072023",
        "45135,4375",
    ],
)
def test_dates_in_their_own_words(typed):
    days = parse_column(pd.Series([typed]), Column("date", "date"), Spelling())
    assert days.dt.date.tolist() == [date(2023, 7, 28)]


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    cells = pd.Series(
        [*(date(2023, m, 8) for m in (1, 2, 3)), *(f"{d}/08/2023" for d in (13, 20, 28))]
    )
    with pytest.raises(InputError, match=r"swapped.*--date-order"):
        parse_column(cells, Column("date", "date"), Spelling())
    assert parse_column(cells, Column("date", "date"), Spelling(date_order="dmy")).count() == 6


def test_a_workbook_with_merged_cells_a_total_and_a_note(tmp_path):
    rows = [["Ovitrappole"], ["site", "volume", "pupae"], ["NA", 1.5, 2], [None, 2, 3], [7, 4, 0]]
    rows += [["Totale", None, 5], [], ["Fonte: ASL"]]
    table = read_table(workbook(tmp_path / "a.xlsx", rows, ["A1:C1", "A3:A4"]), SCHEMA)
    assert table.to_numpy().tolist() == [["NA", 1.5, 2], ["NA", 2, 3], ["7", 4, 0]]


def test_zeros_that_were_saved_as_a_formula(read):
    assert read('site;pupae\n="007";1\n') == [["007", 1]]


@given(st.lists(st.text('=+-@;,"\t\n a1', min_size=1).map("{}x".format), min_size=1, max_size=4))
def test_exported_text_starts_no_formula_and_reads_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "exported.csv"
    write_csv(path, pd.DataFrame({"pupae": 1, "site": pd.Categorical(names)}))
    for separator in ",;":
        with path.open(newline="") as file:
            cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    assert read_table(path, SCHEMA)["site"].tolist() == list(map(as_text, names))


def test_small_files_that_unpack_past_the_limits_are_refused(tmp_path, read, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "site"
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(InputError, match=r"limit of .* cells; delete any stray"):
        read_table(tmp_path / "far.xlsx", SCHEMA)
    with pytest.raises(InputError, match="past the limit"):
        read("site" + ";x" * 1_900 + "\n" * 200_000)

    monkeypatch.setattr(grids, "MAX_BYTES", 100_000)
    with zipfile.ZipFile(tmp_path / "packed.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 200_000)
    pd.DataFrame({"site": [" " * 200_000]}).to_parquet(tmp_path / "packed.parquet")
    for name in ("packed.xlsx", "packed.parquet"):
        with pytest.raises(InputError, match="more than the limit"):
            read_table(tmp_path / name, SCHEMA)


def test_a_web_page_that_is_called_a_workbook_is_named(read):
    with pytest.raises(InputError, match="is a web page"):
        read("<html><table><tr><td>site</td></tr></table></html>")
