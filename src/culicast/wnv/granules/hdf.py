"""HDF-EOS granules: HDF4 for MODIS and HDF5 for VIIRS."""

import re
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
from affine import Affine
from numpy.typing import NDArray
from pyhdf.SD import SD

from culicast.core.errors import InputError
from culicast.sources.granule import SINUSOIDAL
from culicast.wnv.granules.checksums import check_hdf4
from culicast.wnv.granules.fields import Field, admit, check_size, matching, north_up, place

_SHORT_NAME = re.compile(r'OBJECT\s*=\s*SHORTNAME\s.*?VALUE\s*=\s*"(\w+)"', re.DOTALL)


def read_hdf4(path: Path, pattern: str, product: str) -> Field | None:
    with ExitStack() as closing:
        file = SD(str(path))
        closing.callback(file.end)
        _check_product(_hdf4_text(file, "CoreMetadata.0"), product)
        names = matching(file.datasets(), pattern)
        if not names:
            return None
        dataset = file.select(names[0])
        closing.callback(dataset.endaccess)
        _check_shape(path, names[0], dataset.info()[2])
        stored = dataset.get()
        check_hdf4(path, stored)
        return _placed(stored, _hdf4_text(file, "StructMetadata.0"))


def read_hdf5(path: Path, pattern: str, product: str) -> Field | None:
    with h5py.File(path, "r", locking=False) as file:
        datasets = datasets_in(file)
        texts = {
            name: datasets[name][()].decode(errors="replace") if name in datasets else ""
            for name in ("CoreMetadata.0", "StructMetadata.0")
        }
        _check_product(texts["CoreMetadata.0"], product)
        names = matching(datasets, pattern)
        if not names:
            return None
        _check_shape(path, names[0], datasets[names[0]].shape)
        return _placed(datasets[names[0]][()], texts["StructMetadata.0"])


def datasets_in(file: h5py.File) -> dict[str, h5py.Dataset]:
    """By their last names. A file whose data lies in other files is refused."""
    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    members = [file[name] for name, link in links.items() if isinstance(link, h5py.HardLink)]
    datasets = [member for member in members if isinstance(member, h5py.Dataset)]
    if any(isinstance(link, h5py.ExternalLink) for link in links.values()) or any(
        dataset.external or dataset.is_virtual for dataset in datasets
    ):
        raise InputError("it refers to other files; save it with its data inside")
    return {dataset.name.rpartition("/")[2]: dataset for dataset in datasets}


def _hdf4_text(file: SD, name: str) -> str:
    # pyhdf copies text letter by letter, so reading all attributes costs more than a field does.
    for index in range(file.info()[1]):
        if file.attr(index).info()[0] == name:
            return str(file.attr(index).get())
    return ""


def _check_product(core_metadata: str, product: str) -> None:
    found = _SHORT_NAME.search(core_metadata)
    if found and product and found[1] != product:
        raise InputError(f"it holds {found[1]}, not {product}; give it back its published name")


def _check_shape(path: Path, name: str, shape: Any) -> None:
    if isinstance(shape, int) or len(shape) != 2:
        raise InputError(f"its field {name} is not one image; use the granule as published")
    check_size(*shape)
    admit(path, shape[0] * shape[1])


def _placed(stored: NDArray[Any], structure: str) -> Field:
    terms = dict(re.findall(r"(\w+)=\(?([^\n)]*)", structure))
    if "SNSOID" not in terms.get("Projection", "") or structure.count("GridName=") != 1:
        raise InputError(
            "its metadata gives no georeferencing on the sinusoidal grid; "
            "use the granule as published, or export it as a GeoTIFF"
        )
    height, width = stored.shape
    if (height, width) != (int(terms["YDim"]), int(terms["XDim"])):
        raise InputError("its metadata describes a grid of another size; download it again")
    west, north = map(float, terms["UpperLeftPointMtrs"].split(","))
    east, south = map(float, terms["LowerRightMtrs"].split(","))
    transform = Affine((east - west) / width, 0, west, 0, (south - north) / height, north)
    grid = place(SINUSOIDAL, transform, height, width)
    return Field(north_up(stored, transform), grid, (grid.crs, grid.transform))
