"""Telling that a column which has no role may hold the tests' results, or the counts.

Left unread, either would make a detection of every row. A false alarm costs one `--ignore`.
"""

import re
from collections.abc import Sequence

from culicast.core.cells import FLAGS, NO_VALUE, as_text, plain


def _any_of(words: str) -> str:
    """As `plain` writes them."""
    return "(" + "|".join(map(plain, words.split())) + ")"


_POSITIVE = _any_of(
    "positi+[fv] pozit dodatn teigiam позитив положител θετικ חיובי إيجاب ايجاب موجب مثبت 阳性 "
    "陽性 양성 dương_tính บวก सकारात्मक पॉजिटिव chanya"
)
_NEGATIVE = _any_of(
    "negat ujemn neigiam негатив отрицат αρνητικ שלילי سلب سالب منفی 阴性 陰性 음성 âm_tính ลบ "
    "नकारात्मक नेगेटिव hasi$ discarded descartad scartat undetect"
)
_FOUND = _any_of("detect rilevat reagent reactiv reattiv reaktiv nachgewiesen nachweis riscontrat")
_RESULT_WORD = re.compile(
    rf"(^|[\W_])({_POSITIVE}|{_NEGATIVE}|(neg|pos)([\W_]|$))|^(n[a-z]{{1,4}}_)?{_FOUND}"
)
_RESULT_NAME = re.compile(
    rf"(^|[\W_])(re[sz]ult|risult|esit[oi]|ergebnis|befund|outcome|uitslag|wynik|sonuc|eredmeny"
    rf"|tulos|vysledek|результат|αποτελεσμ|结果|結果|{_POSITIVE}|{_NEGATIVE})"
    r"|^((wnv|wnd|west_nile|rt|q?pcr|elisa|igm)(_|$))+$"
)
_DAY_NAME = re.compile(r"(^|_)(dat[aeu]m?|dt|fecha|day)(_|$)")
_COUNT_NAME = re.compile(
    r"((n|no|nr|num|numero|number|new|nuovi|novos|total)\W*_(of_|di_|de_)?)?"
    r"(cases|casi|casos|cas|falle|counts?|conteggio|contagem|detections|focolai)"
)
_NO = {plain(word) for word in "nein non nee nej nie ne nem nu hayır нет όχι".split()}
_YES = {plain(word) for word in "ja oui tak ano igen da evet да ναι".split()}
_FLAGS = FLAGS | dict.fromkeys(_NO, False) | dict.fromkeys(_YES, True)
_MOST_KINDS, _MOST_WORDS = 50, 4  # beyond these, it is a column of remarks


def may_be_results(name: str, cells: Sequence[object]) -> bool:
    if len(cells) > _MOST_KINDS:
        return False
    words = {plain(as_text(cell)).removesuffix(".") for cell in cells}
    if all(_FLAGS.get(word) for word in words):
        return False  # every row is a detection either way
    said = words - NO_VALUE
    named = _RESULT_NAME.search(plain(name)) and not _DAY_NAME.search(plain(name))
    worded = any(word.count("_") < _MOST_WORDS and _RESULT_WORD.search(word) for word in said)
    # One letter alone may be anything, as F is a sex.
    flags = said <= _FLAGS.keys() and said - {"f", "s", "t", "p"}
    return bool(said and (named or worded or flags))


def may_be_counts(name: str, cells: Sequence[object]) -> bool:
    said = {as_text(cell).lower() for cell in cells} - NO_VALUE
    return bool(_COUNT_NAME.fullmatch(plain(name)) and said - {"1", "1.0"})
