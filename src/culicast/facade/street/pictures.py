"""From a downloaded image to the JPEG that is kept."""

import io
import math

import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates

from culicast.facade.photos import UnreadableError, room_for, turned_upright
from culicast.sources.street.client import Aim, UnusableError
from culicast.sources.web import TransientError

MAX_PIXELS = 140_000_000  # a panorama 16,384 wide
CUT_SIZE = (800, 600)
LONGEST_SIDE = 2048
_SMALLEST_SIDE = 200
_PANORAMA_SIZE = (4096, 2048)  # has about one pixel for each of a cut's


def decode(body: bytes, panorama: bool) -> Image.Image:
    """Upright RGB, not much larger than needed."""
    try:
        image = Image.open(io.BytesIO(body), formats=["JPEG", "PNG", "WEBP"])
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        if min(image.size) < _SMALLEST_SIDE:
            raise UnusableError(f"it is under {_SMALLEST_SIDE} pixels on a side")
        if panorama and not 1.9 <= image.width / image.height <= 2.1:
            raise UnusableError("it is not a whole sphere, so its directions are unknown")
        with room_for(image, body, _PANORAMA_SIZE if panorama else (LONGEST_SIDE // 2,) * 2):
            rgb = turned_upright(image).convert("RGB")
            rgb.thumbnail((6144, 3072) if panorama else (LONGEST_SIDE, LONGEST_SIDE))
    except UnreadableError as error:
        raise UnusableError(f"it is {error}") from None
    except Image.DecompressionBombError:
        raise UnusableError(f"it is over {MAX_PIXELS // 10**6} megapixels") from None
    except (OSError, ValueError, SyntaxError, EOFError):
        raise TransientError("what arrived is cut off, or not an image") from None
    return rgb


def cut(panorama: Image.Image, centre: float, aim: Aim) -> Image.Image:
    """What a pinhole camera would see in an equirectangular image whose middle faces `centre`."""
    width, height = CUT_SIZE
    focal = width / 2 / math.tan(math.radians(aim.width / 2))
    right = (np.arange(width) - (width - 1) / 2)[None, :]
    raised = ((height - 1) / 2 - np.arange(height))[:, None]
    sin, cos = math.sin(math.radians(aim.pitch)), math.cos(math.radians(aim.pitch))
    ahead, up = focal * cos - raised * sin, focal * sin + raised * cos
    turn = np.degrees(np.arctan2(right, ahead)) + aim.heading - centre
    rise = np.degrees(np.arctan2(up, np.hypot(right, ahead)))
    rows = (0.5 - rise / 180) * panorama.height - 0.5
    columns = (0.5 + turn / 360) % 1 * panorama.width - 0.5
    bands = (
        map_coordinates(np.asarray(band), [rows, columns], order=1, mode="grid-wrap")
        for band in panorama.split()
    )
    return Image.merge("RGB", [Image.fromarray(band) for band in bands])


def as_jpeg(image: Image.Image) -> bytes:
    """With no metadata: the camera's position would pass for the building's."""
    jpeg = io.BytesIO()
    image.info = {}
    image.save(jpeg, "JPEG", quality=92)
    return jpeg.getvalue()
