"""How well a yes-or-no call finds containers with pupae."""

import numpy as np
from numpy.typing import ArrayLike


def hits(truth: ArrayLike, called: ArrayLike, prevalence: float) -> dict[str, float | None]:
    """Accuracy and predictive values are for a survey with this prevalence."""
    positive, called = np.asarray(truth, bool), np.asarray(called, bool)
    sensitivity, specificity = called[positive].mean(), 1 - called[~positive].mean()
    found, cleared = sensitivity * prevalence, specificity * (1 - prevalence)
    treated = found + (1 - specificity) * (1 - prevalence)
    return {
        "sensitivity": float(sensitivity),
        "specificity": float(specificity),
        "accuracy": float(found + cleared),
        "treated": float(treated),
        "positive_predictive_value": float(found / treated) if called.any() else None,
        "negative_predictive_value": None if called.all() else float(cleared / (1 - treated)),
    }
