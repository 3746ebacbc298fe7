"""From several ratings of a photo to one grade. Ratings have `photo`, `grade` and maybe `rater`."""

import pandas as pd

from culicast.facade.grades import GRADES


def ballots(ratings: pd.DataFrame) -> pd.DataFrame:
    """The ratings that count. Those with no rater's name are taken to be from different people."""
    names = ratings.reindex(columns=["rater"])["rater"].astype("str").str.strip().str.casefold()
    cast = ratings[["photo", "grade"]].assign(rater=names.mask(names == ""))
    cast = cast[cast["rater"].isna() | ~cast.duplicated()]
    return cast.dropna(subset="grade").astype({"grade": int})


def tally(cast: pd.DataFrame, *keys: str) -> pd.DataFrame:
    """How often each grade was given, with a row for each value of the keys."""
    counts = cast.groupby([*keys, "grade"]).size().unstack(fill_value=0)
    return counts.reindex(columns=list(GRADES), fill_value=0)


def majority(ratings: pd.DataFrame) -> pd.Series:
    """The commonest grade, by photo. A photo with a tie for it is left out."""
    return winners(tally(ballots(ratings), "photo"))


def winners(votes: pd.DataFrame) -> pd.Series:
    """As `majority`, from a tally."""
    decided = votes.eq(votes.max(axis=1), axis=0).sum(axis=1) == 1
    return votes[decided].idxmax(axis=1).astype(int).rename("grade")
