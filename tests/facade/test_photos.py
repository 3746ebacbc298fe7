import io
import struct
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from culicast.facade import load_photo
from culicast.facade.generate import draw_house
from culicast.facade.photos import UnreadableError, pixels, reduce_photo
from culicast.facade.street.pictures import decode

HOUSE = draw_house(2, np.random.default_rng(0))


def saved(image, kind="JPEG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def gap(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def test_real_files_load_upright_with_their_positions(reference_data):
    folder = reference_data / "photos"
    for row in pd.read_csv(folder / "index.csv").itertuples():
        if row.upright_width * row.upright_height > 9e6:  # slow, and a smaller HEIC has GPS too
            continue
        reduced = reduce_photo(folder / row.file)
        assert reduced.aspect == pytest.approx(row.upright_width / row.upright_height, 0.01)
        position = np.array([reduced.lon, reduced.lat], float)
        assert position == pytest.approx([row.longitude, row.latitude], abs=1e-5, nan_ok=True)
    first, *others = (load_photo(folder / f"orientation_{n}.jpg").reduce(6) for n in range(1, 9))
    assert max(gap(first, other) for other in others) < 2
    assert np.mean(load_photo(folder / "png_grey16.png")) == pytest.approx(127.5, abs=1)
    red, _, blue = np.asarray(load_photo(folder / "jpeg_cmyk.jpg"))[:30].mean((0, 1))
    assert blue > red


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "HEIF"])
def test_a_turned_photo_is_turned_back_once_and_a_cut_one_is_unreadable(kind):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    file = saved(HOUSE.transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes())
    photo = load_photo(file)
    assert (photo.mode, photo.size, dict(photo.getexif())) == ("RGB", HOUSE.size, {})
    assert gap(photo, HOUSE) < 12
    for share in (0, 0.02, 0.5, 0.9):
        with pytest.raises(UnreadableError, match="unreadable"):
            reduce_photo(file[: int(len(file) * share)])


def test_what_lies_under_transparency_is_not_seen():
    hidden = HOUSE.convert("RGBA")
    hidden.putalpha(0)
    assert np.min(load_photo(saved(hidden, "PNG"))) == 255


@given(st.floats(-179, 179), st.floats(1e-3, 89), st.sampled_from("NS"))
def test_positions_keep_their_hemisphere_and_leave_the_reduced_photo(lon, lat, hemisphere):
    def parts(degrees):
        return int(degrees), int(degrees * 60 % 60), round(degrees * 3600 % 60, 4)

    exif = Image.Exif()
    east = "E" if lon >= 0 else "W"
    exif[ExifTags.IFD.GPSInfo] = {1: hemisphere, 2: parts(lat), 3: east, 4: parts(abs(lon))}
    reduced = reduce_photo(saved(HOUSE, exif=exif))
    signed = lat if hemisphere == "N" else -lat
    assert (reduced.lon, reduced.lat) == pytest.approx((lon, signed), abs=1e-5)
    assert not Image.open(io.BytesIO(reduced.jpeg)).getexif()


def test_a_position_that_the_camera_calls_void_is_none():
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = {1: "S", 2: (22, 54, 0), 3: "W", 4: (47, 3, 0), 9: "V"}
    assert reduce_photo(saved(HOUSE, exif=exif)).lon is None


def test_reducing_twice_changes_nothing_and_is_close_to_a_full_decode():
    large = HOUSE.resize((2400, 1800), Image.Resampling.BICUBIC)
    jpeg = reduce_photo(saved(large, quality=95)).jpeg
    assert reduce_photo(jpeg).jpeg == jpeg
    assert gap(pixels(jpeg, 384), large.resize((384, 384), Image.Resampling.BICUBIC)) < 2


def test_sizes_past_the_limits_are_refused_undecoded(tmp_path):
    header = bytearray(saved(HOUSE))
    frame = header.index(b"\xff\xc0")
    header[frame + 5 : frame + 9] = (60_000).to_bytes(2) * 2
    for source, problem in (
        (bytes(header), "too large"),
        (saved(Image.new("1", (9000, 9000)), "PNG"), "too large: .* all but blank"),
        (saved(HOUSE.resize((8, 8))), "too small"),
        (tmp_path / ("x" * 300), "missing"),
    ):
        with pytest.raises(UnreadableError, match=problem):
            load_photo(source)


def test_a_cut_jpeg_with_an_end_marker_is_unreadable_but_a_grey_street_is_not():
    whole = saved(HOUSE)
    with pytest.raises(UnreadableError, match="cut off"):
        reduce_photo(whole[: len(whole) * 3 // 4] + b"\xff\xd9")
    large = saved(HOUSE.resize((4101, 4100)))
    with pytest.raises(UnreadableError, match="cut off"):
        reduce_photo(large[: len(large) * 3 // 4] + b"\xff\xd9")
    grey = HOUSE.copy()
    grey.paste("grey", (0, 80, 160, 120))
    for options in ({}, {"progressive": True}):
        assert gap(load_photo(saved(grey, **options)), grey) < 12


@given(st.integers(12, 120), st.binary(min_size=1, max_size=6))
def test_damaged_tags_never_spoil_a_picture(place, damage):
    exif = Image.Exif()
    exif.update({0x112: 6, 0x11A: 72.0, 0x110: "Phone", 0x8825: {1: "S", 2: (22, 54, 0)}})
    tags = bytearray(exif.tobytes())
    tags[place : place + len(damage)] = damage
    with warnings.catch_warnings(action="ignore"):
        assert reduce_photo(saved(HOUSE, exif=bytes(tags))).aspect in (3 / 4, 4 / 3)


def test_a_resolution_written_as_text_stops_neither_loading_nor_fetching():
    turned, as_text = (
        struct.pack("<HHII", 0x112, 3, 1, 6),
        struct.pack("<HHI4s", 0x11A, 2, 3, b"72"),
    )
    tags = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + turned + as_text + bytes(4)
    file = saved(HOUSE.resize((400, 300)), exif=tags)
    assert load_photo(file).size == decode(file, panorama=False).size == (300, 400)
