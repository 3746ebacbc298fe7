"""The bands and container classes of LIRAa, Brazil's rapid survey of Aedes aegypti."""

import re
from itertools import count

from culicast.core.cells import plain

BANDS = ("satisfactory", "alert", "risk")
UNCLASSED = "unclassed"
# Names that fit two classes are left out: a water tank is A1 only if raised, a bottle is B only if
# it is kept, and a fountain is B only if it is small.
_KINDS = {
    "A1": """elevated tank, elevated water tank, raised tank, raised water tank, roof tank,
        overhead tank, caixa d'água elevada, caixa elevada, depósito elevado""",
    "A2": """drum, barrel, tub, vat, cistern, well, well or cistern, clay pot, water jar,
        ground tank, ground level tank, tonel, tonéis, tambor, tambores, barril, barris, tina,
        cisterna, poço, cacimba, moringa, filtro, pote de barro, depósito ao nível do solo""",
    "B": """vase, flower vase, flower pot, plant pot, saucer, dish, dish or pot, drip tray,
        flower or plant pot/tray, animal trough or water bowl, water bowl, refrigerator drainage,
        vaso, vaso de planta, vaso de flor, frasco, prato, pratinho, prato de planta, pingadeira,
        bebedouro, bandeja de geladeira, depósito móvel, depósitos móveis""",
    "C": """gutter, rain gutter, rain gutter or other architectural feature, drain, pool,
        swimming pool, roof slab, awning, foundation, public works - culvert bridge road, calha,
        laje, toldo, ralo, piscina, sanitário em desuso, caixa de inspeção, caixa de passagem,
        tanque em obra, depósito fixo""",
    "D1": "tyre, tire, used tyre, used tire, inner tube, pneu, câmara de ar, manchão",
    "D2": """garbage, rubbish, trash, litter, scrap, rubble, can, tin, can or bottle, pet bottle,
        discarded: other, old car or boat, lixo, lata, garrafa pet, sucata, entulho,
        resíduo sólido""",
    "E": """natural, plant, bromeliad, leaf axil, tree hole, rock hole, bamboo, coconut shell,
        animal shell, plant clumps (bamboo etc), plant husk (areca coconut etc),
        animal shell (tortoise mollusk etc), naturais, bromélia, axila de folha, bambu,
        buraco em árvore, oco de árvore, buraco em rocha, casca, carapaça""",
}
CLASSES = (*_KINDS, UNCLASSED)
# A code alone, or in front of its description. "C. d'água" is short for a name.
_AFTER_LETTER = r"$|[-\u2013\u2014:()]|\.(?!\s*d(?:\W|[eao]\s|[aá]gua))"
_CODE = re.compile(rf"(?i)\s*(?:([AD])[ -]?([12])\b|([BCE])\s*(?:{_AFTER_LETTER}))")


def _key(name: str) -> str:
    return " ".join(word.removesuffix("s") for word in re.findall(r"[^\W_]+", plain(name)))


_BY_NAME = {_key(name): code for code, names in _KINDS.items() for name in names.split(",")}


def container_class(kind: str) -> str:
    if code := _CODE.match(kind):
        return "".join(code.groups("")).upper()
    return _BY_NAME.get(_key(kind), UNCLASSED)


def band(house_index: float) -> str:
    """Under 1 per 100, from 1 to 3.9, or above."""
    return BANDS[0] if house_index < 1 else BANDS[1] if house_index <= 3.9 else BANDS[2]


def places_to_show(*house_indices: float | None) -> int:
    """Enough decimals to keep each in its band: 3.94 is at risk, and 3.9 is not."""
    known = [index for index in house_indices if index is not None]
    return next(n for n in count(1) if all(band(round(index, n)) == band(index) for index in known))
