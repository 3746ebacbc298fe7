"""Reading the scores and the areas, with one set of `--column` options for both."""

from pathlib import Path

import geopandas as gpd
import pandas as pd

from culicast.core.areas import AREAS, open_shapes, read_areas
from culicast.core.cells import plain
from culicast.core.errors import InputError, name_rows, some
from culicast.core.language import Message
from culicast.core.schema import Column, Schema, Spelling
from culicast.core.tables import UNREAD, about, read_table
from culicast.facade.evaluation.table import check_chances, check_grades
from culicast.facade.grades import CHANCES
from culicast.facade.maps.corrections import ANSWERS, with_corrections

_TEXTS = ("image", "problem", "source", "building", "licence", "credit", "area")
_SCORES = Schema(
    "scores",
    (
        Column("grade", "integer", required=True),
        Column("lon", "number", required=True),
        Column("lat", "number", required=True),
        *(Column(name, "number") for name in CHANCES),
        Column("model_grade", "integer"),
        Column("taken", "date"),
        *map(Column, _TEXTS),
    ),
)


def read_scores(path: Path, spelling: Spelling) -> pd.DataFrame:
    """Every column of the schema, empty where the file lacks it, and `corrected`."""
    columns = {ours: theirs for ours, theirs in spelling.columns.items() if not AREAS.column(ours)}
    table = read_table(path, _SCORES, spelling.model_copy(update={"columns": columns}))
    if "grade" in map(plain, table.attrs[UNREAD]):  # the chances belong to the column passed over
        table = table.drop(columns=ANSWERS, errors="ignore")
    table = table.assign(**{name: None for name in (*_TEXTS, "taken") if name not in table})
    table = table.astype({**dict.fromkeys(_TEXTS, "str"), "taken": "datetime64[s]"})
    with about(str(path)):
        check_chances(table[table["problem"].isna()])
        table = with_corrections(table)
        check_grades(table[table["problem"].isna()])
    return table


def read_blocks(
    path: Path, spelling: Spelling, layer: str | None
) -> tuple[gpd.GeoDataFrame, list[str]]:
    """`area`, `name` and `geometry` in the order of the ids, and notes for the user."""
    columns = {ours: theirs for ours, theirs in spelling.columns.items() if AREAS.column(ours)}
    notes: list[str] = []
    if "area" not in columns and (found := _id_column(path, layer, columns)):
        columns["area"] = found
        notes.append(
            Message(
                "Areas are named by {column}, the only column of distinct text in their file.",
                column=found,
            )
        )
    areas = read_areas(path, Spelling(columns=columns, sheet=layer))
    ids = areas["area"]
    with about(str(path)):
        for bad, problem in ((ids.isna(), "has no id"), (ids.duplicated(), "repeats an id")):
            if bad.any():
                raise InputError(
                    f"{name_rows(ids.index[bad])}: the area {problem}; give each its own, or "
                    "choose another column with --column area=THEIRS"
                )
    return areas[["area", "name", "geometry"]].sort_values("area", ignore_index=True), notes


def _id_column(path: Path, layer: str | None, spoken_for: dict[str, str]) -> str | None:
    """The column to use in place of `area`, if one is needed."""
    with about(str(path)):
        table = open_shapes(path, layer)
        for name, values in table.items():
            # Many Shapefiles keep the surface in a column called AREA.
            if plain(name) == "area" and not (values.dtype.kind == "f" and (values % 1 > 0).any()):
                return None
        texts = table.select_dtypes("str")
        distinct = [name for name in texts if texts[name].nunique() == len(texts)]
        free = [name for name in distinct if plain(name) not in map(plain, spoken_for.values())]
        if len(candidates := free or distinct) != 1:
            raise InputError(
                f"has no column of ids called area (it has {some(table.columns, 12)}); "
                "say which names the areas with --column area=THEIRS"
            )
    return str(candidates[0])
