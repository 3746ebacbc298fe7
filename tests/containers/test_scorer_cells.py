"""The scorer may import nothing of Culicast, so it repeats how cells are read. They must agree."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from culicast.containers import scorer
from culicast.core import cells
from culicast.core.schema import Column, Spelling


def test_the_same_words_mean_yes_no_and_nothing():
    assert scorer.NO_VALUE == cells.NO_VALUE
    # To the scorer, a sign alone is a category, or a gap.
    typed = pd.Series([word for word in cells.FLAGS if word not in "+-"])
    meanings = dict(zip(scorer.words(typed), typed.map(cells.FLAGS), strict=True))
    assert meanings == dict.fromkeys(scorer.YES, True) | dict.fromkeys(scorer.NO, False)


@given(st.text())
def test_names_are_compared_alike(text):
    assert scorer.plain(text) == cells.plain(text)


@given(
    st.lists(st.floats(-1e7, 1e7).map(lambda n: round(n, 3)), min_size=1, max_size=5),
    st.sampled_from([",.2f", ".1f", ",.3f", ".3e"]),
    st.sampled_from([".,", ",.", ",\u00a0", ".'"]),
)
def test_numbers_are_read_alike(numbers, style, marks):
    typed = pd.Series([format(n, style).translate(str.maketrans(".,", marks)) for n in numbers])
    ours = cells.parse_column(typed, Column("n", "number"), Spelling(decimal=marks[0]))
    theirs, _ = scorer.read(typed, {"kind": "number"}, marks[0])
    assert theirs.tolist() == ours.tolist()
