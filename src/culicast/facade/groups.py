"""Which photos must stay together, and the folds that keep them so."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from culicast.core.cells import plain
from culicast.facade.duplicates import link_near_duplicates
from culicast.facade.quality import looks

UNNAMED = "photo "  # begins the name of a group that the user gave none
SAME_SPOT_METRES = 8  # any more would chain whole streets together
_METRES_IN_DEGREE = 111_320
_NEIGHBOURS = 32


def join_groups(ratings: pd.DataFrame) -> pd.Series:
    """Each photo's group: all that a name, a spot or a near-duplicate links it with."""
    photos = ratings.drop_duplicates("photo").set_index("photo")
    rows = ratings.set_axis(photos.index.get_indexer(ratings["photo"]))
    names = pd.concat([rows["group"], "building " + rows["building"]]).dropna().astype("str")
    linked = DisjointSet(range(len(photos)))
    firsts = names.index.to_series().groupby(names.map(plain).to_numpy()).transform("first")
    for pair in (*firsts.items(), *_at_one_spot(rows, named=rows.index.isin(names.index))):
        linked.merge(*pair)
    link_near_duplicates(looks(photos["look"]), linked)

    part = pd.Series([linked[position] for position in range(len(photos))], photos.index)
    # Named as users named it where they did, so that a later version knows it again.
    given = part.map(names.groupby(part.to_numpy()[names.index]).min())
    return given.fillna((UNNAMED + part.index.to_series()).groupby(part).transform("min"))


def _at_one_spot(rows: pd.DataFrame, named: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """A photo with no name may show the building that its nearest neighbours show."""
    east = rows["lon"] * np.cos(np.radians(rows["lat"]))
    spots = (pd.concat([east, rows["lat"]], axis=1) * _METRES_IN_DEGREE).to_numpy()
    placed = ~np.isnan(spots).any(axis=1)
    asking = placed & ~named
    distances, found = KDTree(spots[placed]).query(spots[asking], _NEIGHBOURS)
    row, rank = np.nonzero(distances <= SAME_SPOT_METRES)
    return list(zip(rows.index[asking][row], rows.index[placed][found[row, rank]], strict=True))


def deal_folds(photos: pd.DataFrame, folds: int, seed: int) -> pd.Series:
    """Whole groups, the largest first, each to the fold with the fewest graded photos."""
    sizes = photos.groupby("group")["truth"].count().sample(frac=1, random_state=seed)
    held, dealt = np.zeros(folds, int), {}
    for name, size in sizes.sort_values(ascending=False, kind="stable").items():
        dealt[name] = int(held.argmin())
        held[dealt[name]] += size
    return photos["group"].map(dealt)
