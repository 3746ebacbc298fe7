"""The Data page tells of the last reading of each source, however it ended."""

import io
from contextlib import suppress

import pandas as pd
import pytest

from culicast.core.errors import InputError
from culicast.lifecycle.inputs.ingestion import read_input, stored
from culicast.lifecycle.inputs.origins import Origin, record_origin


@pytest.fixture
def after_reading(workspace, operator, tmp_path):
    path = tmp_path / "feed.csv"
    record_origin(workspace, "detections", Origin(location=str(path)))

    def read(text):
        path.unlink() if text is None else path.write_text(text)
        with suppress(InputError):
            read_input(workspace, "detections", stored(workspace, "areas"))
        return operator.read("/data").select_one("#detections")

    return read


def test_each_failure_replaces_the_last(after_reading, operator, generated):
    good = generated["detections"].read_text()
    first = good.count("\n") + 1
    bad = "2023-02-30,G01,bird,1\n" * 6 + "2023-08-01,=G99,cat,-2\n"
    card = after_reading(good + bad)
    expected = [(str(first + at), "date", "2023-02-30") for at in range(6)]
    expected += [(str(first + 6), *cell) for cell in (("host", "cat"), ("count", "-2"))]
    expected += [(str(first + 6), "area", "=G99")]
    rows = [list(row.stripped_strings) for row in card.select("details tr")]
    assert "failed" in card.h2.text
    assert all(list(cell) in [row[:3] for row in rows] for cell in expected)
    link = card.select_one("[href$='.csv']")["href"]
    sheet = pd.read_csv(io.BytesIO(operator.get(link).content), dtype=str)
    assert sheet["value"].tolist() == [value.replace("=", "'=") for *_, value in expected]

    for text, cause in (
        (good.replace("date", "day"), "lacks the column date"),
        (None, "not exist"),
    ):
        card = after_reading(text)
        assert "failed" in card.h2.text
        assert cause in card.text
        assert "Checked" in card.text
        assert not card.select("details, a")
    assert operator.get(link).status_code == 404

    card = after_reading(good)
    assert "passed" in card.h2.text
    assert not card.select(".bad")
