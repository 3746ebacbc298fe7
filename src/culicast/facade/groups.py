"""Which photos must stay together, and the folds that keep them so."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from culicast.core.cells import plain
from culicast.facade.buildings import building_ids, cartesian, neighbourhoods
from culicast.facade.duplicates import link_near_duplicates
from culicast.facade.quality import looks

UNNAMED = "photo "  # begins the name of a group that the user gave none
SAME_SPOT_METRES = 8  # any more would chain whole streets together
_NEIGHBOURS = 32
# As `plain` spells them: 12, 12A, 12 bis, n. 12, Lote 3, B.
_HOUSE_NUMBER = r"[a-z]*[\W_]*\d{1,5}([\W_]*[a-z]{1,6}|[\W_]+\d{1,3})?|[a-z]"


def join_groups(ratings: pd.DataFrame) -> pd.Series:
    """Each photo's group: all that a name, a building, a spot or a near-duplicate links it with."""
    photos = ratings.drop_duplicates("photo").set_index("photo")
    rows = ratings.reset_index(drop=True)
    position, ids = photos.index.get_indexer(rows["photo"]), building_ids(rows["building"])
    names = pd.concat([rows["group"], "building " + rows["building"][ids.notna()]]).dropna()
    linked = DisjointSet(range(len(photos)))
    for keys in (rows["group"].map(plain, na_action="ignore"), *_same_building(rows, ids)):
        firsts = rows.index.to_series().groupby(keys).transform("first").dropna().astype(int)
        for pair in zip(position[firsts.index], position[firsts], strict=True):
            linked.merge(*pair)
    for one, other in _at_one_spot(rows, named=rows.index.isin(names.index)):
        linked.merge(position[one], position[other])
    link_near_duplicates(looks(photos["look"]), linked)

    part = pd.Series([linked[at] for at in range(len(photos))], photos.index)
    # Named as users named it where they did, so that a later version knows it again.
    given = names.astype("str").groupby(part.to_numpy()[position[names.index]]).min()
    first = (UNNAMED + part.index.to_series()).groupby(part).min()
    given = given.mask(given.duplicated(keep=False), given + ", " + first)
    return part.map(given.reindex(first.index).fillna(first))


def _same_building(rows: pd.DataFrame, ids: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Keys that link rows: the id, unless it is a house number that is in use elsewhere too.

    In doubt they link, since a building on both sides of a split would flatter the score.
    """
    numbers = ids.where(ids.str.fullmatch(_HOUSE_NUMBER))
    placed = numbers.notna() & rows["lon"].notna() & rows["lat"].notna()
    # A corner house can be in two groups. One number in three shows that all of them repeat.
    repeat = rows["group"].groupby(numbers).nunique().max() > 2
    local = numbers.notna() & (~numbers.isin(numbers[~placed]) | (rows["group"].notna() & repeat))
    return ids.mask(local), neighbourhoods(rows[placed], ids[placed], rows["group"][placed])


def _at_one_spot(rows: pd.DataFrame, named: NDArray[np.bool_]) -> list[tuple[int, int]]:
    """A photo with no name may show the building that its nearest neighbours show."""
    spots = cartesian(rows)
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
