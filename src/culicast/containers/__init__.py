"""Which water containers hold Aedes pupae."""

from typing import TYPE_CHECKING

from culicast.core.public_names import on_demand

if TYPE_CHECKING:
    from culicast.containers.mifs import MifsU
    from culicast.containers.network import BayesianNetClassifier

__all__ = ["BayesianNetClassifier", "MifsU"]
__getattr__ = on_demand(__name__, BayesianNetClassifier="network", MifsU="mifs")
