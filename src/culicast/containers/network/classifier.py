"""The network as a scikit-learn classifier."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, gen_batches
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from culicast.containers.network.rows import merge_rows
from culicast.containers.network.training import train
from culicast.core.metrics import Floats

MOST_WEIGHTS = 6_000  # memory grows with their square, and time with their cube
START_SPREAD = 0.5
_ROWS_AT_ONCE = 50_000
_FLOATS = [np.float64, np.float32]


class BayesianNetClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Logistic hidden units and a logistic output, for two classes. Weights count as repeats.

    After `fit`, `coefs_` and `intercepts_` are laid out as in `MLPClassifier` and apply to X as
    given. `alpha_`, `beta_` and `gamma_` are the last evidence update, and `n_iter_` the epochs.
    """

    _parameter_constraints: ClassVar = {
        "hidden_units": [Interval(Integral, 1, None, closed="left")],
        "max_epochs": [Interval(Integral, 1, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self, hidden_units: int = 10, max_epochs: int = 1000, random_state: Any = None
    ) -> None:
        self.hidden_units = hidden_units
        self.max_epochs = max_epochs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        self._validate_params()
        X, y = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(y)
        repeats = _check_sample_weight(sample_weight, X, dtype=float, ensure_non_negative=True)
        self.classes_ = np.unique(y[repeats > 0])
        if len(self.classes_) < 2:
            raise ValueError("The rows hold only one class; training needs rows of two classes.")
        if len(self.classes_) > 2:
            raise ValueError(
                f"Only binary classification is supported; y has {len(self.classes_)} classes."
            )
        if (count := (X.shape[1] + 2) * self.hidden_units + 1) > MOST_WEIGHTS:
            raise ValueError(
                f"The network would have {count:,} weights, past the limit of {MOST_WEIGHTS:,}; "
                "use fewer columns or hidden units."
            )
        rows, scaling = merge_rows(X, y == self.classes_[1], repeats)
        random = check_random_state(self.random_state)
        drawn = random.normal(0, START_SPREAD, (X.shape[1] + 2, self.hidden_units))
        start = np.append(drawn[[*scaling.sources, -2, -1]], 0)
        fit = train(rows, self.hidden_units, start, self.max_epochs)
        inner, outer = np.split(fit.weights, [-self.hidden_units - 1])
        coefs, intercepts = scaling.undo(inner.reshape(-1, self.hidden_units))
        self.coefs_, self.intercepts_ = [coefs, outer[:-1, None]], [intercepts, outer[-1:]]
        self.alpha_, self.beta_, self.gamma_ = fit.alpha, fit.beta, fit.gamma
        self.n_iter_ = fit.epochs
        return self

    def predict_proba(self, X: Any) -> Floats:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=_FLOATS, reset=False)
        chances = np.empty((len(X), 2))
        for block in gen_batches(len(X), _ROWS_AT_ONCE):
            hidden = expit(X[block] @ self.coefs_[0] + self.intercepts_[0])
            chances[block] = expit((hidden @ self.coefs_[1] + self.intercepts_[1]) * [-1, 1])
        return chances

    def predict(self, X: Any) -> NDArray[Any]:
        likelier = self.predict_proba(X).argmax(1)
        return self.classes_[likelier]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
