"""Which photos must stay together, and the folds that keep them so."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from culicast.core.cells import plain
from culicast.facade.duplicates import near_duplicates
from culicast.facade.quality import looks

_CELLS_PER_DEGREE = 2_000  # about 50 m


def join_groups(ratings: pd.DataFrame) -> pd.Series:
    """Each photo's group: all that a `group`, a `building` or a near-duplicate links it with."""
    photos = ratings.drop_duplicates("photo")
    ids = photos["photo"].to_numpy()
    names = _names(ratings)
    links = np.concatenate(
        [
            np.array(near_duplicates(looks(photos["look"])), int).reshape(-1, 2),
            np.column_stack([pd.Index(ids).get_indexer(names.index), names.factorize()[0]])
            + np.array([0, len(ids)]),
        ]
    )
    size = len(ids) + names.nunique()
    _, parts = connected_components(coo_array((np.ones(len(links)), links.T), (size, size)))
    part = pd.Series(parts[: len(ids)], ids)
    # Named as users named it where they did, so that a later version knows it again.
    given = part.map(names.groupby(part[names.index].to_numpy()).min())
    return given.fillna(("photo " + part.index.to_series()).groupby(part).transform("min"))


def _names(ratings: pd.DataFrame) -> pd.Series:
    """By photo, with repeats. Without a name, photos from one spot may show one building."""
    rows = ratings.set_index("photo")
    cells = (rows[["lon", "lat"]] * _CELLS_PER_DEGREE // 1).astype("Int64").astype("str")
    spot = "spot " + cells["lon"] + " " + cells["lat"]
    unnamed = rows["group"].isna() & rows["building"].isna()
    named = (rows["group"], "building " + rows["building"], spot[unnamed])
    names = pd.concat(named).dropna().astype("str")
    return names.groupby(names.map(plain).to_numpy()).transform("min")


def deal_folds(photos: pd.DataFrame, folds: int, seed: int) -> pd.Series:
    """Whole groups, the largest first, each to the fold with the fewest graded photos."""
    sizes = photos.groupby("group")["truth"].count().sample(frac=1, random_state=seed)
    held, dealt = np.zeros(folds, int), {}
    for name, size in sizes.sort_values(ascending=False, kind="stable").items():
        dealt[name] = int(held.argmin())
        held[dealt[name]] += size
    return photos["group"].map(dealt)
