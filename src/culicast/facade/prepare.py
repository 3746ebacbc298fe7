"""From ratings of files to one labelled row for each photo."""

from datetime import date

import pandas as pd

from culicast.core.errors import InputError
from culicast.core.schema import FOLDERS, Tables
from culicast.facade.evaluation.raters import majority
from culicast.facade.grades import COMPONENT
from culicast.facade.groups import deal_folds, join_groups
from culicast.facade.params import FacadeParams

_OPTIONAL = ("group", "building", "rater")


def prepare(inputs: Tables, params: FacadeParams, through: date | None) -> Tables:
    """The pixels stay in the input's shards, which `facades` lists: DVC keeps no second copy."""
    given = inputs["facades"]
    rows = given.assign(
        **{name: pd.Series(None, given.index, "str") for name in _OPTIONAL if name not in given}
    )
    if through is not None:
        rows = rows[~(rows["taken"] > pd.Timestamp(through))]
    rows = rows.sort_values(["photo", "rater", "grade", "image"], ignore_index=True)
    truth = majority(rows[["photo", "rater", "grade"]]).astype(int)
    if truth.nunique() < 2:
        raise InputError(
            f"facades has {len(truth):,} photos with an agreed grade, and no two grades differ; "
            "training needs photos in different conditions"
        )

    photos = rows.drop_duplicates("photo")[["photo", "image", "aspect", "source", "taken"]]
    # A photo whose raters tie has no `truth`, but the model's grade is still held against theirs.
    photos = photos.assign(
        group=photos["photo"].map(join_groups(rows)), truth=photos["photo"].map(truth).astype(float)
    )
    if (groups := photos.dropna(subset="truth")["group"].nunique()) < params.folds:
        raise InputError(
            f"facades has {groups} separate groups of photos, too few for {params.folds} folds. "
            "Photos of one group, building or spot stay together, as do near-duplicates. Add "
            "photos, or give a finer `group`; and check that no name of a building is used in "
            "several places"
        )
    photos["fold"] = deal_folds(photos, params.folds, params.seed)

    shards = rows[["photo", "file"]].drop_duplicates("photo", ignore_index=True)
    shards.attrs = {FOLDERS: given.attrs[FOLDERS]}
    ratings = rows[["photo", "rater", "grade", *rows.filter(regex=f"^{COMPONENT}")]]
    ratings.attrs = photos.attrs = {}
    return {"facades": shards, "photos": photos.reset_index(drop=True), "ratings": ratings}
