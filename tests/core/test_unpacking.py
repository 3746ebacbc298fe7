"""Small files that would take all the memory or time."""

import zipfile

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from culicast.core.errors import InputError
from culicast.core.schema import Column, Schema
from culicast.core.tables import read_cells, read_table

LONG, TIMES = "x" * 2**20, 1_000


def repeated_in_a_workbook(path):
    cell = (
        f'<table:table-cell office:value-type="string"><text:p>{LONG}</text:p></table:table-cell>'
    )
    row = f'<table:table-row table:number-rows-repeated="{TIMES}">{cell}</table:table-row>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{row}</table:table>')


def repeated_in_parquet(path):
    cells = pyarrow.DictionaryArray.from_arrays(np.zeros(TIMES, "int32"), [LONG])
    pyarrow.parquet.write_table(pyarrow.table({"site": cells}), path)


def short_lines_under_a_wide_header(path):
    path.write_text("site" + ",x" * 1_900 + "\na" * 50_000)


@pytest.mark.parametrize(
    "write", [repeated_in_a_workbook, repeated_in_parquet, short_lines_under_a_wide_header]
)
def test_what_unpacks_far_past_its_size_is_refused_by_name(tmp_path, write):
    write(tmp_path / "small")
    with pytest.raises(InputError, match=r"small .*unpacks to more than the limit"):
        read_table(tmp_path / "small", Schema("sample", (Column("site"),)))


def test_a_large_parquet_file_that_fits_is_read(tmp_path):
    sites = np.arange(30_000).astype(str)
    pyarrow.parquet.write_table(pyarrow.table({"site": sites}), tmp_path / "t")
    assert len(read_cells(tmp_path / "t", ["site"])) == len(sites)
