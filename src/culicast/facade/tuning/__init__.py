"""Fine-tuning a whole network on graded photos, as PCINet does."""

from culicast.facade.tuning.folds import Tuned, fine_tune
from culicast.facade.tuning.imbalance import CLASS_WEIGHTS

__all__ = ["CLASS_WEIGHTS", "Tuned", "fine_tune"]
