"""`wnv-area` on the real Italian seasons, 2020 to 2023. Needs CULICAST_REFERENCE_DATA."""

import os
from datetime import date
from pathlib import Path

import pandas as pd

from culicast.core.areas import read_areas
from culicast.core.metrics import BRIER, describe_gain
from culicast.core.model import in_turn
from culicast.core.schema import Tables
from culicast.core.tables import read_table
from culicast.wnv.area.features import Features
from culicast.wnv.area.model import MODEL
from culicast.wnv.area.params import AreaParams
from culicast.wnv.area.scorer import Scorer
from culicast.wnv.inputs import DETECTIONS, WEATHER

ITALY = Path(os.environ["CULICAST_REFERENCE_DATA"], "italy")
DEFAULTS = AreaParams()
SCORES = ("brier", "auc", "average_precision", "average_precision_not_yet_positive")


def backtest(name: str, inputs: Tables, params: AreaParams = DEFAULTS) -> None:
    trained = MODEL.train(MODEL.prepare(inputs, params, None), params, in_turn)
    metrics = MODEL.evaluate(trained.predictions, trained.details).metrics
    print(f"{name}: {metrics['rows']} rows, gain {describe_gain(metrics['gain'])}")
    print("  ", *(f"{s} {metrics[s]:.4f} ({metrics['baseline_' + s]:.4f})" for s in SCORES))
    print("  ", *(f"{year} {s['brier_gain']:+.1%}" for year, s in metrics["seasons"].items()))


def declared_complete(detections: pd.DataFrame, day: str) -> pd.DataFrame:
    detections = detections.copy()
    detections.attrs["complete_through"] = day
    return detections


def dead_feed(inputs: Tables) -> None:
    """Stop each season's feed on 15 July, and score the forecasts that notice."""
    scored = []
    for year in range(2020, 2024):
        before = MODEL.prepare(inputs, DEFAULTS, date(year - 1, 12, 31))
        score = Scorer(MODEL.train(before, DEFAULTS, in_turn).weights)
        dead = inputs["detections"].query(f"date < '{year}-07-15'")
        unknown, quiet = (
            Features(MODEL.prepare({**inputs, "detections": feed}, DEFAULTS, None), DEFAULTS)
            for feed in (dead, declared_complete(dead, f"{year}-12-31"))
        )
        for issue in map(unknown.scheduled, DEFAULTS.steps(year)):
            if unknown.surveillance.on(issue.as_of).silent_since:
                rows = unknown.forecast_rows(issue)
                as_quiet = score(quiet.forecast_rows(issue))["probability"]
                scored.append(rows.assign(unknown=score(rows)["probability"], quiet=as_quiet))
    outcomes = MODEL.forecasting().outcomes(MODEL.prepare(inputs, DEFAULTS, None), DEFAULTS)
    rows = pd.concat(scored).merge(outcomes)
    print(f"feed dead from 15 July: {len(rows)} rows, {rows['truth'].mean():.1%} positive")
    for column in ("unknown", "quiet", "baseline"):
        print(
            f"   {column}: Brier {BRIER(rows, column):.4f}, mean chance {rows[column].mean():.1%}"
        )


def main() -> None:
    areas = read_areas(ITALY / "areas.geojson")
    detections = read_table(ITALY / "detections.csv", DETECTIONS)
    bare = {"areas": areas, "detections": detections}
    inputs = bare | {"weather": read_table(ITALY / "weather.csv", WEATHER)}
    backtest("defaults", inputs)
    backtest("2023 complete", inputs | {"detections": declared_complete(detections, "2023-12-31")})
    backtest("no weather", bare)
    backtest("trees alone", inputs, AreaParams(tree_share=1))
    backtest("regression alone", inputs, AreaParams(tree_share=0))
    dead_feed(bare)


if __name__ == "__main__":
    main()
