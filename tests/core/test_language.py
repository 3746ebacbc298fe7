import ast
import copy
import pickle
import re
from datetime import date
from pathlib import Path
from string import Formatter

import jinja2
import numpy as np
import pytest
from babel.messages.pofile import read_po
from hypothesis import given
from hypothesis import strategies as st

from culicast.core.errors import NotReadyError
from culicast.core.language import ENGLISH, LANGUAGES, Message, few

ROOT = Path(__file__).parents[2]
_, ITALIAN, PORTUGUESE = LANGUAGES


def sources(pattern, mark):
    paths = (path for folder in ("src", "flows") for path in sorted((ROOT / folder).rglob(pattern)))
    return (text for path in paths if mark in (text := path.read_text("utf-8")))


def has_words(template):
    return any(re.search(r"[A-Za-z]", words) for words, *_ in Formatter().parse(template))


@pytest.fixture(scope="module")
def used():
    """Each message's template, with its plural if it has one. It fails on any but a literal."""
    found = []
    for text in sources("*.py", "Message("):
        calls = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Call))
        ours = (call for call in calls if getattr(call.func, "id", "") == "Message")
        found += [[ast.literal_eval(each) for each in call.args] for call in ours]
    for text in sources("*.html", "_("):
        calls = jinja2.Environment().parse(text).find_all(jinja2.nodes.Call)
        ours = (call for call in calls if getattr(call.node, "name", "") == "_")
        found += [[" ".join(each.as_const().split()) for each in call.args] for call in ours]
    return {tuple(forms) for forms in found if has_words(forms[0])}


def forms(text):
    return (text,) if isinstance(text, str) else tuple(text)


def parts(template):
    """What a translation must keep: the values, with their number formats, and the markup."""
    fields = (each[1:3] for each in Formatter().parse(template) if each[1] is not None)
    kept = {(name, "" if spec in ("il", "al", "dal", "del") else spec) for name, spec in fields}
    return kept, sorted(re.findall(r"<[^>]*>|&", template))


@pytest.mark.parametrize("language", LANGUAGES[1:], ids=lambda language: language.suffix)
def test_a_catalogue_has_every_message_and_no_other(used, language):
    with (ROOT / f"src/culicast/core/catalogues/{language.suffix}.po").open("rb") as file:
        entries = [entry for entry in read_po(file, abort_invalid=True) if entry.id]
    held = {forms(entry.id): forms(entry.string) for entry in entries if not entry.fuzzy}
    assert not sorted(used - held.keys()), "these need a translation"
    assert not sorted(held.keys() - used), "these are no longer used"
    for english, translated in held.items():
        assert all(translated), english
        assert list(map(parts, translated)) == list(map(parts, english)), english


def in_each(message):
    return [language.say(message) for language in LANGUAGES]


def test_dates_numbers_and_lists_are_written_as_each_language_does():
    message = Message(
        "{day}; {n:,}; {year}; {share:+.1%}; {items:and}",
        day=date(2023, 8, 3),
        n=np.int64(12_345),
        year=2023,
        share=np.float32(0.125),
        items=["a.b", 2.5],
    )
    assert message == "3 August 2023; 12,345; 2023; +12.5%; a.b and 2.5"
    assert in_each(message)[1:] == [
        "3 agosto 2023; 12.345; 2023; +12,5%; a.b e 2,5",
        "3 de agosto de 2023; 12.345; 2023; +12,5%; a.b e 2,5",
    ]


def test_italian_articles_join_the_days_that_begin_with_a_vowel():
    said = [ITALIAN.say(date(2023, 7, day), "al") for day in (8, 11, 18)]
    assert said == ["all'8 luglio 2023", "all'11 luglio 2023", "al 18 luglio 2023"]


def test_a_count_chooses_the_plural_in_each_language():
    one = "The season's maps leave out {count} step that has too little imagery."
    many = "The season's maps leave out {count} steps that have too little imagery."
    said = [" ".join(in_each(Message(one, many, count=count))) for count in (1, 2)]
    assert re.search("1 step that.* 1 periodo .* 1 período ", said[0])
    assert re.search("2 steps that.* 2 periodi .* 2 períodos ", said[1])


@given(st.lists(st.text("{}%s0.,<&'è") | st.just("weather"), min_size=1, max_size=7))
def test_names_stay_as_they_are_through_copies_and_translations(names):
    message = Message("The weather data lack {variables}", variables=few(names))
    error = pickle.loads(pickle.dumps(NotReadyError(message)))
    for each in (copy.deepcopy(message), error.args[0]):
        assert each == message == ENGLISH.say(each)
        assert in_each(each) == in_each(message)
    for language in (ITALIAN, PORTUGUESE):
        assert ", ".join(names[:5]) in language.say(message)
        assert "lack" not in language.say(message)
        assert "more" not in language.say(message)
