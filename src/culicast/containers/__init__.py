"""Which water containers hold Aedes pupae."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from culicast.containers.mifs import MifsU
    from culicast.containers.network import BayesianNetClassifier

__all__ = ["BayesianNetClassifier", "MifsU"]
_HOMES = {"BayesianNetClassifier": "network", "MifsU": "mifs"}


def __getattr__(name: str) -> Any:
    """scikit-learn and Numba load only for those who use them."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
