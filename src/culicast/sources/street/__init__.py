"""The services that publish street imagery. Each lists the shots in a box, and sends one."""

from pathlib import Path

from culicast.core.errors import InputError
from culicast.sources.street.client import Client
from culicast.sources.street.kartaview import KartaView
from culicast.sources.street.mapillary import Mapillary
from culicast.sources.street.panoramax import Panoramax
from culicast.sources.street.street_view import StreetView

__all__ = ["connect"]


def connect(service: str, state: Path, licensed: bool = False) -> Client:
    """Checks the user's settings, and calls nothing yet. `state` is a folder for call counts."""
    match service:
        case Mapillary.name:
            return Mapillary()
        case Panoramax.name:
            return Panoramax()
        case KartaView.name:
            return KartaView(state / "kartaview-calls.json")
        case StreetView.name:
            return StreetView(licensed)
    raise InputError(f"{service!r} is not mapillary, panoramax, kartaview or street-view")
