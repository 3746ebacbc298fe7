"""The record by which a model plugs into the lifecycle.

Labelled rows are data frames with the model's key columns, the columns that its scorer takes, and:

    truth      the label
    group      rows that are not independent share one; intervals resample whole groups
    fold       the fold in which the row is, or would be, held out
    copy       optional: it all but repeats another row, so the gate's minimums do not count it
    stratum    drift compares rows of the same stratum (only for models that forecast)
    start, end the days that the label covers, as ISO text (only for models that forecast)

Out-of-sample rows also have `prediction` and `baseline`.
"""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd

from culicast.core.drift import Drift
from culicast.core.errors import InputError, NotReadyError
from culicast.core.language import Message
from culicast.core.metrics import Floats, Metric
from culicast.core.schema import Schema, Tables
from culicast.core.settings import ModelParams
from culicast.core.teams import Together, alone

Params = TypeVar("Params", bound=ModelParams)
Result = TypeVar("Result")


class Spread(Protocol):
    """Calls `work(*job)` for each job, perhaps on other machines, and keeps their order."""

    def __call__(
        self, work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]
    ) -> list[Result]: ...


def in_turn(work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]) -> list[Result]:
    """The `Spread` for a notebook."""
    return [work(*job) for job in jobs]


@dataclass(frozen=True)
class Workshop:
    """What training may use. It is itself a `Spread`, which is all that most models need."""

    cache: Path  # kept between this model's trainings; it may be emptied at any time
    spread: Spread = in_turn
    together: Together = alone

    def __call__(
        self, work: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]
    ) -> list[Result]:
        return self.spread(work, jobs)


def lazily(function: str) -> Callable[..., Any]:
    """Import "module:name" when it is called, so that reading a record loads no heavy library."""
    return lambda *arguments: pkgutil.resolve_name(function)(*arguments)


@dataclass(frozen=True)
class Trained:
    weights: Mapping[str, bytes]  # the files that the scorer loads, by name
    features: Sequence[str]  # the columns that it takes
    training: pd.DataFrame  # the labelled rows that it learned from
    predictions: pd.DataFrame  # out-of-sample rows
    details: Mapping[str, Any]  # what training chose, for the report and the card
    notes: Sequence[str] = ()  # what users should know of the data; `details` gains them
    data_through: date | None = None  # the latest day that it knows anything of


@dataclass(frozen=True)
class Evaluation:
    metrics: Mapping[str, Any]  # top-level numbers go to the registry; give X and baseline_X
    page: str


@dataclass(frozen=True)
class Outlook:
    """What a forecast's products are made from."""

    as_of: date
    rows: pd.DataFrame  # the rows to score, joined with all that the scorer returned
    drift: Sequence[Drift]
    untrained_groups: Sequence[str]  # in the rows, but not in the champion's training
    version: int
    data_through: date | None
    metrics: Mapping[str, Any]
    notes: Sequence[str]  # from the lifecycle, for readers
    details: Mapping[str, Any]  # what the champion's training chose
    weights: Path  # the champion's files
    score: Callable[[pd.DataFrame], pd.DataFrame]  # the champion's scorer
    companions: Mapping[str, Path]  # what other models have published for the period, by role
    cache: Path  # kept between this model's forecasts; it may be emptied at any time
    spread: Spread  # on this machine, so its jobs can read the workspace's files
    late: bool = False  # it goes out after its issue day
    replay: bool = False  # made long after, to test a model; nobody should act on it


@dataclass(frozen=True)
class Products:
    files: Mapping[str, Path]  # by role: bulletin, report, map, ...
    notes: Sequence[str]


@dataclass(frozen=True)
class Forecaster(Generic[Params]):
    # Rows to score as of a date, with their keys and `baseline`, given the champion's details.
    rows: Callable[[Tables, Params, date, Mapping[str, Any]], pd.DataFrame]
    publish: Callable[[Tables, Params, Outlook, Path], Products]
    # Keys and `truth` of every row whose outcome is known.
    outcomes: Callable[[Tables, Params], pd.DataFrame]
    next_issue: Callable[[Params, date], date]  # the first issue day on or after a date
    demo_date: date  # the day of the demo's forecast
    reads_labels: bool = True  # past outcomes are among its features
    scores: tuple[str, ...] = ()  # the scorer's columns that a forecast keeps; by default, all
    # Where the rows are not all that was forecast: a published folder and the outcomes -> those
    # that it covers, with the scorer's output and `baseline`.
    look_up: Callable[[Path, pd.DataFrame], pd.DataFrame] | None = None
    # A published folder -> the chance of each area that it lists, by the area's name.
    chances: Callable[[Path], Mapping[str, float]] | None = None


@dataclass(frozen=True)
class Model(Generic[Params]):
    name: str
    card: str  # Markdown: what it is for, and what not
    inputs: tuple[Schema, ...]
    params: type[Params]
    keys: tuple[str, ...]  # columns that name a row by its content; equal rows may share them
    metric: Metric  # compared with the baseline and the champion
    skill: Metric  # must clear its chance level
    # Inputs cut at a date -> all that the model reads. Equal content must give equal tables.
    prepare: Callable[[Tables, Params, date | None], Tables]
    train: Callable[[Tables, Params, Workshop], Trained]
    evaluate: Callable[[pd.DataFrame, Mapping[str, Any]], Evaluation]
    # A file that imports nothing of Culicast, with `load(folder) -> predict(frame)`.
    scorer: Path
    requirements: tuple[str, ...]  # the packages that it imports
    # A few raw inputs to store with a version, and the rows that today's code makes of them.
    sample: Callable[[Tables], Tables]
    replay: Callable[[Tables, Params], pd.DataFrame]
    generate: Callable[[Path], Mapping[str, Path]]  # demo files, by input; models may share one
    # Work on the prepared tables that only training needs. What it returns is what `train` gets.
    for_training: Callable[[Tables, Params], Tables] = lambda tables, _: tables
    demo_settings: tuple[str, ...] = ()  # KEY=VALUE, within its section
    trains_with: tuple[str, ...] = ()  # other packages whose upgrade can change its results
    optional_inputs: tuple[Schema, ...] = ()
    forecaster: Forecaster[Params] | None = None
    shown_columns: tuple[str, ...] = ()  # extras for predictions.csv
    output: str = "probability"  # the scorer's column that stands beside `prediction`
    optional_features: tuple[str, ...] = ()  # prefixes of the columns that the scorer can lack
    # Where what the scorer takes is too large for the registry: labelled rows and the stored
    # inputs -> those of the rows that can still be scored, with it.
    restore: Callable[[pd.DataFrame, Tables], pd.DataFrame] | None = None
    tolerance: float = 1e-5  # how far the scorer's numbers may differ between machines
    # Those of the keys by which a row is still known once the others have changed.
    rough_keys: tuple[str, ...] = ()
    # False where the scorer reads raw cells of any type, which an MLflow signature would refuse.
    signature: bool = True
    # Where it learns from whatever columns it is given, one may have been recorded after the label.
    # Rows with `champion`, the features that the champion lacks, and a version's files and
    # parameters -> the user's names for those that are not in its `trusted` parameter, and the
    # champion's answers as they together would improve them.
    with_new: (
        Callable[[pd.DataFrame, Sequence[str], Path, Params], tuple[list[str], Floats]] | None
    ) = None

    @property
    def input_names(self) -> list[str]:
        return [schema.name for schema in (*self.inputs, *self.optional_inputs)]

    def inputs_read(self, params: Params) -> list[str]:
        return [name for name in self.input_names if params.reads(name)]

    def require(self, inputs: Tables) -> None:
        if lacking := [s.name for s in self.inputs if s.name not in inputs]:
            raise NotReadyError(
                Message(
                    "{model} needs {inputs:and}. Add each with `culicast add INPUT SOURCE`",
                    model=self.name,
                    inputs=lacking,
                )
            )

    def forecasting(self) -> Forecaster[Params]:
        if self.forecaster is None:
            raise InputError(f"{self.name} makes no forecasts")
        return self.forecaster
