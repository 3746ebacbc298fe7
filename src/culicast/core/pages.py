"""Self-contained HTML pages: nothing is fetched from the network, and only our own script runs.

In a template, `_(text, **values)` is a `Message` whose text is HTML. Its values are escaped.
"""

import base64
import hashlib
import io
import math
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from culicast.core.language import ENGLISH, LANGUAGES, Language, Message, few
from culicast.core.metrics import decimals, describe_gain, standing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(
    package: str,
    template: str,
    script: str | None = None,
    language: Language = ENGLISH,
    **values: object,
) -> str:
    """Fill a template from `package`'s `templates` folder. All values are escaped."""
    code = files(package).joinpath("templates", script).read_text("utf-8") if script else ""
    script_hash = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    page = _environment(package, language).get_template(template)
    return page.render(values, script=code, script_hash=script_hash)


@cache
def _environment(package: str, language: Language) -> Environment:
    def translate(text: str, plural: str = "", /, **values: object) -> Markup:
        return Markup(language.fill(_one_line(text), _one_line(plural), values, escape))

    pages = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("culicast.core")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: language.say(value) if isinstance(value, Message) else value,
    )
    pages.filters |= {
        "chance": chance,
        "day": language.say,
        "decimals": lambda *number: language.separated(decimals(*number)),
        "few": few,
        "gain": describe_gain,
        "number": lambda value, spec=",": language.say(value, spec),
        "standing": standing,
    }
    pages.globals |= {"_": translate, "language": language, "languages": LANGUAGES}
    return pages


def _one_line(text: str) -> str:
    return " ".join(text.split())


def chance(probability: float) -> str:
    """Never 0% or 100%: no forecast is that sure."""
    if math.isnan(probability):
        return Message("unknown")
    return "<1%" if probability < 0.01 else ">99%" if probability > 0.99 else f"{probability:.0%}"


def embedded(figure: "Figure") -> str:
    """A figure as an image address that holds the image."""
    from matplotlib import rc_context

    svg = io.BytesIO()
    # A fixed salt and no date keep equal figures equal byte for byte.
    with rc_context({"svg.hashsalt": "culicast"}):
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def png(content: bytes) -> str:
    """A PNG as an image address that holds the image."""
    return "data:image/png;base64," + base64.b64encode(content).decode()
