"""The paper's eight fits (top 3 to 10 variables) on generated containers, against plain NumPy.

Both sides get the same inputs, starting weights and stopping rules, and one thread. The paper does
not say how it balanced its training rows. `--balance` can weigh the negatives down, as the `paper`
recipe does, repeat the positives, or drop negatives.
"""

import argparse
import time
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from culicast.containers import BayesianNetClassifier, MifsU
from culicast.containers.generate import survey
from culicast.containers.network import training
from culicast.containers.network.classifier import START_SPREAD
from culicast.core.metrics import Floats
from figures import Figure, Trial, faster, judged
from timing import Cost

UNITS = 10
Fitted = tuple[Callable[[Floats], Floats], int]  # a scorer, and the epochs that it took


def plain(X: Floats, y: Floats, weight: Floats, seed: int, max_epochs: int) -> Fitted:
    """Dense Levenberg-Marquardt with the evidence updates: one Jacobian per epoch, vectorised."""

    def with_ones(columns: Floats) -> Floats:
        return np.column_stack([columns, np.ones(len(columns))])

    def layers(inputs: Floats, w: Floats) -> tuple[Floats, Floats]:
        hidden = expit(inputs @ w[: -UNITS - 1].reshape(-1, UNITS))
        return hidden, expit(hidden @ w[-UNITS - 1 : -1] + w[-1])

    def derivatives(w: Floats, hidden: Floats, output: Floats) -> tuple[Floats, Floats]:
        slope = (root * output * (1 - output))[:, None]
        inner = slope * hidden * (1 - hidden) * w[-UNITS - 1 : -1]
        np.multiply(inputs[:, :, None], inner[:, None, :], out=inner_part)
        J[:, -UNITS - 1 :] = slope * with_ones(hidden)
        return J.T @ (root * (output - y)), J.T @ J

    inputs, root = with_ones(X), np.sqrt(weight)
    w = np.append(np.random.RandomState(seed).normal(0, START_SPREAD, (X.shape[1] + 2, UNITS)), 0)
    J, identity = np.empty((len(X), len(w))), np.eye(len(w))
    inner_part = J[:, : -UNITS - 1].reshape(len(X), -1, UNITS)  # a view
    alpha, beta, damping = training.FIRST_ALPHA, training.FIRST_BETA, training.FIRST_DAMPING
    hidden, output = layers(inputs, w)
    e_d, epochs = weight @ (output - y) ** 2, 0
    Je, JJ = derivatives(w, hidden, output)
    while epochs < max_epochs:
        gradient, objective = beta * Je + alpha * w, beta * e_d + alpha * w @ w
        if 2 * np.linalg.norm(gradient) < training.LEAST_GRADIENT:
            break
        while damping < training.LAST_DAMPING:
            trial = w - np.linalg.solve(beta * JJ + (alpha + damping) * identity, gradient)
            hidden, output = layers(inputs, trial)
            e_d = weight @ (output - y) ** 2
            if beta * e_d + alpha * trial @ trial < objective:
                break
            damping *= 10
        else:
            break
        w, damping, epochs = trial, max(damping * 0.1, training.LEAST_DAMPING), epochs + 1
        Je, JJ = derivatives(w, hidden, output)
        gamma = len(w) - alpha * np.trace(np.linalg.inv(beta * JJ + alpha * identity))
        alpha, beta = gamma / (2 * w @ w), (weight.sum() - gamma) / (2 * e_d)
    return lambda rows: layers(with_ones(rows), w)[1], epochs


def ours(X: Floats, y: Floats, weight: Floats, seed: int, max_epochs: int) -> Fitted:
    network = BayesianNetClassifier(UNITS, max_epochs, seed).fit(X, y, weight)
    return lambda rows: network.predict_proba(rows)[:, 1], network.n_iter_


def sweep(seed: int, balance: str) -> Iterator[tuple[int, Floats, Floats, Floats, Floats, Floats]]:
    """The number of variables, then training inputs, labels and weights, then the test's."""
    table = survey(5954, seed)
    y = (table["pupae"] > 0).to_numpy(float)
    table = table.drop(columns=["premise", "stratum", "larvae", "pupae"])
    table["size"] = pd.cut(table["volume_ml"], [0, 249, 1e3, 25e3, 1e6, np.inf]).astype("str")
    table["volume_ml"] = np.log10(table["volume_ml"])
    train, test = train_test_split(np.arange(len(y)), test_size=0.3, stratify=y, random_state=seed)
    ranked = table.columns[MifsU().fit(table.iloc[train], y[train]).order_]
    positives, negatives = train[y[train] == 1], train[y[train] == 0]
    if balance != "weigh":
        each = len(negatives if balance == "repeat" else positives)
        train = np.append(np.resize(positives, each), negatives[:each])
    weight = np.where(y[train], 1, y[train].sum() / (1 - y[train]).sum())
    for name, column in table.select_dtypes("number").items():
        filled = column.fillna(column.iloc[train].median()).to_numpy()
        centred = filled - np.average(filled[train], weights=weight)
        table[name] = centred / np.sqrt(np.average(centred[train] ** 2, weights=weight))
    for name, column in table.select_dtypes(exclude="number").items():
        # As in the recipe, each category but the commonest gets an input.
        table[name] = pd.Categorical(column, column.value_counts().index)
    for count in range(3, 11):
        X = pd.get_dummies(table[ranked[:count]], drop_first=True).to_numpy(float)
        yield count, X[train], y[train], weight, X[test], y[test]


def compare(seed: int, balance: str, max_epochs: int) -> pd.DataFrame:
    """CPU seconds, epochs and test AUC of each fit, on each side."""
    threadpool_limits(1)
    ours(np.eye(2), np.arange(2.0), np.ones(2), 0, 1)  # loads the compiled code
    rows = []
    for count, X, y, weight, test_X, test_y in sweep(seed, balance):
        row = {"variables": count, "rows": len(X), "columns": X.shape[1]}
        row["distinct"] = len(np.unique(X, axis=0))
        for side in (plain, ours):
            began = time.process_time()
            score, epochs = side(X, y, weight, seed, max_epochs)
            row[f"{side.__name__}_s"] = time.process_time() - began
            row[f"{side.__name__}_epochs"] = epochs
            row[f"{side.__name__}_auc"] = roc_auc_score(test_y, score(test_X))
        rows.append(row)
    return pd.DataFrame(rows)


def figures(trial: Trial) -> Iterator[Figure]:
    table = compare(trial.seed, "weigh", 3 if trial.tiny else 1000)
    costs = (Cost(table[f"{side}_s"].sum()) for side in ("ours", "plain"))
    yield faster("the paper's eight fits against dense NumPy, in CPU time", *costs, 5)
    mine, theirs = (table[f"{side}_auc"].mean() for side in ("ours", "plain"))
    figure = f"{mine:.4f} against {theirs:.4f}"
    yield judged("their mean test AUC", figure, "the same, to 0.005", mine >= theirs - 0.005)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--balance", choices=["weigh", "repeat", "drop"], default="weigh")
    parser.add_argument("--max-epochs", type=int, default=1000)
    options = parser.parse_args()
    for seed in options.seeds:
        table = compare(seed, options.balance, options.max_epochs)
        total, mean = table.sum(), table.mean()
        print(f"\nSeed {seed}\n{table.round(3).to_string(index=False)}")
        print(
            f"CPU time {total['plain_s']:.1f} s plain, {total['ours_s']:.1f} s ours: "
            f"{total['plain_s'] / total['ours_s']:.1f} times as fast. "
            f"Mean test AUC {mean['plain_auc']:.4f} and {mean['ours_auc']:.4f}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
