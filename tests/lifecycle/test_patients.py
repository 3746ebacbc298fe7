"""A patient's position gives the area, and goes no further."""

import subprocess

import pandas as pd
import pytest

from culicast.core.errors import InputError
from culicast.lifecycle import creation, pipeline, reproduction, revisions
from culicast.lifecycle.inputs.anonymising import anonymise
from culicast.lifecycle.inputs.ingestion import add_input, store, stored
from culicast.lifecycle.inputs.origins import Origin
from culicast.lifecycle.storage import is_input, load_table, save_input
from helpers import MODEL, PROGRAMS


@pytest.mark.parametrize(
    "text",
    [
        "date,host,lon,lat\n2023-08-01,human,-29.314159°W,39.5\n2023-08-01,human,229.314159,39.5",
        "date,host,lon,lat\n2023-08-01,humna,-29.314159,139.314159\n2023-08-01,-29.314159,39.5,",
        "2023-08-01,human,-29.314159,39.5\n",
        "2023-08-01,human,29°18'31.4159 W,39.5/29.314159\n",
    ],
)
def test_no_refusal_quotes_a_position(empty, inputs, tmp_path, text):
    save_input(empty, "areas", inputs["areas"])
    (tmp_path / "cases.csv").write_text(text)
    with pytest.raises(InputError) as caught:
        add_input(empty, "detections", Origin(location=str(tmp_path / "cases.csv")))
    assert "4159" not in str(caught.value)
    assert not [p for p in empty.root.rglob("*") if p.is_file() and b"9.314159" in p.read_bytes()]


def test_stored_positions_leave_the_cache_and_the_remotes(empty, inputs, tmp_path):
    remote = tmp_path / "remote"
    with (empty.root / ".dvc" / "config").open("a") as config:
        config.write(f"['remote \"shared\"']\n    url = {remote}\n")
    located = inputs["detections"].assign(lon=-29.3, lat=39.7)
    store(empty, {"detections": located.head(100)})
    revision = revisions.tag(empty, MODEL)
    push = [PROGRAMS / "dvc", "push", "-r", "shared", "data/detections.parquet.dvc"]
    cache = {"DVC_SITE_CACHE_DIR": str(pipeline.site_cache(empty)), "DVC_NO_ANALYTICS": "1"}
    subprocess.run(push, cwd=empty.root, env=cache, check=True)
    store(empty, {"detections": located})

    deleted = anonymise(empty)
    assert sorted(each["deleted_from"] for each in deleted) == [
        ["cache"],
        ["remote shared", "cache"],
    ]
    left = pd.concat(load_table(p) for p in tmp_path.rglob("*") if p.is_file() and is_input(p))
    assert left["lon"].notna().equals(left["host"] != "human")
    assert len(stored(empty, "detections")) == len(located)
    assert anonymise(empty) == []

    again = creation.create(tmp_path / "again")
    reproduction._restore(empty, revision, again)
    assert len(stored(again, "detections")) == 100
