import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp
from sklearn import metrics as reference

from culicast.core.drift import measure_drift
from culicast.core.metrics import AUC, AVERAGE_PRECISION, BRIER, Metric, auc_within, gain, standing


@pytest.mark.parametrize(
    ("metric", "theirs"),
    [
        (BRIER, reference.brier_score_loss),
        (AUC, reference.roc_auc_score),
        (AVERAGE_PRECISION, reference.average_precision_score),
    ],
)
@given(seed=st.integers(0, 10**6), size=st.integers(2, 80))
def test_weighted_scores_with_ties_match_scikit_learn(metric, theirs, seed, size):
    random = np.random.default_rng(seed)
    truth, weights = np.r_[0, 1, random.integers(0, 2, size)], np.r_[1, 1, random.poisson(1, size)]
    rows = pd.DataFrame({"truth": truth, "p": random.random(size + 2).round(1)})
    ours = metric.score(rows, "p", weights[None].astype(float))[0]
    assert ours == pytest.approx(theirs(truth, rows["p"], sample_weight=weights))


def test_knowing_only_the_stratum_is_no_skill_within_it():
    rows = pd.DataFrame({"truth": [0, 0, 0, 1, 0, 1, 1, 1], "step": [1] * 4 + [2] * 4}).eval(
        "prediction = step / 3"
    )
    assert AUC(rows) == 0.75
    assert Metric("", "", auc_within("step"))(rows) == 0.5


def test_a_score_that_the_rows_cannot_define_is_none():
    rows = pd.DataFrame({"truth": [0, 0], "prediction": [0.1, 0.2]})
    assert (AUC(rows), AVERAGE_PRECISION(rows), BRIER(rows.iloc[:0])) == (None, None, None)


def test_copies_of_a_group_do_not_narrow_the_interval():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.random((30, 2)), columns=["prediction", "baseline"])
    rows = rows.assign(truth=random.integers(0, 2, 30), group=range(30))
    once, often = gain(BRIER, rows, "baseline"), gain(BRIER, pd.concat([rows] * 50), "baseline")
    assert often == pytest.approx(once, abs=0.05)
    assert standing(once) == "only ties"


def test_drift_is_what_lies_beyond_the_differences_between_seasons():
    random = np.random.default_rng(0)
    training = pd.DataFrame({"fold": np.repeat(range(6), 200), "stratum": np.tile([1, 2], 600)})
    training["steady"] = training["shifted"] = random.normal(50 * training["stratum"])
    training["lost"] = 1.0
    today = pd.DataFrame({"stratum": 1, "steady": random.normal(50, size=100)})
    today["shifted"] = today["steady"] + 2
    steady, shifted, lost = measure_drift(training, today, ["steady", "shifted", "lost"])
    assert (steady["drifted"], shifted["drifted"], lost["drifted"]) == (False, True, False)
    expected = ks_2samp(training.query("stratum == 1")["shifted"], today["shifted"]).statistic
    assert shifted["distance"] == pytest.approx(expected, abs=1e-4)
    assert (lost["distance"], lost["missing"]) == (None, 1)
