"""Text for readers of bulletins, which come in several languages.

Templates are those of `str.format`, and their translations are in `catalogues/`. A value may be:

    a Message   translated in its turn
    a number    with the language's separators: {count:,}, {share:.1%}
    a date      3 August 2023, or 3 Aug with {day:short}
    a list      joined by commas, and with {items:and} by "and" before the last
    any text    left as it is
"""

import gettext
import io
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from importlib.resources import files
from numbers import Real
from string import Formatter
from typing import Any, Self

from babel import dates, lists, numbers

# Italian's article joins a day that is said with a vowel first, so its catalogue writes {day:al}.
_ELIDED = {"il": "l'", "al": "all'", "dal": "dall'", "del": "dell'"}
_VOWEL_DAYS = (8, 11)


@dataclass(frozen=True)
class Language:
    suffix: str  # of its files and their roles; English has none
    locale: str
    name: str

    @property
    def tag(self) -> str:
        return self.locale.replace("_", "-")

    def role(self, role: str) -> str:
        return f"{role}_{self.suffix}" if self.suffix else role

    def file(self, name: str) -> str:
        return name.replace(".", f".{self.suffix}.", 1) if self.suffix else name

    def fill(
        self,
        template: str,
        plural: str | None,
        values: Mapping[str, Any],
        quote: Callable[[str], str] = str,
    ) -> str:
        """Translate a template, or its `plural` as the value `count` asks, and fill it in."""
        known = _translations(self.suffix)
        text = (
            known.ngettext(template, plural, int(values["count"]))
            if plural
            else known.gettext(template)
        )
        return _Filler(lambda value, spec: quote(self.say(value, spec))).vformat(text, (), values)

    def say(self, value: object, spec: str = "") -> str:
        match value:
            case Message():
                return self.fill(value.template, value.plural, value.values)
            case str():  # unchanged, so that what a page has already escaped is not escaped again
                return value
            case date():
                return self._day(value, spec)
            case Real():
                return self.separated(format(value, spec))
            case list() | tuple():
                items = [self.say(item) for item in value]
                return lists.format_list(items, locale=self.locale) if spec else ", ".join(items)
        return format(value, spec)

    def separated(self, number: str) -> str:
        """A number as Python writes it, with this language's separators."""
        return number.translate(_separators(self.locale))

    def _day(self, day: date, spec: str) -> str:
        text = dates.format_date(day, "d MMM" if spec == "short" else "long", self.locale)
        if spec not in _ELIDED:
            return text
        return f"{_ELIDED[spec]}{text}" if day.day in _VOWEL_DAYS else f"{spec} {text}"


ENGLISH = Language("", "en_GB", "English")
LANGUAGES = (ENGLISH, Language("it", "it", "Italiano"), Language("pt", "pt_BR", "Português"))


class Message(str):
    """English text that remembers its template and values, so that it can be translated.

    With a `plural`, the value `count` chooses between the two templates.
    """

    template: str
    plural: str | None
    values: dict[str, object]

    def __new__(cls, template: str, plural: str | None = None, /, **values: object) -> Self:
        message = super().__new__(cls, ENGLISH.fill(template, plural, values))
        message.template, message.plural, message.values = template, plural, values
        return message

    def __getnewargs_ex__(self) -> tuple[tuple[str, str | None], dict[str, object]]:
        return (self.template, self.plural), self.values


def few(items: Iterable[object], most: int = 5) -> Message:
    """As `errors.some`, in any language."""
    listed = list(items)
    if len(listed) <= most:
        return Message("{items}", items=listed)
    return Message("{items} and {count:,} more", items=listed[:most], count=len(listed) - most)


def in_every_language(names: Mapping[str, str]) -> dict[str, str]:
    """File names by role, with those of their translations."""
    return {each.role(role): each.file(name) for role, name in names.items() for each in LANGUAGES}


class _Filler(Formatter):
    def __init__(self, say: Callable[[object, str], str]) -> None:
        self._say = say

    def format_field(self, value: object, format_spec: str) -> str:
        return self._say(value, format_spec)


@cache
def _separators(locale: str) -> dict[int, str]:
    symbols = {".": numbers.get_decimal_symbol(locale), ",": numbers.get_group_symbol(locale)}
    return str.maketrans(symbols)


@cache
def _translations(suffix: str) -> gettext.NullTranslations:
    if not suffix:
        return gettext.NullTranslations()
    from babel.messages import mofile, pofile

    with files(__package__).joinpath("catalogues", f"{suffix}.po").open("rb") as source:
        mofile.write_mo(compiled := io.BytesIO(), pofile.read_po(source))
    return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
