"""The `facades` input: a table of graded photos."""

import pandas as pd

from culicast.core.model import lazily
from culicast.core.schema import Collector, Column, Rule, Schema, required
from culicast.facade.grades import BEST, WORST

# What may be known of a photo, beside its pixels.
CIRCUMSTANCES = (
    Column("lon", "number", low=-180, high=180),
    Column("lat", "number", low=-90, high=90),
    Column("building"),
    Column("taken", "date"),
    Column("source"),
)
_BLURRED, _DARK = 0.03, 0.15  # see `quality.measure`


def noted_over(noted: pd.DataFrame, tagged: pd.DataFrame) -> pd.DataFrame:
    """What a table says of a photo wins over its camera's tags, except the position 0, 0."""
    noted = noted.copy()
    if {"lon", "lat"} <= set(noted):
        noted.loc[(noted["lon"] == 0) & (noted["lat"] == 0), ["lon", "lat"]] = None
    both = noted.columns.intersection(tagged.columns)
    return tagged.assign(**noted).assign(**{n: noted[n].fillna(tagged[n]) for n in both})


def _fault(word: str, problem: str) -> Rule:
    def has_it(photos: pd.DataFrame) -> pd.Series:
        return photos["problem"].str.startswith(word).astype(int)

    return Rule(word.replace(" ", "_"), has_it, 0, problem)


def _copies(photos: pd.DataFrame) -> pd.Series:
    """Under another name. Raters may each list the same file."""
    first = photos.groupby("photo")["image"].transform("first")
    return (first.notna() & (photos["image"] != first)).astype(int)


FACADES = Schema(
    "facades",
    (
        required("image"),
        Column("grade", "integer", required=True, blanks=False, low=WORST, high=BEST),
        Column("group"),
        Column("rater"),
        *CIRCUMSTANCES,
    ),
    others=Column("component"),
    collector=Collector(lazily("culicast.facade.collect:collect"), listed=True),
    identity=("original",),
    rules=(
        _fault("missing", "the photo is missing; its path is read from the table's folder"),
        _fault("unreadable", "the file is not a photo, or is cut off; replace or remove it"),
        _fault(
            "too ",
            "the photo is under 32 pixels on a side, over 260 megapixels or 512 MB, or "
            "too large to unpack",
        ),
        Rule("copies", _copies, 0, "the photo is a duplicate of another, and counts once", False),
        Rule("blur", lambda photos: -photos["sharpness"], -_BLURRED, "the photo is blurred", False),
        Rule("dark", lambda photos: -photos["brightness"], -_DARK, "the photo is dark", False),
    ),
)
