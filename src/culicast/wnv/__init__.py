"""West Nile virus: forecasts by area, risk maps from satellite images, and infection rates."""

from typing import TYPE_CHECKING

from culicast.core.public_names import on_demand

if TYPE_CHECKING:
    from culicast.wnv.gapfill import fill_gaps
    from culicast.wnv.kernel import predict_map

__all__ = ["fill_gaps", "predict_map"]
__getattr__ = on_demand(__name__, fill_gaps="gapfill", predict_map="kernel")
