"""Training by either recipe, and scoring each test fold as the registered model would."""

import json
from typing import Any

import pandas as pd

from culicast.containers import alone, folds, giveaways, paper, scorer, selection
from culicast.containers.field.key_containers import key_containers
from culicast.containers.params import ContainerParams
from culicast.containers.prepare import read_values
from culicast.core.errors import InputError, some
from culicast.core.model import Spread, Trained
from culicast.core.schema import Tables

_FEWEST_GROUPS = 3
_KIND = scorer.PREFIX + "kind"


def train(tables: Tables, params: ContainerParams, spread: Spread) -> Trained:
    rows, variables, notes = tables["rows"], tables["variables"], list(tables["notes"]["note"])
    if (groups := rows["group"].nunique()) < _FEWEST_GROUPS:
        raise InputError(
            f"containers: the rows are in {groups} groups, and folds need {_FEWEST_GROUPS} or "
            "more. Add more places, or name smaller ones with --column group=THEIRS"
        )
    follows_paper = params.recipe == "paper"
    count = paper.TENTHS if follows_paper else params.folds
    rows = rows.assign(fold=folds.deal(rows, count, params.seed))
    values = read_values(rows, variables)
    drawn = folds.thinned(rows, params.max_rows, params.seed)
    if len(drawn) < len(rows):
        notes.append(
            f"The fits learn from {len(drawn):,} of the {len(rows):,} rows, weighted to stand for "
            "all. To use more, raise containers.max_rows."
        )
    learned = values.loc[drawn.index]
    notes += giveaways.screen(
        learned, rows.loc[drawn.index].assign(weight=drawn["weight"]), variables, params
    )
    outcome = (paper.follow if follows_paper else selection.select)(learned, drawn, params, spread)

    tested, baselines = [], []
    for held in [paper.TEST_TENTHS] if follows_paper else [[fold] for fold in outcome.by_fold]:
        model, test = outcome.by_fold[held[0]], rows[rows["fold"].isin(held)]
        training = drawn[~drawn["fold"].isin(held)]
        known = learned.loc[training.index]
        baselines.append(best := alone.best_variable(known, training))
        chances = scorer.probability(model, values.loc[test.index])
        tested.append(
            test.assign(
                prediction=chances,
                treat=chances >= model["threshold"],
                baseline=alone.rates(known[best], training, values.loc[test.index, best]),
                fold=held[0],
            )
        )

    used = variables[variables["name"].isin(outcome.final["codings"])].set_index("name")
    headers = dict(zip(used["column"], used["header"], strict=True))
    notes.append(f"The model reads {some(headers.values(), 30)}.")
    stored = outcome.final | {"variables": _records(used, "index")}
    return Trained(
        weights={"model.json": json.dumps(stored, allow_nan=False).encode()},
        features=[scorer.PREFIX + column for column in headers],
        training=rows,
        predictions=pd.concat(tested).sort_index(),
        details={
            "recipe": params.recipe,
            **outcome.details,
            "prevalence": float(rows["truth"].mean()),
            "columns": headers,
            "left_out": {v.header: v.left_out for v in variables.itertuples() if v.left_out},
            "baseline_variables": baselines,
            "key_containers": _key_containers(rows),
        },
        notes=notes,
    )


def _records(table: pd.DataFrame, orient: str) -> Any:
    return json.loads(table.to_json(orient=orient))


def _key_containers(rows: pd.DataFrame) -> list[dict[str, Any]]:
    """From every labelled row, with each kind under its commonest spelling."""
    if _KIND not in rows:
        return []
    kinds = pd.Series(scorer.read(rows[_KIND], {"kind": "category"})[0], rows.index)
    spelled = rows.groupby([kinds, _KIND]).size().sort_values(kind="stable").index
    names = kinds.astype(object).map(dict(spelled.tolist()))
    return list(_records(key_containers(rows[["pupae", "group"]].assign(kind=names)), "records"))
