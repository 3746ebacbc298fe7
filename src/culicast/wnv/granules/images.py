"""One layer of one granule, in physical values."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from culicast.core.errors import InputError
from culicast.core.rasters import Raster
from culicast.sources.granule import Granule
from culicast.wnv.granules.containers import read_field, read_quality
from culicast.wnv.granules.damage import isolated
from culicast.wnv.granules.fields import Field
from culicast.wnv.granules.products import FIELDS, product_of
from culicast.wnv.granules.units import check_fills, decode, settle


@dataclass(frozen=True)
class Decoded(Raster):
    guessed_unit: str  # what its numbers were taken for, where nothing says; otherwise empty


def read_image(granule: Granule, path: Path, layer: str) -> Decoded:
    """Degrees Celsius, NDVI or per cent of saturation; NaN for fills, flags and bad quality."""
    return isolated(granule.name, _read, path, granule.product, layer, bool(granule.version))


def _read(path: Path, code: str, layer: str, published: bool) -> Decoded:
    return physical_values(read_field(path, FIELDS[layer], code), path, code, layer, published)


def physical_values(field: Field, path: Path, code: str, layer: str, published: bool) -> Decoded:
    """A file under its `published` name holds what its product does, with no guess."""
    product = product_of(code, layer)
    encoding = settle(field, layer, product)
    values = decode(field, encoding)
    if not published:
        check_fills(field, values, encoding)
    for quality in product.quality if product and not field.filled else ():
        if flags := read_quality(path, field, quality, code):
            if flags.grid != field.grid:
                raise InputError(f"its {quality.field} is on another grid; export the two alike")
            # Declared no-data is ignored: some files declare 0, which is the best quality.
            bits = flags.stored
            if bits.dtype.kind == "f":
                bits = np.nan_to_num(bits, nan=flags.nodata or 0).clip(-1, 65535).astype(np.int32)
            values[~quality.keeps(bits)] = np.nan
            break
    return Decoded(values, field.grid, encoding.name if encoding.guessed and not published else "")
