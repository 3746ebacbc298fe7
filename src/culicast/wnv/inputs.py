"""The inputs of the West Nile models."""

from datetime import date
from operator import itemgetter

import pandas as pd

from culicast.core.areas import locate
from culicast.core.model import lazily
from culicast.core.schema import Collector, Column, Rule, Schema, required
from culicast.sources.imagery import SERVICES
from culicast.wnv import implausible
from culicast.wnv.cube.layers import MOST_IMPOSSIBLE
from culicast.wnv.unread_columns import may_be_counts, may_be_results

_HOST_SPELLINGS = {
    "human": "human humans person people uomo uomini umano umani umana humano humanos humana",
    "equid": "equid equids equine horse horses equide equidi equino equini cavallo cavalli "
    "equideo equideos equinos cavalo cavalos",
    "bird": "bird birds avian uccello uccelli ave aves passaro passaros",
    "mosquito": "mosquito mosquitoes mosquitos zanzara zanzare",
}
_HOST_WORDS = {word: host for host, words in _HOST_SPELLINGS.items() for word in words.split()}
_EARLIEST = date(1950, 1, 1)


def _without_patients_positions(detections: pd.DataFrame) -> pd.DataFrame:
    """No model uses them. A host that cannot be read may be a person too."""
    animal = detections["host"].isin(_HOST_SPELLINGS.keys() - {"human"})
    return detections.assign(
        **{name: detections[name].where(animal) for name in ("lon", "lat") if name in detections}
    )


def _positive(detections: pd.DataFrame) -> pd.Series:
    told = detections.reindex(columns=["count", "result"]).astype(float)
    return (told != 0).all(axis=1)


DETECTIONS = Schema(
    "detections",
    (
        Column("date", "date", required=True, blanks=False, low=_EARLIEST, past=True),
        Column("host", "word", required=True, blanks=False, words=_HOST_WORDS),
        Column("area", blanks=False),
        Column("lon", "number", low=-180, high=180, private=True),
        Column("lat", "number", low=-90, high=90, private=True),
        Column("count", "integer", low=0, default=1, resembled_by=may_be_counts),
        Column("reported", "date", past=True, not_before="date"),
        Column("clinical", "flag"),
        Column("result", "flag", blanks=False, default=True, resembled_by=may_be_results),
        Column("pool_size", "integer", low=1),
        Column("trap"),
    ),
    either=(("area",), ("lon", "lat")),
    open_ended=True,
    locate=locate,
    implausible=implausible.in_detections,
    anonymise=_without_patients_positions,
    identity=("date", "area", "host"),
    groups=("area", "host"),
    positive=_positive,
)

WEATHER = Schema(
    "weather",
    (
        required("area"),
        Column("date", "date", required=True, blanks=False, low=_EARLIEST),
        Column("reported", "date", not_before="date"),
    ),
    others=Column("variable", "number", required=True),
    unique=("area", "date"),
    locate=locate,
    implausible=implausible.in_weather,
    groups=("area",),
)


def _off_grid(images: pd.DataFrame) -> pd.Series:
    grids = images["crs"] + images["pixel_width"].map("{:.4g}".format).astype("str")
    series = [images[name] for name in ("layer", "sensor", "product")]
    usual = grids.groupby(series).transform(lambda each: each.mode().iloc[0])
    return ((grids != usual) & images["start"].notna()).astype(int)


def _days_behind(images: pd.DataFrame) -> pd.Series:
    """For each variable's newest image; 0 for the rest."""
    newest = images["date"] == images.groupby("layer")["date"].transform("max")
    return (pd.Timestamp(date.today()) - images["date"]).dt.days.where(newest, 0)


RASTERS = Schema(
    "rasters",
    (Column("start", "date", low=date(1981, 1, 1), past=True),),
    collector=Collector(lazily("culicast.wnv.cube.collect:collect"), tuple(SERVICES)),
    identity=("layer", "start"),
    groups=("layer",),
    rules=(
        Rule(
            "out_of_range",
            itemgetter("out_of_range"),
            MOST_IMPOSSIBLE,
            "over 1% of its values cannot be real; check its units and no-data value, or remove it",
        ),
        Rule(
            "off_grid",
            _off_grid,
            0,
            "its CRS or pixel size differs from that of the variable's other images; correct or "
            "remove it",
        ),
        # Clouds can hide a whole region, and a forecast makes its own check of age.
        Rule("missing", itemgetter("missing"), 0.9, "over 90% of the region has no value", False),
        Rule("days_behind", _days_behind, 35, "it is the newest, and over 35 days old", False),
    ),
)
