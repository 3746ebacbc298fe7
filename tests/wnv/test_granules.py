import os
import shutil
import tracemalloc
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import h5py
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pyproj import Transformer

from culicast.core.errors import InputError
from culicast.sources.granule import SINUSOIDAL, named
from culicast.wnv.granules import (
    ARTIFICIAL,
    OPEN,
    WATER,
    WETLAND,
    images,
    list_folder,
    read_image,
    read_static,
    static,
)
from culicast.wnv.granules.dates import date_in
from granule_files import (
    TILE,
    write_geotiff,
    write_lst,
    write_ndvi,
    write_netcdf,
    write_soil_moisture,
)

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

NAN = np.nan
MODIS_LST = "MOD11A2.A2020001.h18v04.061.2020010000000"
VIIRS_LST = "VJ121A2.A2020001.h18v04.002.2020010000000"
MODIS_NDVI = "MOD13Q1.A2020001.h18v04.061.2020020000000"
VIIRS_NDVI = "VJ113A1.A2020001.h18v04.002.2020020000000"
SOIL = "c_gls_SSM1km_202001010000_CEURO_S1CSAR_V1.1.1"
GREEN = np.full((2, 2), 0.5, np.float32)


def read(path, layer=None):
    granule = named(path.name, lambda: path) if path.is_dir() else list_folder(path)[0][0]
    return read_image(granule, path, layer or granule.layers[0])


def in_this_process(name, function, *arguments):
    return function(*arguments)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return folder


def value_at(raster, lon, lat):
    to_grid = Transformer.from_crs(4326, raster.grid.crs, always_xy=True)
    column, row = ~raster.grid.transform @ to_grid.transform(lon, lat)
    return raster.values[int(row), int(column)]


def refused(path, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read(path)
    assert path.name in str(caught.value)


@pytest.fixture
def folder(tmp_path_factory):
    """Unlike `tmp_path`, not named after the test: a folder's name can give a layer."""
    return tmp_path_factory.mktemp("files")


@pytest.fixture(scope="module")
def real():
    if not (root := os.environ.get("CULICAST_REFERENCE_DATA")):
        pytest.skip("CULICAST_REFERENCE_DATA is not set")
    return Path(root, "wnv")


# Real granules

# From the HDF4 driver of GDAL 3.10: the corner, the pixel's size, how many pixels pass the quality
# rule and their mean, and one pixel's row, column and count.
BY_GDAL = {
    ("MOD13A2.A2016145", "ndvi"): (670117.907, 5608858.446, 926.6254, 40109, 0.7854, 157, 20, 8919),
    ("MOD13A2.A2025129", "ndvi"): (0, 0, 926.6254, 18811, 0.7854, 7, 1167, 8139),
    ("MOD11B2.A2017001", "lst_day"): (
        -4447802.079,
        5559752.599,
        5559.7526,
        2528,
        -6.2414,
        38,
        68,
        13286,
    ),
    ("MOD11B2.A2017001", "lst_night"): (
        -4447802.079,
        5559752.599,
        5559.7526,
        2718,
        -7.7196,
        32,
        50,
        13294,
    ),
    ("MOD11A1.A2020048", "lst_day"): (
        2223901.04,
        6671703.119,
        926.6254,
        53433,
        -6.1413,
        877,
        878,
        12927,
    ),
    ("MOD11A1.A2020048", "lst_night"): (
        2223901.04,
        6671703.119,
        926.6254,
        108046,
        -2.8565,
        185,
        209,
        13716,
    ),
    ("MOD11A1.A2021227", "lst_day"): (
        -7783653.638,
        4447802.079,
        926.6254,
        62900,
        25.0982,
        5,
        102,
        15053,
    ),
    ("MOD11A1.A2021227", "lst_night"): (
        -7783653.638,
        4447802.079,
        926.6254,
        60335,
        17.7002,
        9,
        182,
        14514,
    ),
}


@pytest.mark.parametrize(("name", "layer"), BY_GDAL)
def test_real_hdf4_reads_as_in_gdal(real, name, layer):
    west, north, pixel, kept, mean, row, column, count = BY_GDAL[name, layer]
    raster = read(next(real.glob(f"nasa_granules/{name}*")), layer)
    assert (raster.grid.crs, raster.values.dtype) == (SINUSOIDAL, np.float32)
    assert_allclose(raster.grid.transform[:6], (pixel, 0, west, 0, -pixel, north), atol=1e-3)
    assert np.isfinite(raster.values).sum() == kept
    assert np.nanmean(raster.values) == pytest.approx(mean, abs=1e-4)
    expected = count / 10000 if layer == "ndvi" else count / 50 - 273.15
    assert raster.values[row, column] == pytest.approx(expected, abs=1e-5)


def test_real_whole_tiles_lie_where_their_names_say_and_on_land(real):
    with h5py.File(real / "dem_global_pvlib/Altitude.h5") as file:
        land = file["Altitude"][()] != 255
    granules, notes = list_folder(real / "nasa_granules")
    assert (len(granules), notes) == (6, [])
    for granule in granules[1:]:  # the first is a crop
        raster = read_image(granule, granule.fetch(), granule.layers[0])
        west, north = (int(granule.tile[1:3]) - 18) * TILE, (9 - int(granule.tile[4:])) * TILE
        assert_allclose(raster.grid.bounds, (west, north - TILE, west + TILE, north), atol=0.01)
        rows, columns = np.nonzero(np.isfinite(raster.values))
        x, y = raster.grid.transform @ (columns + 0.5, rows + 0.5)
        lat = y / TILE * 10
        lon = x / TILE * 10 / np.cos(np.radians(lat))
        assert land[((90 - lat) * 12).astype(int), ((180 + lon) * 12).astype(int)].mean() > 0.9


def test_a_real_crop_is_placed_by_its_metadata(real):
    raster = read(next(real.glob("nasa_granules/MOD13A2.A2016145*")))
    nuremberg = value_at(raster, 11.075, 49.45)
    assert nuremberg < np.nanquantile(raster.values, 0.005)


def test_real_viirs_reads_as_in_rasterio(real):
    path = next(real.glob("nasa_granules/VNP13A2*"))
    fields = f'HDF5:"{path}"://HDFEOS/GRIDS/VIIRS_Grid_16Day_VI_1km/Data_Fields/1_km_16_days_'
    with (
        rasterio.open(f"{fields}NDVI") as ndvi,
        rasterio.open(f"{fields}pixel_reliability") as rank,
    ):
        expected = np.where(np.isin(rank.read(1), (0, 1, 2, 3)), ndvi.read(1) / 10000, NAN)
        raster = read(path)
        assert_allclose(raster.values, expected, atol=1e-6)
    with h5py.File(path) as file:
        x, y = (file[f"HDFEOS/GRIDS/VIIRS_Grid_16Day_VI_1km/{axis}Dim"][()] for axis in "XY")
    edges = np.arange(1200)  # these axes give the pixels' corners
    assert_allclose(raster.grid.transform @ (edges, edges), (x, y), atol=0.01)
    assert raster.grid == read(next(real.glob("nasa_granules/MOD13A2.A2025129*"))).grid


def test_real_soil_moisture_reads_as_in_h5py(real):
    granules, _ = list_folder(real / "copernicus_ssm")
    for day, (granule, valid) in enumerate(zip(granules, (27563, 0, 4448), strict=True), 1):
        assert granule.start == granule.end == date(2017, 6, day)
        raster = read_image(granule, granule.fetch(), "soil_moisture")
        with h5py.File(granule.fetch()) as file:
            counts, lon, lat = file["ssm"][0], file["lon"][()], file["lat"][()]
        assert_array_equal(raster.values, np.where(counts <= 200, counts / 2, NAN))
        assert np.isfinite(raster.values).sum() == valid
        centres = np.arange(448) + 0.5
        assert_allclose(raster.grid.transform @ (centres, centres), (lon, lat), atol=1e-8)
        assert (raster.grid.crs, raster.grid.bounds) == ("EPSG:4326", (-1, 41, 3, 45))


def test_lombardys_counts_and_floats_are_both_ndvi_on_one_grid(real):
    from PIL import Image

    granules, _ = list_folder(real / "ndvi_lombardy_2016")
    rasters = [read_image(granule, granule.fetch(), "ndvi") for granule in granules]
    assert [granule.start.timetuple().tm_yday for granule in granules] == list(range(1, 366, 16))
    assert len({raster.grid for raster in rasters}) == 1
    for granule, raster in zip(granules, rasters, strict=True):
        with Image.open(granule.fetch()) as image:
            stored = np.array(image)
        divisor = 1 if granule.start.month == 12 else 10000
        assert_allclose(raster.values, np.where(stored == 32767, NAN, stored / divisor), atol=1e-6)
    lake_como, woods = value_at(rasters[11], 9.285, 46.05), value_at(rasters[11], 9.35, 46.06)
    assert lake_como < 0.3 < 0.7 < woods


# Names


@pytest.mark.parametrize(
    ("name", "layers", "product", "start", "end"),
    [
        (f"{MODIS_LST}.hdf", "lst_day lst_night", "MOD11A2", "01-01", "01-08"),
        (f"{VIIRS_NDVI.lower()}.H5", "ndvi", "VJ113A1", "01-01", "01-16"),
        (f"{SOIL}_cog.zip", "soil_moisture", "SSM1km", "01-01", "01-01"),
        (f"{MODIS_LST}_LST_Night_1km.tif", "lst_night", "MOD11A2", "01-01", "01-08"),
        (f"{MODIS_LST}/LST_Day_1km.tif", "lst_day", "MOD11A2", "01-01", "01-08"),
        ("MOD13A1_NDVI_2020_017.tif", "ndvi", "MOD13A1", "01-17", "02-01"),
        ("MOD11A2.061_LST_Day_1km_doy2020361_aid0001.tif", "lst_day", "MOD11A2", "12-26", "12-31"),
        ("MYD11A1.061_LST_Night_1km_20200102T000000.tif", "lst_night", "MYD11A1", "01-02", "01-02"),
        (
            "MOD13Q1.061__250m_16_days_NDVI_doy2020001000000.tif",
            "ndvi",
            "MOD13Q1",
            "01-01",
            "01-16",
        ),
        ("lst_day_2020-01-01.tif", "lst_day", "", "01-01", "01-08"),
        ("LSTN_20200109.TIFF", "lst_night", "", "01-09", "01-16"),
        ("lst_8_day_night_2020.03.04.tif", "lst_night", "", "03-04", "03-11"),
        ("lst_2020-01-08_day.tif", "lst_day", "", "01-08", "01-15"),
        ("ndvi/2020_01_01.tif", "ndvi", "", "01-01", "01-16"),
        ("LST/night/2020/02/03.tif", "lst_night", "", "02-03", "02-10"),
        ("ndvi/ssm_25-03-2020.nc", "soil_moisture", "", "03-25", "04-01"),
        ("Soil Moisture 2020-1-5.tif", "soil_moisture", "", "01-05", "01-12"),
        ("MOD11A2/ndvi_2020-01-01.tif", "ndvi", "", "01-01", "01-16"),
        ("demo_ndvi_2020001.tif", "ndvi", "", "01-01", "01-16"),
    ],
)
def test_names_give_layers_and_dates(folder, name, layers, product, start, end):
    [granule], notes = list_folder(touch(folder, name))
    assert (granule.name, granule.fetch(), notes) == (name, folder / name, [])
    assert (granule.layers, granule.product) == (tuple(layers.split()), product)
    assert (granule.sensor == "unnamed") == (not product)
    assert (str(granule.start), str(granule.end)) == (f"2020-{start}", f"2020-{end}")


@pytest.mark.parametrize(
    ("name", "layers"),
    [
        ("DEM25.tif", "elevation"),
        ("elevation/N45E009.tif", "elevation"),
        ("Copernicus_DSM_COG_10_N45_00_E009_00_DEM.tif", "elevation"),
        ("IMD_2018_010m_E41N28_03035_v020.tif", "built_up"),
        ("imperviousness.tif", "built_up"),
        ("built_up_2020-01-01.tif", "built_up"),
        ("built_up_worldcover.tif", "built_up"),
        ("U2018_CLC2018_V2020_20u1.tif", "land_cover"),
        ("ESA_WorldCover_10m_2021_v200_N45E009_Map.tif", "land_cover built_up"),
    ],
)
def test_names_give_static_layers(folder, name, layers):
    [granule], _ = list_folder(touch(folder, name))
    assert (granule.layers, granule.start) == (tuple(layers.split()), None)


@given(
    st.dates(date(1982, 1, 1), date(2060, 12, 31)),
    st.sampled_from(["%Y-%m-%d", "%Y_%m_%d", "%Y%m%d", "%Y%m%dt1030", "doy%Y%j", "%Y_%j", "a%Y%j"]),
    st.sampled_from(["{}", "mod11a2.061_{}_aid0001", "ndvi_250m_{}_v2", "tile_12_{}"]),
)
def test_any_date_reads_back(day, spelling, name):
    assert date_in(name.format(day.strftime(spelling)) + ".tif") == day


@pytest.mark.parametrize("name", ["ndvi_25_06_2020_10_07_2020", "ndvi_15-07-2020_001"])
def test_a_day_first_date_is_not_read_from_its_year_on(name):
    with pytest.raises(InputError, match="its date may be"):
        date_in(name)
    assert date_in("ndvi_h18v04_01_2020_07_15") == date(2020, 7, 15)


def test_what_was_derived_from_a_layer_is_not_taken_for_it(folder):
    used = ["dem/dem.tif", "ndvi_2020-07-11.tif"]
    others = ["dem/aspect.tif", "ndvi_anomalia_2020-07-11.tif", "Anomalie/ndvi_2020-07-11.tif"]
    for name in used + others:
        write_geotiff(folder / name, np.ones((2, 2), "f4"))
    granules, notes = list_folder(folder)
    assert [granule.name for granule in granules] == used
    assert sorted(note.partition(":")[0] for note in notes) == sorted(others)


def test_side_files_are_silent_and_other_rasters_are_noted(folder):
    used = "MOD11A2.061_LST_Day_1km_doy2020001_aid0001.tif"
    silent = [f"{used}.aux.xml", f"{used}.ovr", f"{used}.part", f"._{used}", f".old/{used}"]
    silent += ["README.txt", used.replace("LST_Day_1km", "QC_Day")]
    noted = ["MOD09A1.A2020001.h18v04.061.hdf", "MOD13A1_EVI_2020_001.tif", "ndvi.tif"]
    noted += ["MOD13A3_NDVI_2020_001.tif", "ndvi_2020-01-01.vrt", "rain_2020-01-01.tif", "all.zip"]
    noted += [
        used.replace("LST_Day_1km", "Day_view_time"),
        SOIL.replace("km_", "km-NOISE_") + ".tif",
    ]
    touch(folder, used, *silent, *noted)
    (folder / "loop").symlink_to(folder)
    (folder / "ndvi_2020-02-02.tif").symlink_to("nowhere")
    granules, notes = list_folder(folder)
    assert [granule.name for granule in granules] == [used]
    assert {note.partition(": ")[0] for note in notes} == {*noted, "ndvi_2020-02-02.tif"}


def test_a_stamp_changes_with_the_file_or_its_quality_twin(folder):
    names = "MOD11A2_LST_Day_1km_2020_001.tif", "MOD11A2_QC_Day_2020_001.tif"
    stamps = {list_folder(touch(folder, *names))[0][0].stamp}
    for name in names:
        (folder / name).write_text("new")
        stamps.add(list_folder(folder)[0][0].stamp)
    assert len(stamps) == 3


def test_files_that_are_closer_together_cover_less(folder):
    touch(folder, *(f"ssm_2020-03-0{day}.tif" for day in (1, 2, 3, 6)))
    touch(folder, "lst_day_2020-12-26.tif", "lst_day_2021-01-01.tif")
    granules, _ = list_folder(folder)
    assert [(granule.end - granule.start).days + 1 for granule in granules] == [1, 1, 1, 1, 6, 8]


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("ndvi_03-04-2020.tif", "4 March or 3 April.*ndvi_2020-04-03.tif"),
        ("lst_2020-01-01.tif", "day or by night.*lst_day_2020-01-01.tif"),
        ("ndvi_2020-02-30.tif", "no day of the calendar"),
        ("ndvi_2021_366.tif", "no day of the calendar"),
        ("MOD11A2.A2020400.h18v04.061.hdf", "no day of the calendar"),
        ("scene_20200101.tif", "holds no granule"),
    ],
)
def test_unclear_names_are_refused(folder, name, told):
    with pytest.raises(InputError, match=told) as caught:
        list_folder(touch(folder, name))
    assert name in str(caught.value)


def test_sensors_that_only_words_tell_apart_are_not_mixed(folder):
    touch(folder, "modis/lst_day_2020-01-01.tif", "lst_day_terra_2020-01-09.tif")
    assert len(list_folder(touch(folder, "viirs/ndvi_2020-01-01.tif"))[0]) == 3
    with pytest.raises(InputError, match=r"lst_day_2020-01-17.tif are from different sensors"):
        list_folder(touch(folder, "viirs/lst_day_2020-01-17.tif"))


def test_an_empty_or_missing_folder_is_refused(folder):
    for path, told in ((folder, "holds no granule"), (folder / "none", "does not exist")):
        with pytest.raises(InputError, match=told):
            list_folder(path)


def test_variables_and_band_names_give_the_layer_where_the_name_cannot(folder):
    warm = np.full((2, 2), 20, np.float32)
    both = write_netcdf(folder / "lst_2020-01-01.nc", {"lst_day": warm, "lst_night": warm - 9})
    assert_array_equal(read(both, "lst_night").values, warm - 9)
    bands = np.uint16([[[15000, 15000]], [[0, 193]], [[14000, 14000]]])
    tags = {"descriptions": ("LST_Day_1km", "QC_Day", "LST_Night_1km")}
    export = write_geotiff(folder / "MOD11A2_2020_01_01.tif", bands, tags=tags)
    assert_allclose(read(export, "lst_day").values, [[26.85, NAN]])
    assert_allclose(read(export, "lst_night").values, [[6.85, 6.85]])


# Products


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        (f"{MODIS_LST}.hdf", [1, 1, 0, 0, 0, 0]),
        (MODIS_LST, [1, 1, 0, 0, 0, 0]),
        (f"{VIIRS_LST}.h5", [0, 1, 1, 1, 0, 0]),
    ],
)
def test_temperatures_within_two_kelvin_are_kept(folder, name, kept):
    bits = [[0b00_000000, 0b01_000001, 0b10_000001, 0b11_000000, 0b01_000010, 0b01_000011, 64]]
    day = np.array([[21.35] * 6 + [NAN]])
    path = write_lst(folder / name, day, day - 10, qc_day=bits)
    assert_allclose(read(path, "lst_day").values, np.where([[*kept, 0]], 21.35, NAN))
    night = read(path, "lst_night")
    assert_allclose(night.values, day - 10)
    assert night.grid.crs == SINUSOIDAL
    assert_allclose(night.grid.bounds, (0, 5 * TILE - 926.625, 7 * 926.625, 5 * TILE), atol=0.01)


@pytest.mark.parametrize(
    ("name", "marginal"), [(f"{MODIS_NDVI}.hdf", 1), (MODIS_NDVI, 1), (f"{VIIRS_NDVI}.h5", 3)]
)
def test_ndvi_ranked_marginal_or_better_is_kept(folder, name, marginal):
    ranks = np.array([[-4, -1, *range(12)]] * 2)
    path = write_ndvi(folder / name, [[0.0123] * 14, [NAN] * 14], reliability=ranks)
    kept = (ranks >= 0) & (ranks <= marginal) & [[True], [False]]
    assert_allclose(read(path).values, np.where(kept, 0.0123, NAN))


@pytest.mark.parametrize(
    ("field", "flags"),
    [
        ("pixel_reliability", np.uint8([[0, 1, 2, 255]])),
        ("VI_Quality", np.uint16([[0, 1, 2, 1 << 14]])),
    ],
)
def test_a_geotiffs_quality_twin_is_used(folder, field, flags):
    name = "MOD13Q1.061__250m_16_days_{}_doy2020001_aid0001.tif"
    path = write_geotiff(folder / name.format("NDVI"), np.int16([[5000] * 4]))
    twin = write_geotiff(folder / name.format(field), flags, nodata=0)
    assert_array_equal(read(path).values, [[0.5, 0.5, NAN, NAN]])
    write_geotiff(twin, flags, corner=(10, 46))
    refused(path, "on another grid")
    twin.write_bytes(b"")
    refused(path, f"quality file {twin.name}")


def test_soil_moisture_is_the_same_from_netcdf_and_zip(folder):
    per_cent, flags = [[0, 37.5, 100], [NAN] * 3], np.array([241, 251, 255])
    netcdf, zipped = (
        read(write_soil_moisture(folder / f"{SOIL}{suffix}", per_cent, flags=flags))
        for suffix in (".nc", "_cog.zip")
    )
    assert_array_equal(netcdf.values, per_cent)
    assert_array_equal(zipped.values, per_cent)
    assert netcdf.grid == zipped.grid


def test_threads_read_hdf4_at_once(folder):
    paths = [
        write_lst(folder / str(n) / f"{MODIS_LST}.hdf", np.full((50, 50), n + 0.05))
        for n in range(8)
    ]
    with ThreadPoolExecutor(4) as pool:
        means = [raster.values.mean() for raster in pool.map(read, paths * 10)]
    assert_allclose(means, (np.arange(80) % 8) + 0.05, atol=1e-4)


def test_a_granule_takes_little_more_memory_than_its_values(folder, monkeypatch):
    monkeypatch.setattr(images, "isolated", in_this_process)
    path = write_ndvi(folder / f"{MODIS_NDVI}.hdf", np.full((2400, 2400), 0.5))
    tracemalloc.start()
    size = read(path).values.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2.6 * size


# Plain files


@pytest.mark.parametrize(
    ("name", "stored", "options", "expected"),
    [
        ("lst_day", np.float32([21.5, 0, -9999]), {}, [21.5, 0, NAN]),
        ("lst_day", np.float64([300, 0, 0, 0, 0, -1.7e308]), {}, [26.85, *[NAN] * 5]),
        ("lst_day", np.float32([300, -100]), {"nodata": -100}, [26.85, NAN]),
        ("lst_day", np.float32([20, 20, 20, 20, 500, -273.15]), {}, [20, 20, 20, 20, 500, NAN]),
        ("lst_day", np.uint16([15000, 0]), {}, [26.85, NAN]),
        ("lst_day", np.float32([15000, 0]), {}, [26.85, NAN]),
        ("lst_day", np.uint16([0, 0]), {}, [NAN, NAN]),
        ("lst_day", np.uint16([15000, 0]), {"scales": [0.02]}, [26.85, NAN]),
        ("lst_day", np.uint16([15000, 0]), {"scales": [0.02], "offsets": [-273.15]}, [26.85, NAN]),
        ("lst_day", np.float32([300, NAN]), {"scales": [0.02]}, [26.85, NAN]),
        ("lst_day", np.int16([2150, -300]), {"scales": [0.01]}, [21.5, -3]),
        ("lst_day", np.float32([68, 104, -9999]), {"units": ["°F"]}, [20, 40, NAN]),
        ("lst_day", np.int16([680]), {"units": ["degrees_Fahrenheit"], "scales": [0.1]}, [20]),
        ("lst_day", np.float32([20]), {"units": ["K"]}, [20]),
        ("lst_day", np.uint16([15000]), {"units": ["K"]}, [26.85]),
        ("ndvi", np.int16(range(-99, 99)), {}, np.arange(-99, 99) / 10000),  # snow
        ("MOD11A2_LST_Day", np.float32([21.5, NAN]), {}, [21.5, NAN]),
        ("ndvi", np.float32([0.5, -0.1, np.inf]), {}, [0.5, -0.1, NAN]),
        ("ndvi", np.int16([5000, -999, -3000]), {}, [0.5, -0.0999, NAN]),
        ("ndvi", np.int16([50, -3000]), {"scales": [10000]}, [0.005, NAN]),
        ("ndvi", np.float32([0.5, 0]), {"scales": [0.0001]}, [0.5, 0]),
        (
            "ndvi",
            np.uint8([150, 255]),
            {"scales": [0.004], "offsets": [-0.1], "nodata": 255},
            [0.5, NAN],
        ),
        ("ssm", np.float32([37.5, 0]), {}, [37.5, 0]),
        ("ssm", np.uint8([37, 255]), {}, [37, NAN]),
        ("ssm", np.uint8([75, 251]), {"scales": [0.5]}, [37.5, NAN]),
        (SOIL.replace("km_", "km-SSM_"), np.uint8([75, 251]), {}, [37.5, NAN]),
        (SOIL, np.float32([150, 251]), {}, [75, NAN]),
    ],
)
def test_units_follow_from_tags_type_and_values(folder, name, stored, options, expected):
    tags = {key: value for key, value in options.items() if key != "nodata"}
    path = folder / f"{name}_2020-01-01.tif"
    write_geotiff(path, stored[None], tags=tags, nodata=options.get("nodata"))
    assert_allclose(read(path).values[0], expected, atol=1e-4)


@given(
    st.lists(st.floats(-40, 65).filter(lambda value: abs(value) > 0.01), min_size=1, max_size=9),
    st.sampled_from([(1, 0, np.float32), (1, 273.15, np.float64), (50, 273.15, np.uint16)]),
)
def test_any_temperatures_read_back_from_any_unit(tmp_path_factory, celsius, unit):
    factor, offset, dtype = unit
    stored = ((np.array([celsius]) + offset) * factor).astype(dtype)
    path = write_geotiff(tmp_path_factory.getbasetemp() / "lst_day_2020-01-01.tif", stored)
    assert_allclose(read(path).values, [celsius], atol=0.021)


@pytest.mark.parametrize(
    ("name", "stored", "tags", "told"),
    [
        ("lst_day", np.int16([2150, 1800]), {}, "not clearly degrees Celsius or kelvin"),
        ("lst_day", np.int16([280, 290]), {"units": ["°C"]}, "not clearly degrees Celsius;"),
        ("ndvi", np.uint8([180, 200]), {}, "not clearly NDVI"),
        ("ssm", np.float32([0.2, 0.35]), {}, "not clearly per cent"),
        ("ssm", np.uint8([40, 50, 60, 70, 180]), {}, "not clearly per cent"),
        (SOIL, np.float32([40, 50]), {}, "may be per cent or"),
    ],
)
def test_unclear_units_are_refused(folder, name, stored, tags, told):
    refused(write_geotiff(folder / f"{name}_2020-01-01.tif", stored[None], tags=tags), told)


@pytest.mark.parametrize(
    ("name", "usual", "fill"),
    [("lst_day", 28, 0), ("ndvi", 0.5, -1), ("ndvi", 5000, -999), ("ssm", 40, 0)],
)
def test_a_fill_that_could_be_a_value_must_be_declared(folder, name, usual, fill):
    path, values = folder / f"{name}_2020-01-01.tif", np.full((10, 10), usual, "f4")
    values[:2] = fill
    refused(write_geotiff(path, values), f"20 pixels are exactly {fill},")
    assert np.isnan(read(write_geotiff(path, values, nodata=fill)).values).sum() == 20
    values[2:4] = np.linspace(fill, usual, 20).reshape(2, 10) * 0.2 + fill * 0.8 + usual / 500
    values[4] = fill + usual / 500
    assert np.isfinite(read(write_geotiff(path, values)).values).all()


def test_a_south_up_file_is_flipped_and_its_mask_applies(folder):
    path = folder / "odd #1 what? é!" / "ndvi_2020-01-01.tif"
    write_geotiff(path, np.float32([[0.1, 0.2], [0.3, 0.4]]), transform=Affine(1, 0, 9, 0, 1, 44))
    with rasterio.open(path, "r+") as file:
        file.write_mask(np.array([[False, True], [True, True]]))
    raster = read(path)
    assert_allclose(raster.values, [[0.3, 0.4], [NAN, 0.2]])
    assert raster.grid.transform == Affine(1, 0, 9, 0, -1, 46)


def test_the_modis_grid_is_known_under_earth_engines_label(folder):
    path = folder / "ndvi_2020-01-01.tif"
    write_geotiff(path, GREEN, (0, 5 * TILE), TILE / 4800, "+proj=sinu +datum=WGS84")
    assert read(path).grid == read(write_ndvi(folder / f"{MODIS_NDVI}.hdf", GREEN)).grid


# Bad files


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"crs": None}, "no CRS"),
        ({"transform": None}, "no georeferencing"),
        ({"corner": (500_000, 5_000_000), "pixel": 250}, "in degrees, but.*looks like metres"),
        ({"crs": "EPSG:32632"}, "in metres, but.*looks like degrees"),
        ({"transform": Affine(0.01, 0.002, 9, 0.002, -0.01, 46)}, "rotated"),
        ({"values": [GREEN, GREEN]}, "2 bands"),
    ],
)
def test_misplaced_or_unclear_geotiffs_are_refused(folder, options, told):
    refused(write_geotiff(folder / "ndvi_2020-01-01.tif", **{"values": GREEN, **options}), told)


def test_unclear_netcdf_is_refused(folder):
    refused(write_netcdf(folder / "ndvi_2020-01-01.nc", {"ndvi": [GREEN, GREEN]}), "2 times")
    refused(write_netcdf(folder / "ndvi_2020-01-02.nc", {"a": GREEN, "b": GREEN}), "holds a, b")


@pytest.mark.parametrize(
    ("name", "side", "told"),
    [
        ("ndvi_2020-01-01", 200_000, "more than the limit"),
        ("ndvi_2020-01-01", 19_000, "declares 361,000,000 pixels"),
        ("land_cover", 200_000, "declares 40,000,000,000 pixels"),
    ],
)
def test_a_small_file_with_a_huge_grid_is_refused_before_it_is_read(folder, name, side, told):
    path, transform = folder / f"{name}.tif", Affine(1e-5, 0, 9, 0, -1e-5, 46)
    shape = {"width": side, "height": side, "count": 1, "dtype": "float32"}
    rasterio.open(path, "w", crs=4326, transform=transform, sparse_ok=True, **shape).close()
    with pytest.raises(InputError, match=f"{path.name}: .*{told}"):
        read(path) if "ndvi" in name else mosaic(folder, name)


def write_classic_netcdf(path, values):
    rasterio.shutil.copy(write_geotiff(path.with_name(".source"), values), path, driver="netCDF")
    return path


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (write_geotiff, "ndvi_2020-01-01.tif"),
        (write_classic_netcdf, "ndvi_2020-01-01.nc"),
        (write_ndvi, f"{MODIS_NDVI}.hdf"),
        (write_ndvi, f"{VIIRS_NDVI}.h5"),
        (write_soil_moisture, f"{SOIL}.nc"),
        (write_soil_moisture, f"{SOIL}_cog.zip"),
    ],
)
def test_damaged_files_are_refused(folder, write, name):
    path = write(folder / name, np.random.default_rng(0).random((80, 80)))
    assert np.isfinite(read(path).values).all()
    whole = path.read_bytes()
    for content, told in (
        (whole[: len(whole) * 9 // 10], "cut off or corrupt"),
        (whole[: len(whole) // 3], "cut off or corrupt"),
        (whole[:4] + b"\xff" * 500, "cut off or corrupt"),
        (b"<html>Log in</html>", "web page"),
        (b"", "empty"),
    ):
        path.write_bytes(content)
        refused(path, told)


def test_another_product_is_refused(folder):
    ndvi = write_ndvi(folder / f"{MODIS_NDVI}.hdf", GREEN)
    refused(ndvi.rename(folder / f"{MODIS_LST}.hdf"), "holds MOD13Q1, not MOD11A2")
    refused(write_ndvi(folder / MODIS_NDVI, GREEN).rename(folder / MODIS_LST), "another product")
    refused(write_netcdf(folder / f"{SOIL}.nc", {"t2m": GREEN}), "another product")
    with zipfile.ZipFile(folder / f"{SOIL}.zip", "w") as archive:
        archive.writestr("notes.txt", "")
    refused(folder / f"{SOIL}.zip", "not a zip of one day's soil moisture")


def test_references_to_other_files_are_not_followed(folder):
    other = write_geotiff(folder / "other.tif", GREEN)
    rasterio.shutil.copy(other, folder / "ndvi_2020-01-01.tif", driver="VRT")
    refused(folder / "ndvi_2020-01-01.tif", "VRT")
    with rasterio.open(shutil.copy(other, folder / "ndvi_2020-01-02.tif"), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=str(other))
    refused(folder / "ndvi_2020-01-02.tif", "refers to another file")
    for path in (
        write_ndvi(folder / f"{VIIRS_NDVI}.h5", GREEN),
        write_soil_moisture(folder / f"{SOIL}.nc", GREEN),
    ):
        with h5py.File(path, "r+") as file:
            file["elsewhere"] = h5py.ExternalLink("other.h5", "/")
        refused(path, "refers to other files")


# Static layers


def mosaic(folder, layer, bounds=(9, 45.9, 9.1, 46)):
    files = [(granule, granule.fetch()) for granule in list_folder(folder)[0]]
    return read_static([file for file in files if layer in file[0].layers], layer, bounds)


def test_tiles_of_elevation_join_and_keep_their_values(folder):
    write_geotiff(folder / "dem_west.tif", np.int16([[1, 2], [3, -32768]]), (9, 46), 0.1)
    write_geotiff(folder / "dem_east.tif", np.float32([[5], [6]]), (9.2, 46), 0.1)
    write_geotiff(folder / "dem_far.tif", np.float32([[7]]), (20, 46), 0.001)
    raster = mosaic(folder, "elevation", (9.01, 45.81, 9.39, 45.99))
    assert_array_equal(raster.values, [[1, 2, 5, NAN], [3, NAN, 6, NAN]])
    assert raster.grid.crs == "EPSG:4326"
    assert_allclose(raster.grid.bounds, (9, 45.8, 9.4, 46))


@pytest.mark.parametrize("south_up", [False, True])
def test_a_projected_slope_lands_in_place_whatever_the_pieces(folder, monkeypatch, south_up):
    to_laea = Transformer.from_crs(4326, 3035, always_xy=True)
    west, north = to_laea.transform(8.95, 46.05)
    rows, columns = np.indices((500, 400)) + 0.5
    transform = Affine(50, 0, west, 0, -50, north)
    if south_up:
        transform @= Affine(1, 0, 0, 0, -1, 500)
    x, y = transform @ (columns, rows)
    metres = (x - west + 2 * (north - y)) / 50
    write_geotiff(folder / "elevation.tif", metres, crs="EPSG:3035", transform=transform)
    monkeypatch.setattr(static, "_PIECE", 64)
    monkeypatch.setattr(static, "isolated", in_this_process)
    raster = mosaic(folder, "elevation")
    rows, columns = np.indices(raster.grid.shape) + 0.5
    x, y = to_laea.transform(*raster.grid.transform @ (columns, rows))
    assert raster.grid.shape == (48, 48)
    assert_allclose(raster.values, (x - west + 2 * (north - y)) / 50, atol=0.6)


@pytest.mark.parametrize("overviews", [[], [2, 4, 8]])
def test_worldcover_gives_shares_and_commonest_classes(folder, overviews):
    # Columns of our pixels: open land of two kinds outnumbers the town only when counted as one.
    columns = [10] * 8 + [40] * 8 + [50] * 12 + [80] * 4, [50] * 32, [90] * 32, [80] * 32, [0] * 32
    path = folder / "ESA_WorldCover_10m_2021_v200_N45E009_Map.tif"
    write_geotiff(path, np.tile(np.uint8(columns).ravel(), (32, 1)), pixel=1 / 480 / 32)
    with rasterio.open(path, "r+") as file:
        file.build_overviews(overviews)
    bounds = 9, 46 - 1 / 480, 9 + 5 / 480, 46
    cover = mosaic(folder, "land_cover", bounds)
    assert_array_equal(cover.values, [[OPEN, ARTIFICIAL, WETLAND, WATER, NAN]])
    assert_allclose(mosaic(folder, "built_up", bounds).values, [[0.375, 1, 0, 0, NAN]], atol=1e-6)
    write_geotiff(folder / "imperviousness.tif", np.uint8([[20, 254]]), pixel=1 / 480)
    assert_allclose(mosaic(folder, "built_up", bounds).values, [[0.2, 1, 0, 0, NAN]], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "stored", "expected"),
    [
        ("built_up", np.float32([0, 0.25, 1, NAN]), [0, 0.25, 1, NAN]),
        ("built_up", np.uint8([0, 25, 100, 255]), [0, 0.25, 1, NAN]),
        ("IMD_2018", np.uint8([0, 1, 1, 254]), [0, 0.01, 0.01, NAN]),
        ("land_cover", np.uint8([40, 50, 90, 80]), [OPEN, ARTIFICIAL, WETLAND, WATER]),
        ("land_cover", np.int16([213, 112, 421, 523]), [OPEN, ARTIFICIAL, WETLAND, WATER]),
        ("land_cover", np.uint8([12, 11, 35, 40]), [OPEN, ARTIFICIAL, WETLAND, WATER]),
        ("U2018_CLC2018", np.int8([10, 20, 40, -128]), [ARTIFICIAL, OPEN, WATER, NAN]),
        ("corine", np.int16([111, 511, 999, 0]), [ARTIFICIAL, WATER, NAN, NAN]),
        ("land_cover", np.uint8([10, 20, 30, 40]), "may be WorldCover codes or CORINE indices"),
        ("land_cover", np.uint8([0, 1, 2, 3]), "are not WorldCover codes"),
        ("built_up", np.uint16([0, 10, 5000, 1]), "neither a share nor a per cent"),
    ],
)
def test_static_legends_and_units(folder, name, stored, expected):
    write_geotiff(folder / f"{name}.tif", stored[None])
    [layer], bounds = list_folder(folder)[0][0].layers, (9, 45.99, 9.04, 46)
    if isinstance(expected, str):
        with pytest.raises(InputError, match=f"{name}.tif.*{expected}"):
            mosaic(folder, layer, bounds)
    else:
        assert_allclose(mosaic(folder, layer, bounds).values[0], expected, atol=1e-6)


def test_elevation_in_feet_is_read_if_it_says_so(folder):
    write_geotiff(folder / "dem.tif", np.int16([[1000, -999]]), tags={"units": ["ft"]})
    assert_allclose(
        mosaic(folder, "elevation", (9, 45.99, 9.02, 46)).values, [[304.8, NAN]], atol=1e-3
    )


def test_an_undeclared_fill_is_not_taken_for_low_land(folder):
    write_geotiff(folder / "dem.tif", np.float32([[900] * 10, [-99.9] * 10]))
    with pytest.raises(InputError, match=r"dem.tif: 10 pixels are exactly -99\.9"):
        mosaic(folder, "elevation")


def test_a_static_layer_elsewhere_is_refused(folder):
    write_geotiff(folder / "elevation.tif", GREEN, (500_000, 5_090_000), 250, "EPSG:32633")
    with pytest.raises(InputError, match=r"elevation.tif covers 15\.00 to 15\.01 E.*its CRS"):
        mosaic(folder, "elevation")
