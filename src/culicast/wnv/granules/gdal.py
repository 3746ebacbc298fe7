"""GeoTIFF and NetCDF, opened so that GDAL reads the one file and nothing that it points to."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader

from culicast.core.errors import InputError, some
from culicast.wnv.granules.checksums import check_geotiff
from culicast.wnv.granules.fields import Field, admit, check_size, matching, north_up, place
from culicast.wnv.granules.hdf import datasets_in

FILLED_BAND = "filled"  # the description of the second band that gap filling writes

# `place` raises a better message; and silencing it around each call would not be thread-safe.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


@contextmanager
def opened(location: Path | str, driver: str) -> Iterator[DatasetReader]:
    # Side files can be of any format, VRT included, and listing a large folder for them is slow.
    with (
        rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="EMPTY_DIR", GDAL_PAM_ENABLED="NO"),
        rasterio.open(location, driver=driver) as dataset,
    ):
        if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
            raise InputError("it refers to another file; save it with its overviews inside")
        yield dataset


def variables_in(path: Path) -> dict[str, str]:
    """The images of a NetCDF file, each with the location by which GDAL opens it."""
    if h5py.is_hdf5(path):
        with h5py.File(path, "r", locking=False) as file:
            datasets_in(file)
    else:
        _check_whole(path)
    with opened(path.absolute(), "netCDF") as dataset:
        names = [location.rpartition(":")[2] for location in dataset.subdatasets]
        if dataset.count:
            names = [dataset.tags(1)["NETCDF_VARNAME"]]
    return {
        name: f'NETCDF:"{path.absolute()}":{name}'
        for name in names
        if not name.endswith(("_bnds", "_bounds"))
    }


def only_band(dataset: DatasetReader, pattern: str) -> int:
    """The band that is described as this field, or the only one that holds an image."""
    if dataset.count == 1:
        return 1
    bands = list(zip(dataset.indexes, dataset.descriptions, dataset.colorinterp, strict=True))
    for candidates in (
        [band for band, name, _ in bands if matching([name], pattern)],
        [band for band, name, role in bands if name != FILLED_BAND and role != ColorInterp.alpha],
    ):
        if len(candidates) == 1:
            return int(candidates[0])
    what = "times" if dataset.driver == "netCDF" else "bands"
    raise InputError(f"it has {dataset.count} {what}; save one file per layer and date")


def only_variable(variables: dict[str, str], pattern: str) -> str:
    names = matching(variables, pattern) or list(variables)
    if len(names) != 1:
        raise InputError(
            f"it holds {some(names) or 'no image'}; save one variable per file, "
            "or name the variable after the layer"
        )
    return names[0]


def has_mask(dataset: DatasetReader, band: int) -> bool:
    return MaskFlags.per_dataset in dataset.mask_flag_enums[band - 1]


def unit_of(dataset: DatasetReader, band: int) -> str:
    """GDAL's own, or a tag, as xarray and others write it."""
    tags = {key.lower(): text for key, text in (dataset.tags() | dataset.tags(band)).items()}
    return str(dataset.units[band - 1] or tags.get("units") or tags.get("unit") or "")


def read_band(path: Path, dataset: DatasetReader, band: int) -> Field:
    check_size(*dataset.shape)
    admit(path, dataset.height * dataset.width)
    transform, at = dataset.transform, band - 1
    grid = place(dataset.crs, transform, *dataset.shape)
    if dataset.dtypes[at].startswith("complex"):
        raise InputError("it holds complex numbers; save the layer's own values")
    masked = north_up(dataset.read_masks(band) == 0, transform) if has_mask(dataset, band) else None
    as_is = dataset.driver == "GTiff"
    if as_is:
        check_geotiff(path, dataset, band)
    return Field(
        north_up(dataset.read(band), transform),
        grid,
        (dataset.crs, transform) if as_is else (grid.crs, grid.transform),
        dataset.nodatavals[at],
        masked,
        dataset.scales[at],
        dataset.offsets[at],
        unit_of(dataset, band),
        dataset.count,
        filled=dataset.descriptions[1:] == (FILLED_BAND,),
    )


def _check_whole(path: Path) -> None:
    """The NetCDF library reads zeros past the end of a classic file; SciPy's reader raises."""
    from scipy.io import netcdf_file

    with path.open("rb") as file:
        if file.read(4) in (b"CDF\x01", b"CDF\x02"):
            file.seek(0)
            netcdf_file(file, mmap=True).close()
