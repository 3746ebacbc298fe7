from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import pytest
import rasterio
from pyproj import Transformer
from scipy import ndimage

from culicast.core.errors import NotReadyError
from culicast.core.schema import FOLDERS
from culicast.core.steps import Issue
from culicast.wnv.cube.images import as_entries, decode, encode, write_codes
from culicast.wnv.cube.layers import DATED
from culicast.wnv.cube.reading import Cube
from culicast.wnv.cube.sensors import shift_notes
from culicast.wnv.map.canvas import Canvas
from culicast.wnv.map.features import Pixels, Reader, build, with_features
from culicast.wnv.map.lags import Archive, Lags, feature_names
from culicast.wnv.map.params import MapParams

PARAMS, ISSUE = MapParams(), Issue(date(2024, 8, 6))
SENSORS = dict.fromkeys(PARAMS.layers, "unnamed")


def lags_of(images, issue=ISSUE):
    return Archive(Cube(images), SENSORS).lags(issue)


def features(map_inputs, lags):
    random = np.random.default_rng(0)
    lon, lat = random.uniform(-0.3, 0.3, (2, 200)) + np.array([[18.3], [35.8]])
    x, y = Canvas(map_inputs["areas"], PARAMS).pixels(lon, lat)
    return with_features(pd.DataFrame({"x": x, "y": y, "step": 0}), {0: lags}, PARAMS)


def without(images, layer, *starts):
    return images[~((images["layer"] == layer) & images["start"].isin(pd.to_datetime(starts)))]


def test_seventy_lags_reach_back_160_days_from_the_step_before_the_buffer(map_inputs):
    pictures = dict(
        zip(feature_names(PARAMS.layers), lags_of(map_inputs["rasters"]).pictures, strict=True)
    )
    assert (len(pictures), ISSUE.target.start) == (70, date(2024, 8, 12))
    for layer, last in (("lst_day", 20), ("lst_night", 20), ("soil_moisture", 20), ("ndvi", 10)):
        assert pictures[f"{layer}_01"].end == date(2024, 7, 26)
        assert (date(2024, 7, 27) - pictures[f"{layer}_{last}"].start).days == 160


def test_features_are_bilinear_in_each_images_own_grid(map_inputs):
    lags = lags_of(map_inputs["rasters"])
    rows = features(map_inputs, lags)
    for name, picture in zip(feature_names(PARAMS.layers), lags.pictures, strict=True):
        with rasterio.open(picture.path) as image:
            values = image.read(1) // 2 * 2 * image.scales[0] + image.offsets[0]
            to_image = Transformer.from_crs(PARAMS.crs, image.crs, always_xy=True)
            column, row = ~image.transform @ to_image.transform(rows["x"], rows["y"])
        if picture.dry_heights:
            with rasterio.open(picture.dry_heights) as dry:
                values[dry.read(1) > 0] = 0
        expected = ndimage.map_coordinates(values, [row - 0.5, column - 0.5], order=1)
        np.testing.assert_allclose(rows[name], expected, atol=1e-3 * np.ptp(expected))


def test_an_image_that_was_not_yet_published_is_not_seen(map_inputs):
    images = map_inputs["rasters"]
    newest = (images["layer"] == "ndvi") & (images["start"] == "2024-07-11")
    images.loc[newest, "reported"] = pd.Timestamp("2024-08-07")
    lags = lags_of(images)
    assert (lags.late, lags.through) == ({"ndvi": date(2024, 7, 10)}, date(2024, 7, 10))
    assert lags.pictures[60] == lags.pictures[61]
    assert lags_of(images, Issue(date(2024, 8, 7))).late == {}


def test_the_image_before_stands_in_for_a_few_but_not_for_stale_imagery(map_inputs):
    images = map_inputs["rasters"]
    holed = lags_of(without(images, "lst_day", "2024-05-08"))
    assert (holed.stand_ins, holed.late) == (1, {})
    with pytest.raises(
        NotReadyError, match="stale: as of 6 August 2024, day temperature ends on 2 July 2024"
    ):
        lags_of(without(images, "lst_day", "2024-07-19", "2024-07-11", "2024-07-03"))
    with pytest.raises(NotReadyError, match="Too much imagery is missing: there is no NDVI"):
        lags_of(without(images, "ndvi", "2024-04-06", "2024-05-08", "2024-06-09"))
    images.loc[images["start"] >= "2024-06-25", "missing"] = 1.0
    with pytest.raises(NotReadyError, match="stale"):
        lags_of(images)


def with_a_warmer_sensor(images, folder, begins, old_one_ends):
    """Its day temperatures are the old one's plus 4 degrees."""
    cube, layer = Cube(images), DATED["lst_day"]
    twins = images[(images["layer"] == "lst_day") & (images["start"] >= begins)]
    for entry in as_entries(twins):
        with rasterio.open(cube.path(entry.file)) as image:
            warmer = encode(decode(image.read(1), layer) + 4, layer)
        write_codes(folder / f"new-{entry.file}", warmer, entry.grid, layer)
    means = pd.concat([cube.means, (cube.means.loc[twins["file"]] + 4).rename("new-{}".format)])
    means.to_parquet(folder / "means.parquet")
    kept = images[(images["layer"] != "lst_day") | (images["start"] < old_one_ends)]
    both = pd.concat([kept, twins.assign(sensor="noaa-20", file="new-" + twins["file"])])
    both.loc[both["layer"] == "area_means", "file"] = "means.parquet"
    both.attrs[FOLDERS] = [*images.attrs[FOLDERS], str(folder)]
    return both


def test_another_sensors_shift_is_measured_on_the_overlap_and_taken_off(map_inputs, tmp_path):
    images = map_inputs["rasters"]
    mixed = with_a_warmer_sensor(images, tmp_path, "2024-03-01", "2024-06-01")
    lags = lags_of(mixed)
    (note,) = shift_notes(lags.pictures, SENSORS)
    assert "7 images of day temperature came from the sensor noaa-20" in note
    assert "+4.0 °C" in note
    expected = features(map_inputs, lags_of(images))
    np.testing.assert_allclose(features(map_inputs, lags), expected, atol=1e-3, rtol=0)
    means = (Cube(each).by_area("lst_day", "unnamed")["lst_day"] for each in (mixed, images))
    np.testing.assert_allclose(*map(np.sort, means), atol=1e-3)
    assert Cube(mixed).sensors(["lst_day", "ndvi"], "noaa-20") == {
        "lst_day": "noaa-20",
        "ndvi": "unnamed",
    }


def test_a_sensor_with_no_overlap_gives_no_map_and_its_shift_is_reported(map_inputs, tmp_path):
    mixed = with_a_warmer_sensor(map_inputs["rasters"], tmp_path, "2024-03-01", "2024-03-01")
    with pytest.raises(NotReadyError, match=r"from noaa-20, which reads \+[345]\.\d °C against"):
        lags_of(mixed)


def test_daily_files_that_stop_early_in_the_newest_period_are_late(map_inputs):
    images = map_inputs["rasters"]
    newest = (images["layer"] == "soil_moisture") & (images["start"] == "2024-07-19")
    images.loc[newest, "date"] = pd.Timestamp("2024-07-19")
    assert lags_of(images).currency == {
        "imagery_through": "2024-07-19",
        "late_imagery": "soil_moisture",
    }


@pytest.mark.parametrize(
    ("filled", "masked"),
    [((0, 1), False), ((0, 1, 2), True), (range(9, 19), False), (range(9, 20), True)],
)
def test_a_pixel_is_masked_if_it_is_mostly_filled_or_has_long_gone_unseen(
    map_inputs, tmp_path, filled, masked
):
    pictures = []
    for lag, picture in enumerate(lags_of(map_inputs["rasters"]).pictures[:20]):
        pictures.append(replace(picture, path=tmp_path / f"{lag}.tif"))
        codes = np.full(picture.grid.shape, 30000 + (lag in filled), np.uint16)
        write_codes(pictures[-1].path, codes, picture.grid, DATED["lst_day"])
    x, y = Canvas(map_inputs["areas"], PARAMS).pixels(np.array([18.3]), np.array([35.8]))
    forecast = Lags(tuple(pictures), {}, 0), slice(None)
    assert build(Pixels(PARAMS.crs, 250, x, y), [forecast], Reader()).mostly_filled == [masked]
