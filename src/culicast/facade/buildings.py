"""Which photos show one building. An id alone does not say: every street has a number 12."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from culicast.core.cells import NO_VALUE, plain
from culicast.core.metrics import Floats

NEAR_METRES = 40  # between photos of one house: its front, and a phone's error
_ACROSS_METRES = 25  # the same across a border, where the block opposite has the same numbers
_CELL_METRES = 5
_EARTH_METRES = 6_371_000
_NO_NUMBER = r"s[\W_]*n[\W_]*[oc]?\W*|(sem|senza|sin|no)_num\w*|[-?.*/]*"


def building_ids(names: pd.Series) -> pd.Series:
    """One spelling of each. What stands for no number, such as s/n, is no id."""
    ids = names.map({name: plain(name) for name in names.dropna().unique()}).astype("str")
    return ids.mask(ids.isin(NO_VALUE) | ids.str.fullmatch(_NO_NUMBER))


def cartesian(rows: pd.DataFrame) -> Floats:
    """`lon` and `lat` as metres from the Earth's centre, so distances hold anywhere."""
    lon, lat = np.radians(rows[["lon", "lat"]].to_numpy(float).T)
    unit = np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)
    return _EARTH_METRES * np.column_stack(unit)


def neighbourhoods(rows: pd.DataFrame, ids: pd.Series, areas: pd.Series) -> pd.Series:
    """A number for each row, shared by those that a chain of near photos with one id links."""
    keys = [pd.factorize(each, sort=True)[0] for each in (ids, areas)]
    points = pd.DataFrame(cartesian(rows))
    # A cell stands for its photos, or a burst's pairs would be too many.
    cells = points.assign(id=keys[0], area=keys[1]).groupby(
        [*keys, *(points // _CELL_METRES).T.values]
    )
    centres = cells.mean().to_numpy()
    spots, area = centres[:, :4] * [1, 1, 1, 2 * NEAR_METRES], centres[:, 4]
    one, other = KDTree(spots).query_pairs(NEAR_METRES, output_type="ndarray").T
    metres = np.linalg.norm(spots[one] - spots[other], axis=1)
    near = (area[one] == area[other]) | (metres <= _ACROSS_METRES)
    links = coo_array((near[near], (one[near], other[near])), (len(spots),) * 2)
    return pd.Series(connected_components(links, directed=False)[1][cells.ngroup()], rows.index)
