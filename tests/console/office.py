"""A workspace for the console to show: a champion, a challenger, and forecasts."""

from datetime import date

from culicast.lifecycle.creation import create
from culicast.lifecycle.forecasts import forecasting
from culicast.lifecycle.forecasts.occasions import Occasion
from culicast.lifecycle.forecasts.scorecard import update_scorecard
from culicast.lifecycle.inputs.origins import Origin, record_origin
from culicast.lifecycle.params import set_params
from helpers import MODEL, QUICK_SETTINGS, read_inputs, train_version

HOSTILE = "<script>alert(1)</script>"


def build(folder, generated):
    workspace, inputs = create(folder), read_inputs(generated)
    inputs["areas"].loc[inputs["areas"].index[0], "name"] = HOSTILE
    set_params(workspace, [*QUICK_SETTINGS, "gate.resamples=100", "schedule.timezone=Europe/Rome"])
    for name in inputs:
        record_origin(workspace, name, Origin(location=str(generated[name])))
    for year in (2022, 2023):
        train_version(workspace, inputs, date(year, 12, 31))
    for occasion in (
        Occasion(MODEL, 1, date(2023, 7, 6), replay=True),
        Occasion(MODEL, 1, date(2024, 6, 3), late=True),
        Occasion(MODEL, 1, date(2024, 7, 21)),
    ):
        forecasting.issue(workspace, occasion, inputs)
    update_scorecard(workspace, MODEL, inputs)
    return workspace
