"""The real Italian season of 2022, replayed with its data arriving step by step, and set beside
the backtest of the same season. Needs CULICAST_REFERENCE_DATA.
"""

import json
import os
import subprocess
import sys
import tempfile
from datetime import date
from pathlib import Path

import pandas as pd

from culicast.core.steps import Issue
from culicast.wnv.area.params import AreaParams

ITALY = Path(os.environ["CULICAST_REFERENCE_DATA"], "italy")
MODEL, PARAMS = "wnv-area", AreaParams()


def read(path: Path | str) -> pd.DataFrame:
    return pd.read_csv(path, keep_default_na=False)  # NA is Naples


def main(folder: Path) -> None:
    def culicast(*arguments: object):
        command = [Path(sys.executable).with_name("culicast"), "-C", folder, "--json", *arguments]
        return json.loads(subprocess.check_output(list(map(str, command))))

    def arrive(day: date) -> None:
        for name in ("detections.csv", "weather.csv"):
            table = read(ITALY / name)
            table[table["date"] <= day.isoformat()].to_csv(folder / name, index=False)

    culicast("init", folder)
    days = [Issue.scheduled(step, PARAMS.issue_day).as_of for step in PARAMS.steps(2022)]
    arrive(days[0])
    culicast("add", "areas", ITALY / "areas.geojson")
    culicast("add", "detections", folder / "detections.csv")
    culicast("add", "weather", folder / "weather.csv")
    culicast("run")
    bulletins = []
    for day in days:
        arrive(day)
        (issued,) = culicast("forecast", "--from", day, "--to", day)
        bulletins.append(read(issued["bulletin"]))

    arrive(date.max)
    (run,) = culicast("run")
    backtest = read(Path(run["report"]).with_name("predictions.csv")).query("fold == 2022")
    errors = backtest[["prediction", "baseline"]].sub(backtest["truth"], axis=0) ** 2
    scored = pd.DataFrame(culicast("scorecard", MODEL)).set_index("start")
    table = scored[["rows", "score", "baseline"]].join(
        errors.groupby(backtest["start"]).mean().add_prefix("backtest ")
    )
    table.loc["season"] = table.mean()
    both = pd.concat(bulletins).merge(backtest, on=["area", "start"])
    print(table.to_string(float_format="{:.6g}".format))
    print(
        f"{len(bulletins)} bulletins; {len(both):,} of the backtest's {len(backtest):,} chances, "
        f"differing by at most {(both['probability'] - both['prediction']).abs().max():.2g}"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
