"""From a photo as a camera saved it to the pixels that a network sees.

This file is stored with each model version and runs without Culicast, so it imports none of it.
"""

import io
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pillow_heif
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

Source = str | Path | bytes
Fact = TypeVar("Fact")
SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .heic .heif .hif .avif .webp .tif .tiff .bmp .gif".split()
)
MAX_PIXELS = 260_000_000  # above any phone's sensor
MAX_BYTES = 512 << 20
MIN_SIDE = 32
# A blank picture of a few bytes can unpack to gigabytes. No camera's photo packs so tightly.
_ALWAYS_UNPACKED, _MOST_PIXELS_IN_BYTE = 64_000_000, 100
_LARGE_PIXELS, _ONE_LARGE_AT_A_TIME = 16_000_000, threading.Lock()
LARGEST_VIEW = 512  # of the square that a network sees
# The most that either side keeps. Resampling twice near a network's size would change its grades.
_REDUCED_SIDE = 1024
_FORMATS = ("JPEG", "PNG", "HEIF", "AVIF", "WEBP", "TIFF", "BMP", "GIF")
_REDUCED_MARK = b"culicast reduced 1"
_BACKGROUND = "white"
# What undoes each of the EXIF orientations 2 to 8.
_TURNS = "FLIP_LEFT_RIGHT ROTATE_180 FLIP_TOP_BOTTOM TRANSPOSE ROTATE_270 TRANSVERSE ROTATE_90"

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS or math.inf, MAX_PIXELS)  # type: ignore[assignment]


class UnreadableError(OSError):
    """Its text says what is wrong with the file, in a few words."""


class Reduced(NamedTuple):
    jpeg: bytes  # upright, with no metadata, and perhaps squeezed
    aspect: float  # width over height, before the squeeze
    lon: float | None
    lat: float | None
    taken: date | None
    camera: str | None


def load_photo(path: Source) -> Image.Image:
    """The whole photo, upright, as 8-bit RGB with no metadata. Transparency becomes white."""
    with _opened(path) as image, room_for(image, path):
        return _upright_rgb(image, path)


def reduce_photo(source: Source) -> Reduced:
    """The one form in which photos are stored, learned from and scored."""
    with _opened(source) as image:
        if isinstance(source, bytes) and image.info.get("comment") == _REDUCED_MARK:
            with room_for(image, source):
                image.load()
            return Reduced(source, image.width / image.height, None, None, None, None)
        with room_for(image, source, (LARGEST_VIEW, LARGEST_VIEW)):  # a PNG's tags are at its end
            lon, lat = _from_tags(image, _position) or (None, None)
            taken, camera = _from_tags(image, _day), _from_tags(image, _camera)
            return Reduced(*_squeezed(_upright_rgb(image, source)), lon, lat, taken, camera)


def _squeezed(upright: Image.Image) -> tuple[bytes, float]:
    size = min(upright.width, _REDUCED_SIDE), min(upright.height, _REDUCED_SIDE)
    jpeg = io.BytesIO()
    upright.resize(size, Image.Resampling.LANCZOS, reducing_gap=3).save(
        jpeg, "JPEG", quality=95, subsampling=0, comment=_REDUCED_MARK
    )
    return jpeg.getvalue(), upright.width / upright.height


def room_for(
    image: Image.Image, source: Source, wanted: tuple[int, int] | None = None
) -> AbstractContextManager[Any]:
    """To hold while decoding. A JPEG then decodes straight to 1/2, 1/4 or 1/8, down to `wanted`."""
    whole = image.width * image.height
    image.draft(None, wanted)
    held = whole if image.info.get("progressive") else image.width * image.height
    size = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
    if held > max(_ALWAYS_UNPACKED, _MOST_PIXELS_IN_BYTE * size):
        raise UnreadableError(
            f"too large: over {_ALWAYS_UNPACKED // 10**6} megapixels, all but blank"
        )
    return _ONE_LARGE_AT_A_TIME if held > _LARGE_PIXELS else nullcontext()


def pixels(jpeg: bytes, side: int) -> NDArray[np.uint8]:
    """A reduced photo as (side, side, 3)."""
    with Image.open(io.BytesIO(jpeg), formats=["JPEG"]) as image:
        return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))


def check_file(path: str | Path) -> None:
    if not os.path.isfile(path):  # noqa: PTH113  (pathlib raises on a very long name)
        raise UnreadableError("missing")
    if not os.access(path, os.R_OK):
        raise UnreadableError("unreadable: no permission")
    if Path(path).stat().st_size > MAX_BYTES:
        raise UnreadableError(f"too large: over {MAX_BYTES >> 20} MB")


@contextmanager
def _opened(source: Source) -> Iterator[Image.Image]:
    if not isinstance(source, bytes):
        check_file(source)
    too_large = UnreadableError(f"too large: over {MAX_PIXELS // 10**6} megapixels")
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        with Image.open(file, formats=_FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            if min(image.size) < MIN_SIDE:
                raise UnreadableError(f"too small: under {MIN_SIDE} pixels on a side")
            yield image
    except UnreadableError:
        raise
    except Image.DecompressionBombError as error:
        raise too_large from error
    except UnidentifiedImageError as error:
        raise UnreadableError("unreadable: not a photo, or cut off") from error
    except MemoryError as error:
        raise UnreadableError("too large: for this machine's memory") from error
    except Exception as error:  # on a damaged file, a decoder can raise anything
        raise UnreadableError("unreadable: cut off or damaged") from error


def _upright_rgb(image: Image.Image, source: Source) -> Image.Image:
    image.load()
    if image.format in ("JPEG", "MPO") and _ends_early(image, source):
        raise UnreadableError("unreadable: cut off or damaged")
    image = turned_upright(image)
    if image.mode.startswith("I") or image.mode == "F":  # `convert` would clip these to white
        values = np.asarray(image, np.float32)
        white = (
            1 if image.mode == "F" and values.max() <= 1 else 255 if image.mode == "F" else 65535
        )
        image = Image.fromarray(np.clip(values * (255 / white) + 0.5, 0, 255).astype(np.uint8))
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, _BACKGROUND)
        image = Image.alpha_composite(backdrop, image.convert("RGBA"))
    rgb = image.convert("RGB")
    rgb.info = {}
    return rgb


def turned_upright(image: Image.Image) -> Image.Image:
    """Pillow's own `exif_transpose` writes every tag out again, and fails on any odd one."""
    image.load()
    orientation = _from_tags(image, lambda exif: int(exif[ExifTags.Base.Orientation])) or 1
    if 2 <= orientation <= 8:
        return image.transpose(Image.Transpose[_TURNS.split()[orientation - 2]])
    return image


def _ends_early(image: Image.Image, source: Source) -> bool:
    """A cut-off JPEG that has been given an end marker decodes with no error, and ends in grey."""
    if np.abs(np.subtract(image.getpixel((-1, -1)) or 0, 128)).max() > 1:
        return False
    whole = source if isinstance(source, bytes) else Path(source).read_bytes()
    # Only a decoder that is still short of data takes up more.
    end = whole.rfind(b"\xff\xd9")
    lengthened = whole[:end] + b"U" * 1000 + whole[end:]
    with Image.open(io.BytesIO(whole)) as first, Image.open(io.BytesIO(lengthened)) as second:
        for each in (first, second):
            each.draft(None, (image.width - 1, image.height - 1))  # its size was rounded up
        return first.tobytes() != second.tobytes()


def _from_tags(image: Image.Image, read: Callable[[Image.Exif], Fact]) -> Fact | None:
    """Absent or damaged tags, which can raise anything, do not spoil a whole picture."""
    with suppress(Exception):
        return read(image.getexif())
    return None


def _position(exif: Image.Exif) -> tuple[float, float] | None:
    tags, gps = ExifTags.GPS, exif.get_ifd(ExifTags.IFD.GPSInfo)
    lon = _degrees(gps[tags.GPSLongitude], gps[tags.GPSLongitudeRef], {"E": 1, "W": -1})
    lat = _degrees(gps[tags.GPSLatitude], gps[tags.GPSLatitudeRef], {"N": 1, "S": -1})
    # A camera with no fix writes zeros, or its last position with the status V, for void.
    fixed = (lon or lat) and _text(gps.get(tags.GPSStatus, "")) != "V"
    return (lon, lat) if abs(lon) <= 180 and abs(lat) <= 90 and fixed else None


def _degrees(parts: Any, hemisphere: Any, signs: dict[str, int]) -> float:
    whole = sum(float(part) / 60**place for place, part in enumerate(np.atleast_1d(parts)))
    return round(signs[_text(hemisphere).upper()[:1]] * abs(whole), 7)


def _day(exif: Image.Exif) -> date:
    written = _text(exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal])
    return datetime.strptime(written[:10].replace("-", ":"), "%Y:%m:%d").date()


def _camera(exif: Image.Exif) -> str | None:
    return _text(exif.get(ExifTags.Base.Model, ""))[:80] or None


def _text(tag: object) -> str:
    return (tag.decode("latin-1") if isinstance(tag, bytes) else str(tag)).strip("\0 ")
