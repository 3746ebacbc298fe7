"""Telling that a column which has no role may hold the tests' results, or the counts.

Left unread, either would make a detection of every row. A false alarm costs one `--ignore`.
"""

import re
from collections import Counter

import pandas as pd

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
_FOUND = _any_of(
    "detect(ed|ad|av|e$) rilevat[oaie](_|$) reagente reactiv reattiv reaktiv nachgewiesen "
    "nachweisbar riscontrat ruled_out"
)
_RESULT_WORD = re.compile(rf"(^|[\W_])({_POSITIVE}|{_NEGATIVE}|{_FOUND}|(neg|pos)([\W_]|$))")
_RESULT_NAME = re.compile(
    rf"(^|[\W_])(re[sz]ult|risult|esit[oi]|ergebnis|befund|outcome|uitslag|wynik|sonuc|eredmeny"
    rf"|tulos|vysledek|результат|αποτελεσμ|结果|結果|{_POSITIVE}|{_NEGATIVE})"
    r"|^((wnv|wnd|west_nile|rt|q?pcr|elisa|igm)(_|$))+$"
)
_DAY_NAME = re.compile(r"(^|_)(dat[aeu]m?|dt|fecha|day)(_|$)")
_COUNTED = "(cases|casi|casos|cas|falle|counts?|conteggio|contagem|detections|focolai|pos)"
_COUNT_NAME = re.compile(
    rf"((n|no|nr|num|numero|number|new|nuovi|novos|total)\W*_(of_|di_|de_)?)?{_COUNTED}"
)
_NO = "nein non nee nej nie ne nem nu hayır нет όχι faux falsch assenza ausencia absence"
_YES = "ja oui tak ano igen da evet да ναι vrai wahr presenza presenca presencia presence"
_FLAGS = FLAGS | {plain(w): words == _YES for words in (_NO, _YES) for w in words.split()}
_FEW_KINDS, _MOST_KINDS = 50, 2_000
_MOST_WORDS = 6  # beyond this, it is a remark


def may_be_results(name: str, cells: pd.Series) -> bool:
    rows = _rows_by_word(cells)
    if all(_FLAGS.get(word) or re.match(_POSITIVE, word) for word in rows):
        return False  # every row is a detection either way
    unknown = NO_VALUE - {"-"} if "+" in rows else NO_VALUE
    rows = Counter({word: count for word, count in rows.items() if word not in unknown})
    worded = sum(
        count
        for word, count in rows.items()
        if word.count("_") < _MOST_WORDS and _RESULT_WORD.search(word)
    )
    named = _RESULT_NAME.search(plain(name)) and not _DAY_NAME.search(plain(name))
    if not rows or len(rows) > _FEW_KINDS:  # remarks or ids, unless they often give a result
        return worded > (0 if named else rows.total() / 10)
    flags = {word: _FLAGS[word] for word in rows if word in _FLAGS}
    answers = sum(rows[word] for word in flags) > rows.total() / 2 and not all(flags.values())
    return bool(named or worded or (answers and flags.keys() != {"f"}))  # F alone is a sex


def may_be_counts(name: str, cells: pd.Series) -> bool:
    said = _rows_by_word(cells).keys() - NO_VALUE
    if _COUNT_NAME.fullmatch(plain(name)):
        return bool(said - {"1"})
    return "0" in said and bool(re.search(rf"(^|_){_COUNTED}(_|$)", plain(name)))


def _rows_by_word(cells: pd.Series) -> Counter[str]:
    """Of the commonest words. `(+)` and `+ve` are a plus."""
    rows = Counter[str]()
    for cell, count in cells.astype(object).fillna("").value_counts().head(_MOST_KINDS).items():
        word = plain(as_text(cell)).removesuffix(".").replace("\u2212", "-")
        rows[re.sub(r"^\(?([+-])(ve)?\)?$", r"\1", word)] += count
    return rows
