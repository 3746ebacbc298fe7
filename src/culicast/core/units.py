"""The units that a table may state, and how one converts to another."""

import re
import unicodedata
from typing import NamedTuple

from culicast.core.errors import InputError

UNITS = "units"  # in a table's attrs: what it states of each column's unit


class _Unit(NamedTuple):
    quantity: str
    size: float  # in its quantity's first unit
    spellings: str  # a pattern, without capitals, accents or spaces
    zero: float = 0.0


_LITRE, _METRE, _GRAM = "lit(re|er|ro|ri)s?", "met(re|er|ro|ri)s?", "gram(m[eio]|[ao])?s?"
_DEGREE = "(°|o|deg|degrees?|gradi|graus|grados)?"
_UNITS = {
    "ml": _Unit("volume", 1, f"mls?|cc|cm3|mill?i{_LITRE}"),
    "cl": _Unit("volume", 10, f"cl|centi{_LITRE}"),
    "dl": _Unit("volume", 100, f"dl|deci{_LITRE}"),
    "l": _Unit("volume", 1e3, f"l|lts?|ltrs?|dm3|{_LITRE}"),
    "hl": _Unit("volume", 1e5, f"hl|(hecto|etto){_LITRE}"),
    "m3": _Unit(
        "volume", 1e6, f"m3|mc|kl|(ki|chi|qui)lo{_LITRE}|cubic{_METRE}|{_METRE}cubi(cos?)?"
    ),
    "ft3": _Unit("volume", 28_316.846592, "ft3|cuft|cubicfeet"),
    "US gal": _Unit("volume", 3_785.411784, "usgal(lons?)?"),
    "UK gal": _Unit("volume", 4_546.09, "(uk|imp|imperial)gal(lons?)?"),
    # These have several sizes, so they convert to nothing.
    "gal": _Unit("gallons", 1, "gals?|gall?on(s|es|i)?|galoes"),
    "qt": _Unit("quarts", 1, "qts?|quarts"),
    "oz": _Unit("ounces", 1, "(fl)?oz|ounces?"),
    "mm": _Unit("length", 1, f"mm|mill?i{_METRE}|l/m2|kg/m2"),  # a litre on a square metre
    "cm": _Unit("length", 10, f"cm|centi{_METRE}"),
    "m": _Unit("length", 1e3, f"m|mt|masl|mslm|msnm|{_METRE}"),
    "km": _Unit("length", 1e6, f"km|(ki|chi|qui)lo{_METRE}"),
    "in": _Unit("length", 25.4, "in|inch(es)?|pollici|polegadas?|pulgadas?"),
    "ft": _Unit("length", 304.8, "ft|feet"),
    "mi": _Unit("length", 1_609_344, "mi|miles"),
    "cm2": _Unit("area", 1, "cm2|cmq"),
    "m2": _Unit("area", 1e4, f"m2|mq|sqm|square{_METRE}|{_METRE}[qc]uadr(i|ati|ados)"),
    "ha": _Unit("area", 1e8, "ha|hectar(e|ea)s?|ettari"),
    "km2": _Unit("area", 1e10, "km2|kmq"),
    "in2": _Unit("area", 6.4516, "in2|sqin"),
    "ft2": _Unit("area", 929.0304, "ft2|sqft|squarefeet"),
    "mg": _Unit("mass", 1, f"mg|mill?i{_GRAM}"),
    "g": _Unit("mass", 1e3, f"gr?|{_GRAM}"),
    "kg": _Unit("mass", 1e6, f"kg|(ki|chi|qui)lo{_GRAM}"),
    "lb": _Unit("mass", 453_592.37, "lbs?|pounds"),
    "mg/l": _Unit("concentration", 1, "mg/l|ppm"),
    "g/l": _Unit("concentration", 1e3, "g/l"),
    "°C": _Unit("temperature", 1, f"{_DEGREE}(c|celsius|centigrad(e|i|os))|c°"),
    "°F": _Unit("temperature", 5 / 9, f"{_DEGREE}(f|fahrenheit)|f°", -160 / 9),
    "K": _Unit("temperature", 1, f"{_DEGREE}k|kelvins?", -273.15),
    "Pa": _Unit("pressure", 1, "pa|pascals?"),
    "hPa": _Unit("pressure", 100, "hpa|mb|mbar|millibars?"),
    "kPa": _Unit("pressure", 1e3, "kpa"),
    "mmHg": _Unit("pressure", 133.322387, "mmhg"),
    "inHg": _Unit("pressure", 3_386.389, "inhg"),
    "m/s": _Unit("speed", 1, "m/s(ec)?|ms(-1)?|mps"),
    "km/h": _Unit("speed", 1 / 3.6, "km/?hr?|kph"),
    "mph": _Unit("speed", 0.44704, "mph|mp/h|mi/h"),
    "kn": _Unit("speed", 1_852 / 3_600, "kn|kts?|knots|nodi|nudos"),
    "%": _Unit("share", 1, "%|pct|perc|p[eo]rcent(o|age|uale?|agem|aje)?"),
}
_PERIODS = {
    "hour": "h|hr|hour|ora|hora",
    "day": "d|day|giorno|dia",
    "week": "wk|week|settimana|semana",
    "month": "month|mese?",
    "year": "yr|year|ann?o",
}
# At the end of a name these may be anything, as in `checked_in` or `adults_f`. They count beside
# a word for what they measure.
_DOUBTFUL = set("c f k oc of ok m mt mi in ha g gr pa mb ms kn kt cc mc cl dl hl gal".split())
_DOUBTFUL |= {"kl", "qt", "qts"}
_SEXES_OR_CLASSES = {"c", "f", "k", "M"}  # doubtful even in brackets
_MEASURES = {
    "volume": "vol|capa[cz]|water|agua|acqua",
    "gallons": "vol|capa[cz]|water|agua|acqua",
    "quarts": "vol|capa[cz]",
    "length": "pr[ec]c|ppt|rain|snow|piogg|chuv|lluvi|evap|depth|prof|height|alt|elev|quota|dist"
    "|diam|width|len|l[au]r?n?g|ancho|compr|level|[ln]ivel|size|radi|r?aio|opening|abert|apert",
    "area": "area|surf|superf",
    "mass": "weight|mass|peso|dos[ei]",
    "temperature": r"temp|t(min|max|mean|avg|med|air|2m)|t\b|dew|lst",
    "pressure": "pres|slp",
    "speed": "wind|v[i]?ento|speed|veloc|gust",
}
_BRACKETED = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
# A multiple of a unit is not that unit.
_SCALE = re.compile(
    r"(?<![a-z\d])[x\u00d7*] ?10+|10+ ?[x\u00d7](?![a-z\d])|/ ?10+(?![\d ]*[a-z\d])|0[.,]0*1 ?°"
    r"|(?<![a-z])(10+s|tenths?|hundred(th)?s|thousands|(dec|centes)im(i|[ao]s)|migliaia|milhares)"
    r"(?![a-z])"
)
# What a row of units says of a column without naming a unit.
_NO_UNIT = re.compile(r"\W*(n[or]?|n/?[ad]|num\w*|counts?|ph|deg(rees)?|gradi|graus|grados)?\W*")
_LONGEST_NAME = 300


def unit_named(text: str) -> str | None:
    """The unit that stands alone, as in a row of units or after a number: `(L)` gives `l`.

    An amount in a period keeps the period: `mm/week` gives `mm per week`.
    """
    bare = re.sub(
        r"^[(\[ ]*((in|em|en) +(?=\w|°))?|[\s.^)\]]", "", _folded(text).replace(" per ", "/")
    )
    if unit := _spelled(bare):
        return unit
    amount, _, period = bare.rpartition("/")
    periods = [name for name, words in _PERIODS.items() if re.fullmatch(words, period)]
    return f"{unit} per {periods[0]}" if periods and (unit := _spelled(amount)) else None


def unit_in(header: str) -> str | None:
    """The unit that a column's name states: `Volume (L)`, `precip_in`, `altura em cm`."""
    header = header[:_LONGEST_NAME]
    if _SCALE.search(_folded(header)):
        return None
    words = _words(header)
    for text in reversed(_BRACKETED.findall(header)):
        doubtful = {text.strip(), text.strip().lower()} & _SEXES_OR_CLASSES
        if (unit := unit_named(text)) and (not doubtful or _is_measured(unit, words)):
            return unit
    for start, first in enumerate(words):
        before = words[start - 1] if start else ""
        # Neither is the column's own: `wind at 10 m`, `larvae per litre`.
        counted = before.isdigit() and first[0] not in "°%" and len(before) < 4
        per = before in ("per", "por") or (before == "/" and start != _after_slash(words))
        if counted or per:
            continue
        for end in range(min(len(words), start + 3), start, -1):
            text = "".join(words[start:end])
            unit = unit_named("/".join(words[start:end])) or unit_named(text)
            last = start > 0 and end == len(words)
            if text in _DOUBTFUL:
                anywhere = text not in ("in", "of", "ok")  # these are words too
                unit = unit if unit and (last or anywhere) and _is_measured(unit, words) else None
            if unit and (text != "l" or last or _is_measured(unit, words)):
                return unit
    return None


def unknown_unit_in(header: str) -> str | None:
    """What stands in a unit's place in a name that has no known one: `Volume (bbl)`, `Rain x10`."""
    header = header[:_LONGEST_NAME]
    words, folded = _words(header), _folded(header)
    scale = [found[0] for found in _SCALE.finditer(_BRACKETED.sub(" ", folded))]
    return _unknown(" ".join(_BRACKETED.findall(folded) + scale + words[_after_slash(words) :]))


def is_known(unit: str) -> bool:
    return unit.partition(" per ")[0] in _UNITS


def is_measure(header: str, unit: str | None = None) -> bool:
    """Whether it is named for what this unit measures, or for what any does."""
    words = _words(header[:_LONGEST_NAME])
    return any(_is_measured(each, words) for each in ([unit] if unit else _UNITS))


def unit_stated(header: str, below: str = "") -> str | None:
    """A column's unit, by its name and by its cell in a row of units. They must agree.

    A cell that is no known unit is given in brackets, and converts to nothing but itself.
    """
    if _SCALE.search(_folded(header[:_LONGEST_NAME])):
        return unknown_unit_in(header)
    named, listed = unit_in(header), unit_named(below) or unit_in(below)
    if named and listed and conversion(named, listed) != (1, 0):
        raise InputError(
            f"gives {header!r} two units: {named} in its name, and {listed} in the row or column "
            "of units. Correct the one that is wrong"
        )
    return listed or _unknown(below) or named


def unit_after_number(text: str, header: str) -> str | None:
    """In a column of depths `2 m` has a unit, but among house numbers `12C` has none."""
    unit = unit_named(text)
    return unit if unit and (text not in _DOUBTFUL or _is_measured(unit, _words(header))) else None


def conversions_to(unit: str) -> list[tuple[str, float, float]]:
    """For code that cannot import this: the spellings of each like unit, its factor and offset."""
    found = ((each.spellings, conversion(name, unit)) for name, each in _UNITS.items())
    return [(spellings, *rule) for spellings, rule in found if rule]


def conversion(from_unit: str, to_unit: str) -> tuple[float, float] | None:
    """The factor, and the offset to add after it. None if they measure different things."""
    if not (is_known(from_unit) and is_known(to_unit)):
        return (1, 0) if from_unit == to_unit else None
    (old, _, old_period), (new, _, new_period) = (
        unit.partition(" per ") for unit in (from_unit, to_unit)
    )
    source, target = _UNITS[old], _UNITS[new]
    if source.quantity != target.quantity or len({old_period, new_period} - {""}) > 1:
        return None
    return source.size / target.size, (source.zero - target.zero) / target.size


def _unknown(text: str) -> str | None:
    bare = " ".join(_folded(text).strip("()[] ").split())
    return None if _NO_UNIT.fullmatch(bare) and bare != '"' else f"({bare})"


def _after_slash(words: list[str]) -> int:
    """Where the unit starts in `Volume / L`. In `larvae / L` there is none, so it is the end."""
    at = words.index("/") if "/" in words[1:] else 0
    measured = at and any(re.match(measure, words[at - 1]) for measure in _MEASURES.values())
    return at + 1 if measured else len(words)


def _words(header: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", header.replace("º", "°"))
    return [word.replace(" ", "") for word in re.findall(r"°? ?[^\W_]+|[%/]", _folded(spaced))]


def _is_measured(unit: str, words: list[str]) -> bool:
    measure = _MEASURES.get(_UNITS[unit.partition(" per ")[0]].quantity)
    return any(measure and re.match(measure, word) for word in words)


def _folded(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.replace("˚", "°").casefold())
    return "".join(c for c in letters if not unicodedata.combining(c)).replace("\u2212", "-")


_SPELLINGS = re.compile(
    "|".join(f"(?P<u{at}>{unit.spellings})" for at, unit in enumerate(_UNITS.values()))
)


def _spelled(text: str) -> str | None:
    found = _SPELLINGS.fullmatch(text)
    return list(_UNITS)[int(found.lastgroup[1:])] if found and found.lastgroup else None
