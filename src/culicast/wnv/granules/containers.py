"""Finding a field in whatever holds it. A file's first bytes say what it is, not its suffix."""

import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rasterio.io import DatasetReader

from culicast.core.errors import InputError
from culicast.core.files import scratch
from culicast.core.rasters import SPARSE_PIXELS
from culicast.wnv.granules import gdal
from culicast.wnv.granules.fields import Field, matching
from culicast.wnv.granules.hdf import read_hdf4, read_hdf5
from culicast.wnv.granules.names import GEOTIFF, NETCDF
from culicast.wnv.granules.products import Quality, twin_names

_SIGNATURES = {
    "GeoTIFF": (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"),
    "HDF4": (b"\x0e\x03\x13\x01",),
    "HDF5": (b"\x89HDF",),
    "NetCDF": (b"CDF",),
    "zip": (b"PK",),
}
_EOS = {"HDF4": read_hdf4, "HDF5": read_hdf5}


def read_field(path: Path, pattern: str, product: str) -> Field:
    kind = _kind(path, product)
    if kind == "zip":
        with _unzipped(path) as inner:
            return read_field(inner, pattern, product)
    if kind in ("GeoTIFF", "NetCDF"):
        with opened_band(path, pattern, product) as (dataset, band):
            return gdal.read_band(path, dataset, band)
    field = _named_field(path, kind, pattern, product)
    if field is None:
        raise _another_product(product)
    return field


def read_quality(path: Path, image: Field, quality: Quality, product: str) -> Field | None:
    """From the same file, or from the one beside a GeoTIFF."""
    kind = _kind(path, product)
    if kind == "GeoTIFF" and (twin := twin_of(path, quality)):
        try:
            return read_field(twin, quality.pattern, product)
        except Exception as error:
            raise InputError(
                f"its quality file {twin.name} does not read ({error}); download that again"
            ) from error
    if kind == "GeoTIFF" and image.bands == 1:
        return None
    return _named_field(path, kind, quality.pattern, product)


def field_names(path: Path) -> list[str]:
    """A NetCDF file's variables, or what a GeoTIFF's bands are described as."""
    if _kind(path, "") == "NetCDF":
        return list(gdal.variables_in(path))
    with gdal.opened(path.absolute(), "GTiff") as dataset:
        return [name for name in dataset.descriptions if name]


def twin_of(path: Path, quality: Quality) -> Path | None:
    twins = (path.with_name(name) for name in twin_names(path.name, quality))
    return next((twin for twin in twins if twin.is_file()), None)


@contextmanager
def opened_band(path: Path, pattern: str, product: str = "") -> Iterator[tuple[DatasetReader, int]]:
    location: Path | str = path.absolute()
    driver = {"GeoTIFF": "GTiff", "NetCDF": "netCDF"}.get(_kind(path, product))
    if not driver:
        raise InputError("it is neither a GeoTIFF nor a NetCDF file; export it as one")
    if driver == "netCDF":
        variables = gdal.variables_in(path)
        name = gdal.only_variable(variables, pattern)
        if product and not matching([name], f"{pattern}|band1"):  # GDAL's name for any variable
            raise _another_product(product)
        location = variables[name]
    with gdal.opened(location, driver) as dataset:
        yield dataset, gdal.only_band(dataset, pattern)


def _named_field(path: Path, kind: str, pattern: str, product: str) -> Field | None:
    if kind in _EOS:
        return _EOS[kind](path, pattern, product)
    if kind == "folder":
        files = {file.stem: file for file in path.iterdir() if file.suffix.lower() in GEOTIFF}
        for name in matching(sorted(files), pattern):
            return read_field(files[name], pattern, product)
    elif kind == "NetCDF":
        if matching(gdal.variables_in(path), pattern):
            return read_field(path, pattern, product)
    elif kind == "GeoTIFF":
        with gdal.opened(path.absolute(), "GTiff") as dataset:
            for name in matching(dataset.descriptions, pattern):
                return gdal.read_band(path, dataset, dataset.descriptions.index(name) + 1)
    return None


def _kind(path: Path, product: str) -> str:
    if path.is_dir():
        return "folder"
    with path.open("rb") as file:
        start = file.read(4)
    if not start:
        raise InputError("it is empty; download or export it again")
    for kind, signatures in _SIGNATURES.items():
        if start.startswith(signatures):
            # NetCDF 4 is HDF5 too, but only VIIRS places its grid in the manner of HDF-EOS.
            is_eos = product.startswith("V") and path.suffix.lower() not in NETCDF
            return "NetCDF" if kind == "HDF5" and not is_eos else kind
    seen = "XML or a web page, such as a VRT or a login form" if b"<" in start else "no raster"
    raise InputError(f"it is {seen}; download it again, or export it as a GeoTIFF")


def _another_product(product: str) -> InputError:
    return InputError(
        f"it lacks the layer that {product or 'its name'} should have, so it is of another "
        "product; give it back its published name, or download it again"
    )


@contextmanager
def _unzipped(path: Path) -> Iterator[Path]:
    """The image in a Copernicus zip, which also holds one of its noise."""
    with zipfile.ZipFile(path) as archive, scratch() as folder:
        members = [
            member
            for member in archive.infolist()
            if (name := Path(member.filename.lower()).name).endswith(GEOTIFF + NETCDF)
            and name.startswith(("c_gls_ssm1km-ssm_", "c_gls_ssm1km_"))
            and "_ql_" not in name  # a quick look, in colours
        ]
        if len(members) != 1 or members[0].file_size > 4 * SPARSE_PIXELS:
            raise InputError("it is not a zip of one day's soil moisture; download it again")
        inner = Path(folder, Path(members[0].filename).name)
        with archive.open(members[0]) as packed, inner.open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
        if _kind(inner, "") == "zip":
            raise InputError("it holds another zip; unpack it")
        yield inner
