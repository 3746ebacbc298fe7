"""A made-up survey with the paper's eleven variables, of which size is left to be derived."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit

from culicast.core.export import write_csv

_PREVALENCE = 394 / 5954  # the paper's
_KINDS = pd.DataFrame(
    [
        ("garbage", "disposable", 0.34, 300, 0.9, 0.0),
        ("water supply", "permanent for supply", 0.17, 300_000, 0.7, 0.5),
        ("ornamental", "in use", 0.16, 600, 0.5, -0.3),
        ("domestic use", "in use", 0.18, 8_000, 0.5, 0.0),
        ("water flow", "permanent for drainage", 0.07, 2_000, 0.8, -0.6),
        ("swimming pool", "in use", 0.02, 4_000_000, 1.0, -1.0),
        ("foundation", "permanent for drainage", 0.02, 80_000, 1.0, 0.3),
        ("plant", "natural", 0.04, 80, 0.9, -0.8),
    ],
    columns=["kind", "mobility", "share", "millilitres", "outside", "effect"],
)
_MATERIALS = "plastic metal ceramic rubber glass fibreglass masonry fibrocement".split()


def survey(containers: int = 5954, seed: int = 0) -> pd.DataFrame:
    """Pupae favour middling volumes, shade outdoors, rubber, and other species' company."""
    random = np.random.default_rng(seed)
    premise = np.sort(random.integers(max(1, containers // 4), size=containers))
    quarter = premise % 6
    kinds = _KINDS.sample(containers, replace=True, weights="share", random_state=seed)
    volume = np.ceil(kinds["millilitres"].to_numpy() * random.lognormal(0, 1.2, containers))
    outside = random.random(containers) < kinds["outside"].to_numpy()
    sunlit = random.random(containers) < np.where(outside, 0.6, 0.15)
    others = random.random(containers) < np.where(outside, 0.09, 0.03)
    material = random.choice(_MATERIALS, containers, p=[0.4, 0.14, 0.1, 0.1] + [0.065] * 4)
    material = np.where(kinds["kind"] == "plant", "organic", material)
    rain = np.array([38.0, 52, 45, 71, 60, 49])[quarter]
    risk = (
        kinds["effect"].to_numpy()
        + 2.2 * np.exp(-((np.log10(volume) - 4.6) ** 2) / 1.5)
        + 1.6 * others
        + 1.3 * (outside & ~sunlit)
        + 1.0 * (material == "rubber")
        + 0.015 * rain
        + random.normal(0, 0.4, premise.max() + 1)[premise]
    )
    level = brentq(lambda shift: expit(risk + shift).mean() - _PREVALENCE, -20, 20)
    positive = random.random(containers) < expit(risk + level)
    acidity = random.normal(7, 0.6, containers).round(1)
    return pd.DataFrame(
        {
            "premise": [f"P{number:05}" for number in premise],
            "stratum": [f"Quarter {number + 1}" for number in quarter],
            "kind": kinds["kind"].to_numpy(),
            "mobility": kinds["mobility"].to_numpy(),
            "material": material,
            "volume_ml": volume.astype(int),
            "location": np.where(outside, "outside", "inside"),
            "sunlight": np.where(sunlit, "yes", "no"),
            "other_pupae": np.where(others, "yes", "no"),
            "ph": np.where(random.random(containers) < 0.05, np.nan, acidity),
            "rain_mm": rain,
            "temperature_c": np.array([27.1, 26.4, 27.8, 26.9, 28.2, 27.4])[quarter],
            "larvae": np.where(positive | (random.random(containers) < 0.06), "yes", "no"),
            "pupae": positive * random.geometric(1 / (1 + np.log10(volume + 1) ** 2)),
        }
    )


def generate(folder: Path, containers: int = 2000, seed: int = 0) -> Mapping[str, Path]:
    path = folder / "containers.csv"
    write_csv(path, survey(containers, seed))
    return {"containers": path}
