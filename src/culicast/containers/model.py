"""The record that plugs `containers` into the lifecycle."""

from pathlib import Path

from culicast.containers.params import ContainerParams
from culicast.core.metrics import AUC
from culicast.core.model import Model, lazily
from culicast.core.schema import Column, Schema

# Predictors stay text: the stored scorer must read them, and training goes through it.
SURVEY = Schema(
    "containers",
    columns=(
        Column("pupae", "count", required=True),
        *map(Column, ("group", "premise", "stratum", "larvae", "kind")),
    ),
    others=Column("predictor"),
    identity=("group", "premise"),
    groups=("stratum",),
    positive=lambda survey: survey["pupae"] > 0,
)

_CARD = """\
Gives the chance that a water container holds pupae, from what can be seen before it is searched.
It helps a control programme to choose which containers to remove or treat first.

It learns from one survey's places, season and inspectors, and its chances hold for that survey's
prevalence. It predicts presence, not numbers, and a low chance does not make a container safe.
"""

MODEL = Model(
    name="containers",
    card=_CARD,
    inputs=(SURVEY,),
    params=ContainerParams,
    keys=("group", "content"),
    rough_keys=("group",),
    signature=False,
    shown_columns=("row", "treat"),
    metric=AUC,
    skill=AUC,
    prepare=lazily("culicast.containers.prepare:prepare"),
    train=lazily("culicast.containers.training:train"),
    evaluate=lazily("culicast.containers.report:evaluate"),
    scorer=Path(__file__).with_name("scorer.py"),
    requirements=("numpy", "pandas", "xgboost"),
    trains_with=("scikit-learn", "scipy"),
    sample=lazily("culicast.containers.prepare:sample"),
    replay=lazily("culicast.containers.prepare:replay"),
    generate=lazily("culicast.containers.generate:generate"),
    with_new=lazily("culicast.containers.additions:with_new"),
    demo_settings=("folds=3", "variables=11"),
)
