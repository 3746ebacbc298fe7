"""Telling the grades that people typed into a table of scores from the model's own."""

import numpy as np
import pandas as pd

from culicast.facade.grades import CHANCES, GRADES, POOR, chance_of_poor
from culicast.facade.scorer import expected_grade

ANSWERS = [*CHANCES, "model_grade"]  # what a model says of a photo that it does not set aside
# Neither rule below calls a facade poor, or sound, with less chance of it than this.
_LEAST_CHANCE = 0.18


def with_corrections(scores: pd.DataFrame) -> pd.DataFrame:
    """Mark such rows as `corrected`, and drop the model's chances or problem from them."""
    answers, grade = scores.reindex(columns=ANSWERS), scores["grade"]
    poor = chance_of_poor(answers)
    # From the weakest evidence to the strongest.
    changed = poor.where(grade <= POOR, 1 - poor) < _LEAST_CHANCE
    changed.update(_against_chances(grade, answers[list(CHANCES)][answers["model_grade"].isna()]))
    changed.update((grade != answers["model_grade"])[answers["model_grade"].notna()])

    by_model = scores.columns.isin(ANSWERS).any()
    set_aside = scores["problem"].notna() & answers.isna().all(axis=1) & by_model
    corrected = grade.notna() & (changed | set_aside)
    return scores.assign(
        corrected=corrected,
        problem=scores["problem"].mask(corrected & set_aside),
        **answers.mask(corrected),
    )


def _against_chances(grade: pd.Series, chances: pd.DataFrame) -> pd.Series:
    """A model gives the expected grade or the likeliest. Which one, most of the rows show."""
    rows = chances.loc[grade.notna()].dropna()
    values, given = rows.to_numpy(float), grade[rows.index].to_numpy()
    # A spreadsheet saves the digits that it shows.
    error = 0.005 if np.allclose(values, values.round(2)) else 0.0005
    unexpected = abs(expected_grade(values) - given) > 0.5 + 7 * error
    chance = np.vecdot(values, np.equal.outer(given, GRADES))
    unlikely = chance < values.max(axis=1) - 2.1 * error
    return pd.Series(min(unexpected, unlikely, key=np.sum), rows.index)
