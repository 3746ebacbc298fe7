"""The record that plugs `wnv-area` into the lifecycle."""

from pathlib import Path

from culicast.core.areas import AREAS
from culicast.core.metrics import AUC_WITHIN_STEP, BRIER
from culicast.core.model import Forecaster, Model, lazily
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.weather import PREFIX
from culicast.wnv.demo import DATE, GENERATE
from culicast.wnv.inputs import DETECTIONS, RASTERS, WEATHER

_CARD = """\
Gives the chance that a positive West Nile detection, in a host that its data cover, is dated in an
area and a 16-day step. It helps a health office to rank areas for surveillance and to prepare
blood-donor screening.

It forecasts detections, not infections: an area that tests little looks quiet. It needs earlier
seasons from the same areas, and its skill is known only for the seasons in its backtest.
"""

MODEL = Model(
    name="wnv-area",
    card=_CARD,
    inputs=(AREAS, DETECTIONS),
    optional_inputs=(WEATHER, RASTERS),
    params=AreaParams,
    keys=("area", "start"),
    shown_columns=("not_yet_positive",),
    optional_features=(PREFIX,),
    metric=BRIER,
    skill=AUC_WITHIN_STEP,
    prepare=lazily("culicast.wnv.area.prepare:prepare"),
    train=lazily("culicast.wnv.area.backtest:train"),
    evaluate=lazily("culicast.wnv.area.report:evaluate"),
    scorer=Path(__file__).with_name("scorer.py"),
    requirements=("numpy", "pandas", "xgboost"),
    trains_with=("scikit-learn",),
    sample=lazily("culicast.wnv.area.forecast:sample"),
    replay=lazily("culicast.wnv.area.forecast:replay"),
    generate=GENERATE,
    forecaster=Forecaster(
        rows=lazily("culicast.wnv.area.forecast:forecast_rows"),
        publish=lazily("culicast.wnv.area.bulletin:publish"),
        outcomes=lazily("culicast.wnv.area.forecast:outcomes"),
        next_issue=AreaParams.next_issue,
        demo_date=DATE,
        chances=lazily("culicast.wnv.area.bulletin:chances"),
    ),
)
