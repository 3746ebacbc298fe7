"""Files that crash, hang or exhaust the library that reads them."""

import runpy
import signal
import struct
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from culicast.core import isolation
from culicast.core.errors import InputError
from culicast.wnv.granules import list_folder, read_image
from culicast.wnv.granules.damage import isolated
from granule_files import write_geotiff, write_lst, write_ndvi
from helpers import culicast


@pytest.mark.parametrize(
    ("code", "told"),
    [
        ("__import__('os').abort()", "reading it crashes"),
        ("sum(range(10**15))", "does not end"),
        ("bytes(2 << 30)", "too large for the memory"),
    ],
)
def test_a_reader_that_fails_costs_only_its_file(tmp_path, monkeypatch, code, told):
    monkeypatch.setattr(isolation, "CPU_SECONDS", 0.2)
    (tmp_path / "reader.py").write_text(code)
    with pytest.raises(InputError, match=f"^bad.hdf: .*{told}"):
        isolated("bad.hdf", runpy.run_path, tmp_path / "reader.py")


def test_a_child_that_has_ended_is_not_blamed_on_the_next_file(tmp_path):
    isolated("first", Path.exists, tmp_path)
    isolation._idle[-1]._process.send_signal(signal.SIGALRM)
    assert isolated("second", Path.exists, tmp_path) is True


def test_a_granule_that_aborts_its_library_is_named(tmp_path):
    path = write_lst(tmp_path / "in/MOD11A2.A2020001.h18v04.061.hdf", np.full((20, 20), 20))
    content = bytearray(path.read_bytes())
    struct.pack_into(">I", content, 18, 2000)  # the length of the library's version, read blindly
    path.write_bytes(content)
    done = culicast("wnv", "gapfill", path.parent, tmp_path / "out", status=2)
    assert f"{path.name}: it is cut off or corrupt" in done.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (write_ndvi, "MOD13Q1.A2020001.h18v04.061.hdf"),
        (partial(write_geotiff, compress="deflate"), "ndvi_2020-01-01.tif"),
    ],
)
def test_a_garbled_byte_in_packed_values_never_changes_them_unnoticed(tmp_path, write, name):
    random = np.random.default_rng(0)
    path = write(tmp_path / name, random.random((100, 100)).round(2))
    [granule], whole = list_folder(path)[0], path.read_bytes()
    sound = read_image(granule, path, "ndvi").values
    for at in random.integers(len(whole) // 3, len(whole) // 2, 60):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :])
        with suppress(InputError):
            assert np.array_equal(read_image(granule, path, "ndvi").values, sound)
