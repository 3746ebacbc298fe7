"""Checking deflated data against its checksums, which HDF4 and GDAL skip once they have enough."""

import struct
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rasterio.enums import Compression
from rasterio.io import DatasetReader

_HDF4_DESCRIPTOR = np.dtype([("tag", ">u2"), ("ref", ">u2"), ("offset", ">i4"), ("length", ">i4")])
_HDF4_COMPRESSED, _HDF4_SPECIAL_FIELD, _HDF4_CHUNKED = 40, 0x4000 | 702, 5
_ZLIB_START = 0x78
_AT_ONCE = 1 << 14  # packed bytes, which unpack to at most 16 MB


def check_hdf4(path: Path, stored: NDArray[Any]) -> None:
    content = np.memmap(path, np.uint8, "r").view(np.ndarray)
    parts = _hdf4_descriptors(content)
    streams = parts[(parts["tag"] == _HDF4_COMPRESSED) & (parts["length"] > 6)]
    streams = streams[content[streams["offset"]] == _ZLIB_START]
    if not len(streams):
        return
    ends = streams["offset"] + streams["length"]
    listed = set(content[ends[:, None] + np.arange(-4, 0)].view(">u4").ravel().tolist())
    headers = parts["offset"][parts["tag"] == _HDF4_SPECIAL_FIELD]
    layouts = (
        struct.unpack_from(">H13xI", content.data, at) for at in headers if at + 19 <= len(content)
    )
    chunks = {size for kind, size in layouts if kind == _HDF4_CHUNKED and size}
    # A field stored whole or by rows has its checksums in the file. Finding them spares unpacking.
    values = stored.astype(stored.dtype.newbyteorder(">"), copy=False).ravel()
    for size in (*chunks, values.size):
        if all(
            zlib.adler32(values[at : at + size].data) in listed
            for at in range(0, values.size, size)
        ):
            return
    _unpack(path, streams[["offset", "length"]].tolist())


def check_geotiff(path: Path, dataset: DatasetReader, band: int) -> None:
    if dataset.compression != Compression.deflate:
        return
    blocks = (f"{column}_{row}" for (row, column), _ in dataset.block_windows(band))
    places = (
        [dataset.get_tag_item(f"BLOCK_{item}_{block}", "TIFF", band) for item in ("OFFSET", "SIZE")]
        for block in blocks
    )
    _unpack(path, ((int(offset), int(size)) for offset, size in places if offset and size))


def _hdf4_descriptors(content: NDArray[np.uint8]) -> NDArray[Any]:
    blocks, at = {}, 4
    while at and at not in blocks:
        count, following = struct.unpack_from(">HI", content.data, at)
        blocks[at], at = content[at + 6 :][: count * _HDF4_DESCRIPTOR.itemsize], following
    return np.concatenate(list(blocks.values())).view(_HDF4_DESCRIPTOR)


def _unpack(path: Path, streams: Iterable[tuple[int, int]]) -> None:
    """zlib raises on a wrong checksum."""
    with path.open("rb") as file:
        for offset, length in streams:
            file.seek(offset)
            stream = zlib.decompressobj()
            for done in range(0, length, _AT_ONCE):
                stream.decompress(file.read(min(_AT_ONCE, length - done)))
            if not stream.eof:
                raise zlib.error("a packed block has no end")
