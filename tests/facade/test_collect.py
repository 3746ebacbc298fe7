import io
import zipfile
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageFilter

from culicast.core.errors import InputError
from culicast.core.schema import FOLDERS
from culicast.facade import collect, shards
from culicast.facade.generate import draw_house
from culicast.facade.groups import deal_folds, join_groups
from culicast.facade.params import FacadeParams
from culicast.facade.prepare import prepare
from culicast.facade.quality import measure
from culicast.lifecycle.creation import create
from helpers import add_files


@pytest.fixture
def workspace(tmp_path):
    return create(tmp_path / "workspace")


@pytest.fixture
def few(table):
    rows = pd.read_csv(table).head(42)
    rows.to_csv(table, index=False)
    return rows


def test_new_photos_cost_only_themselves_and_nothing_private_is_kept(
    workspace, table, few, monkeypatch
):
    few.head(30).to_csv(table, index=False)
    add_files(workspace, "facades", table)
    (first,) = workspace.input_folder("facades").iterdir()
    before, decoded, reduce = first.read_bytes(), [], collect.reduce_photo
    monkeypatch.setattr(collect, "reduce_photo", lambda path: decoded.append(path) or reduce(path))

    draw_house(1, np.random.default_rng(5)).save(table.with_name("01-1.jpg"))
    table.with_name("01-2.jpg").rename(table.with_name("Renamed.JPG"))
    few["image"] = few["image"].replace("01-2.jpg", ".\\renamed.jpg")
    few.assign(owner="Someone", shade=few.index % 3).to_csv(table, index=False, sep=";")
    listed, _ = add_files(workspace, "facades", table)
    assert len(decoded) == 12 + 1
    assert first.read_bytes() == before
    (second,) = set(workspace.input_folder("facades").iterdir()) - {first}
    assert len(zipfile.ZipFile(second).namelist()) == 13 + 1
    assert "pci_shade" in listed
    assert "Someone" not in listed.to_csv()


def test_every_fault_is_named_by_its_row_and_the_last_good_data_stay(workspace, table, few):
    table.with_name("01-1.jpg").unlink()
    cut = table.with_name("01-3.jpg")
    cut.write_bytes(cut.read_bytes()[:-400])
    few.loc[5, "grade"], few.loc[6, "image"] = 7, None
    few.to_csv(table, index=False)
    with pytest.raises(InputError) as error:
        add_files(workspace, "facades", table)
    for told in (
        "row 2 ('01-1.jpg'): the photo is missing",
        "row 4 ('01-3.jpg'): the file is not a photo, or is cut off",
        "row 7 ('7'): grade must be at least 1 and at most 5",
        "row 8: image is empty",
    ):
        assert told in str(error.value)
    assert not workspace.input_file("facades").exists()


def test_copies_and_near_copies_share_a_fold_and_poor_photos_are_warned_of(workspace, table, few):
    house = Image.open(table.with_name("01-1.jpg"))
    edits = {
        "smaller.webp": house.reduce(2),
        "cropped.png": house.crop((8, 0, 160, 112)),
        "turned.jpg": house.rotate(90, expand=True),
        "dark.jpg": ImageEnhance.Brightness(house).enhance(0.12),
        "blurred.jpg": Image.open(table.with_name("03-1.jpg")).filter(ImageFilter.GaussianBlur(3)),
    }
    for name, edit in edits.items():
        edit.save(table.with_name(name))
    table.with_name("copy.jpg").write_bytes(table.with_name("02-1.jpg").read_bytes())
    more = pd.DataFrame({"image": [*edits, "copy.jpg"], "grade": few["grade"][6] % 5 + 1})
    few.loc[[20, 40], "building"] = ["12 High St", "12 HIGH ST"]
    pd.concat([few, more.assign(group=list("abcdef"))]).to_csv(table, index=False)

    listed, warnings = add_files(workspace, "facades", table)
    for told in ("('copy.jpg'): the photo is a dup", "('dark.jpg'): the photo is dark"):
        assert told in warnings
    assert "('blurred.jpg'): the photo is blurred" in warnings
    photos = prepare({"facades": listed}, FacadeParams(), None)["photos"].set_index("image")
    assert photos.loc[["01-1.jpg", *list(edits)[:4]], "group"].nunique() == 1
    assert photos.loc[few["image"][[20, 40]], "group"].nunique() == 1
    assert photos["group"].nunique() == 6
    assert photos.groupby("group")["fold"].nunique().max() == 1
    assert photos.index[photos["truth"].isna()].tolist() == ["02-1.jpg"]  # its two grades tie

    shuffled = prepare({"facades": listed[::-1]}, FacadeParams(), None)["photos"]
    pd.testing.assert_frame_equal(shuffled.set_index("image"), photos)
    with pytest.raises(InputError, match="6 separate groups"):
        prepare({"facades": listed}, FacadeParams(folds=7), None)


@given(st.lists(st.integers(1, 30), min_size=5, max_size=40), st.integers(0, 9))
def test_folds_hold_whole_groups_and_are_as_even_as_those_allow(sizes, seed):
    photos = pd.DataFrame({"group": np.repeat(range(len(sizes)), sizes), "truth": 3})
    folds = deal_folds(photos, 5, seed)
    assert folds.groupby(photos["group"]).nunique().max() == 1
    assert folds.nunique() == 5
    assert np.ptp(folds.value_counts()) <= max(sizes)


def test_each_shard_is_opened_once(tmp_path, monkeypatch):
    parts = ([({"photo": name}, name.encode()) for name in names] for names in ("ace", "bdf"))
    listed = pd.DataFrame([facts for part in parts for facts in shards.write_shard(tmp_path, part)])
    listed.attrs[FOLDERS], opened = [tmp_path], Mock(wraps=zipfile.ZipFile)
    monkeypatch.setattr(zipfile, "ZipFile", opened)
    assert (
        b"".join(shards.read_photos(pd.DataFrame({"photo": list("abcdea")}), listed)) == b"abcdea"
    )
    assert opened.call_count == 2


def test_too_many_photos_are_refused_before_any_is_read(workspace, table, few, monkeypatch):
    monkeypatch.setattr(collect, "MAX_PHOTOS", len(few) - 1)
    with pytest.raises(InputError, match="42 photos, and the limit is 41"):
        add_files(workspace, "facades", table)


def test_bursts_and_photos_from_one_spot_are_joined_and_no_group_gives_a_position():
    random = np.random.default_rng(0)
    house, *others = (draw_house(1, random) for _ in range(5))
    pictures = [house] * 6 + [house.crop((8, 6, 160, 120))] * 6 + others

    def look(picture):
        picture.save(file := io.BytesIO(), "JPEG")
        return measure(file.getvalue())["look"]

    rows = pd.DataFrame({"photo": list("abcdefghijklmnop"), "look": map(look, pictures)})
    rows = rows.assign(group=None, building=[*[None] * 15, "7"], lon=-47.06, lat=np.nan)
    rows.loc[12:, "lat"] = [-22.9, -22.90005, -22.91, -22.91]
    groups = join_groups(rows.astype({"group": "str", "building": "str"}))
    assert groups.tolist() == ["photo a"] * 12 + ["photo m"] * 2 + ["building 7"] * 2


@pytest.mark.parametrize(
    ("ignored", "groups"), [([], 3), (["lon"], 3), (["group"], 6), (["group", "lon"], 2)]
)
def test_house_numbers_do_not_join_the_blocks_that_use_them(ignored, groups, monkeypatch):
    monkeypatch.setattr("culicast.facade.groups.link_near_duplicates", Mock())
    monkeypatch.setattr("culicast.facade.groups.looks", Mock())
    block = np.repeat(range(3), 4)
    rows = pd.DataFrame({"photo": list("abcdefghijkl"), "building": ["10", "10", "12b", "12B"] * 3})
    rows = rows.assign(look="", group=block.astype(str), lat=-22.9)
    rows["lon"] = -47 + 0.002 * block + np.tile([0, 0.0001], 6)
    found = join_groups(rows.assign(**{name: rows[name].where(block < 0) for name in ignored}))
    assert found.nunique() == groups
    assert found.tolist()[::2] == found.tolist()[1::2]
