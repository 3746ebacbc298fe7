"""The tables that West Nile surveillance provides."""

from datetime import date

from culicast.core.areas import locate
from culicast.core.schema import Column, Schema, required

_HOST_SPELLINGS = {
    "human": "human humans person people uomo uomini umano umani humano humanos",
    "equid": "equid equids equine horse horses equide equidi cavallo cavalli equideo cavalo",
    "bird": "bird birds avian uccello uccelli ave aves",
    "mosquito": "mosquito mosquitoes mosquitos zanzara zanzare",
}
_HOST_WORDS = {word: host for host, words in _HOST_SPELLINGS.items() for word in words.split()}
_EARLIEST = date(1950, 1, 1)

DETECTIONS = Schema(
    "detections",
    (
        Column("date", "date", required=True, blanks=False, low=_EARLIEST, past=True),
        Column("host", "word", required=True, blanks=False, words=_HOST_WORDS),
        Column("area", blanks=False),
        Column("lon", "number", low=-180, high=180),
        Column("lat", "number", low=-90, high=90),
        Column("count", "integer", low=0),
        Column("reported", "date", past=True, not_before="date"),
        Column("clinical", "flag"),
        Column("result", "flag", blanks=False),
        Column("pool_size", "integer", low=1),
        Column("trap"),
    ),
    either=(("area",), ("lon", "lat")),
    open_ended=True,
    locate=locate,
)

WEATHER = Schema(
    "weather",
    (
        required("area"),
        Column("date", "date", required=True, blanks=False, low=_EARLIEST),
        Column("reported", "date", not_before="date"),
    ),
    # The bound catches -999 and -9999 standing for "no value".
    others=Column("variable", "number", low=-998),
    unique=("area", "date"),
    locate=locate,
)
