"""The record that plugs `wnv-map` into the lifecycle."""

from pathlib import Path

from culicast.core.areas import AREAS
from culicast.core.metrics import AUC_WITHIN_STEP
from culicast.core.model import Forecaster, Model, lazily
from culicast.wnv.demo import DATE, GENERATE
from culicast.wnv.inputs import DETECTIONS, RASTERS
from culicast.wnv.map.params import MapParams

_CARD = """\
Scores each pixel's suitability for West Nile virus circulation in a 16-day step, from 160 days of
land surface temperature, soil moisture and vegetation. It helps to place traps and surveillance.

Suitability is not a probability of infection. The model learns from pseudo-absences, most of them
drawn away from past detections, so it partly learns what those places look like. It does not know
where the virus is now.
"""

MODEL = Model(
    name="wnv-map",
    card=_CARD,
    inputs=(AREAS, DETECTIONS, RASTERS),
    params=MapParams,
    keys=("lon", "lat", "start"),
    shown_columns=("kind", "host", "point", "group", "in_circulation"),
    output="suitability",
    metric=AUC_WITHIN_STEP,
    skill=AUC_WITHIN_STEP,
    prepare=lazily("culicast.wnv.map.prepare:prepare"),
    for_training=lazily("culicast.wnv.map.training_rows:for_training"),
    train=lazily("culicast.wnv.map.backtest:train"),
    evaluate=lazily("culicast.wnv.map.report:evaluate"),
    scorer=Path(__file__).with_name("scorer.py"),
    requirements=("numpy", "pandas", "xgboost"),
    trains_with=("scikit-learn", "scipy", "pyproj"),
    sample=lazily("culicast.wnv.map.replay:sample"),
    replay=lazily("culicast.wnv.map.replay:replay"),
    generate=GENERATE,
    demo_settings=("trials=12", "folds=6"),
    forecaster=Forecaster(
        rows=lazily("culicast.wnv.map.forecast:survey_rows"),
        publish=lazily("culicast.wnv.map.products:publish"),
        outcomes=lazily("culicast.wnv.map.forecast:outcomes"),
        look_up=lazily("culicast.wnv.map.forecast:look_up"),
        next_issue=MapParams.next_issue,
        demo_date=DATE,
        reads_labels=False,
        scores=("suitability",),  # versions from earlier releases repeat it as `probability`
    ),
)
