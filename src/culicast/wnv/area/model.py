"""The record that plugs `wnv-area` into the lifecycle."""

from datetime import date
from pathlib import Path

from culicast.core.areas import AREAS
from culicast.core.metrics import BRIER, Metric, auc_within
from culicast.core.model import Forecaster, Model, lazily
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.weather import PREFIX
from culicast.wnv.inputs import DETECTIONS, WEATHER

# Knowing that August is busier than May is no skill: the map must rank areas on the same date.
RANKING = Metric("auc_within_step", "AUC within a step", auc_within("start"), chance=0.5)

_CARD = """\
Gives the chance that a positive West Nile detection, in any host, is dated in an area and a 16-day
step. It helps a health office to rank areas for surveillance and to prepare blood-donor screening.

It forecasts detections, not infections: an area that tests little looks quiet. It needs earlier
seasons from the same areas, and its skill is known only for the seasons in its backtest.
"""

MODEL = Model(
    name="wnv-area",
    card=_CARD,
    inputs=(AREAS, DETECTIONS),
    optional_inputs=(WEATHER,),
    params=AreaParams,
    keys=("area", "start"),
    shown_columns=("not_yet_positive",),
    optional_features=(PREFIX,),
    metric=BRIER,
    skill=RANKING,
    prepare=lazily("culicast.wnv.area.prepare:prepare"),
    train=lazily("culicast.wnv.area.backtest:train"),
    evaluate=lazily("culicast.wnv.area.report:evaluate"),
    scorer=Path(__file__).with_name("scorer.py"),
    requirements=("numpy", "pandas", "xgboost"),
    trains_with=("scikit-learn",),
    sample=lazily("culicast.wnv.area.forecast:sample"),
    replay=lazily("culicast.wnv.area.forecast:replay"),
    generate=lazily("culicast.wnv.area.generate:generate"),
    forecaster=Forecaster(
        rows=lazily("culicast.wnv.area.forecast:forecast_rows"),
        publish=lazily("culicast.wnv.area.bulletin:publish"),
        outcomes=lazily("culicast.wnv.area.forecast:outcomes"),
        next_issue=AreaParams.next_issue,
        demo_date=date(2025, 7, 31),
    ),
)
