"""Reading a survey's containers, and the list of its premises. Notes are for the user."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from culicast.containers.field.blocks import is_like_a_block, repeat
from culicast.containers.field.key_containers import NOT_RECORDED
from culicast.core.cells import EXACT_COUNT, is_total, parse_column, plain, respelled
from culicast.core.errors import InputError, name_rows, some
from culicast.core.schema import Column, Schema, Spelling, required
from culicast.core.tables import UNREAD, about, parse_grid, read_cells

KEYS = ["stratum", "premise"]
ONE_STRATUM = "all"
_PLACE = [*KEYS, "block"]
# `pupae` is read as text first, to tell counts from yes/no.
_FOR_INDICES = Schema(
    "survey",
    (
        required("premise"),
        Column("stratum"),
        Column("block"),
        Column("pupae"),
        Column("larvae", "count"),
        Column("kind"),
    ),
    either=(("pupae",), ("larvae",)),
)
_FOR_KINDS = Schema("survey", (required("kind"), required("pupae"), *map(Column, ("group", *KEYS))))
_PREMISES = Schema(
    "premises",
    (required("premise"), Column("stratum"), Column("block"), Column("residents", "integer")),
)


def read_for_kinds(path: Path, spelling: Spelling, notes: list[str]) -> pd.DataFrame:
    """Rows for `key_containers`."""
    survey, _ = _read_survey(path, _FOR_KINDS, spelling, notes)
    if unknown := survey["pupae"].isna().sum():
        notes.append(f"Containers left out because pupae is unknown: {unknown:,}.")
    if unknown == len(survey):
        raise InputError(f"{path} has no row where pupae is known")
    if not survey["pupae"].any():
        notes.append("No container has pupae, so there are no shares of them.")
    if "group" not in survey and "premise" in survey:
        keys = survey.reindex(columns=KEYS).fillna({"stratum": ""})
        survey["group"] = keys.groupby(KEYS, sort=False).ngroup()
    elif "group" not in survey:
        survey["group"] = None
        notes.append(
            "There is no premise or group column. The intervals take containers as independent, "
            "and are too narrow if they come in clusters."
        )
    return survey


def read_for_indices(
    path: Path,
    premises_path: Path | None,
    spelling: Spelling,
    notes: list[str],
    premises_sheet: str | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The containers and the premises, both with `KEYS`. `pupae` is kept only if it is counted."""
    ours = {name: theirs for name, theirs in spelling.columns.items() if name != "residents"}
    survey, counted = _read_survey(
        path, _FOR_INDICES, spelling.model_copy(update={"columns": ours}), notes
    )
    _refuse(path, survey, survey["premise"].isna(), "premise is empty; fill it in")
    unread = f" (not read: {some(survey.attrs[UNREAD], 8)})" if survey.attrs[UNREAD] else ""
    for absent, other in (("larvae", "pupae"), ("pupae", "larvae")):
        if absent not in survey:
            notes.append(f"There is no {absent} column{unread}, so only {other} count as positive.")
    survey["positive"] = _positive(survey.filter(["larvae", "pupae"]), notes)
    if not counted:
        survey = survey.drop(columns="pupae", errors="ignore")
    if premises_path is None:
        survey["stratum"] = (
            survey["stratum"].fillna(NOT_RECORDED) if "stratum" in survey else ONE_STRATUM
        )
        _number_by_block({path: survey})
        return survey, survey[KEYS].drop_duplicates()

    premises = _read_premises(premises_path, spelling.model_copy(update={"sheet": premises_sheet}))
    _number_by_block({path: survey, premises_path: premises})
    premises = _each_once(premises_path, premises, notes)
    if "residents" in premises and not counted:
        notes.append("Pupae per person needs counts of pupae; these are absent, or only yes/no.")
    elif "residents" in premises and (survey["pupae"].hasnans or premises["residents"].hasnans):
        notes.append("Pupae per person leaves out premises where residents or pupae are unknown.")
    if "stratum" not in premises:
        if "stratum" in survey and survey["stratum"].nunique() > 1:
            raise InputError(
                f"{premises_path} lacks the column stratum, which the survey has; add it, so that "
                "premises with no container count in their own"
            )
        premises["stratum"] = next(iter(survey.get("stratum", pd.Series()).dropna()), ONE_STRATUM)
    premises["stratum"] = premises["stratum"].fillna(NOT_RECORDED)
    survey["premise"] = respelled(survey["premise"], premises["premise"].drop_duplicates())
    survey["stratum"] = _listed_strata(path, survey, premises_path, premises)
    return survey, premises


def _read_survey(
    path: Path, schema: Schema, spelling: Spelling, notes: list[str]
) -> tuple[pd.DataFrame, bool]:
    """And whether `pupae` holds counts. If not, it is made 0 or 1."""
    survey = _read(path, schema, spelling)
    if "pupae" not in survey:
        return survey, False
    with about(str(path)):
        pupae = parse_column(survey["pupae"], Column("pupae", "count"), spelling)
    inexact = (pupae > 0) & ~survey["pupae"].str.fullmatch(EXACT_COUNT)
    if inexact.any() and (pupae > 1).any():
        notes.append(
            f"{path}, {name_rows(survey.index[inexact], survey['pupae'][inexact])}: pupae is not "
            "an exact count, so the whole column is read as yes/no."
        )
    counted = not inexact.any() and pupae.max() != 1
    return survey.assign(pupae=pupae if counted else np.sign(pupae)), counted


def _read(
    path: Path, schema: Schema, spelling: Spelling, if_there: Sequence[str] = ()
) -> pd.DataFrame:
    """For the columns `if_there`, `--column`'s name is used if the file has it, and ours if not."""
    with about(str(path)):
        names = [*(column.name for column in schema.columns), *spelling.columns.values()]
        cells = read_cells(path, names, spelling.sheet)
        has = set(map(plain, cells.columns))
        renamed = {
            ours: theirs
            for ours, theirs in spelling.columns.items()
            if ours not in if_there or plain(theirs) in has
        }
        ignore = tuple(name for name in spelling.ignore if plain(name) in has)
        spelling = spelling.model_copy(update={"columns": renamed, "ignore": ignore})
        table = parse_grid(cells, schema, spelling)
    table = _tidied(path, table)
    if schema.column("block"):
        _check_unread(path, table, cells.loc[:, cells.columns.isin(table.attrs[UNREAD])])
    return table


def _check_unread(path: Path, table: pd.DataFrame, unread: pd.DataFrame) -> None:
    for name, cells in unread.items():
        if is_like_a_block(table.filter(_PLACE), cells):
            remedy = f"say so with --column {shlex.quote(f'block={name}')}"
            if "block" in table:
                remedy = "join it and the block in one column, and name that with --column block="
            raise InputError(
                f"{path} has premises with one number under several values of {name!r}. If they "
                f"are different premises, {remedy}; if not, use --ignore {shlex.quote(str(name))}"
            )


def _number_by_block(tables: Mapping[Path, pd.DataFrame]) -> None:
    """Where house numbers start again in each block, the block becomes part of the premise's id."""
    with_block = (each for each in tables.values() if "block" in each)
    if not any(repeat(each.filter(KEYS), each["block"]) for each in with_block):
        return
    for path, table in tables.items():
        if "block" not in table:
            raise InputError(f"{path} lacks the column block, without which its premises are alike")
        _refuse(path, table, table["block"].isna(), "block is empty; fill it in")
        block, number = (
            table[name].str.replace(r"^0+(.)", r"\1", regex=True) for name in ("block", "premise")
        )
        table["premise"] = number + " in block " + block


def _read_premises(path: Path, spelling: Spelling) -> pd.DataFrame:
    ours = {name: theirs for name, theirs in spelling.columns.items() if _PREMISES.column(name)}
    premises = _read(path, _PREMISES, spelling.model_copy(update={"columns": ours}), _PLACE)
    _refuse(path, premises, premises["premise"].isna(), "premise is empty; fill it in")
    if "residents" in premises:
        _refuse(path, premises, premises["residents"] < 0, "residents must be 0 or more")
    return premises


def _each_once(path: Path, premises: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    distinct = premises.drop(columns="block", errors="ignore").drop_duplicates()
    clash = distinct.filter(KEYS).duplicated(keep=False)
    _refuse(path, distinct, clash, "one premise has two numbers of residents; keep one row")
    if repeats := len(premises) - len(distinct):
        notes.append(f"Rows of {path} that repeat a premise, which counts once: {repeats:,}.")
    return distinct


def _tidied(path: Path, table: pd.DataFrame) -> pd.DataFrame:
    """Names that differ only in letter case or accents are one name, spelled as it first is."""
    if table.empty:
        raise InputError(f"{path} has no rows")
    for _, names in table.filter([*KEYS, "kind"]).items():
        likely = names[names.str.contains("tota", case=False)]
        if len(totals := likely.index[likely.map(is_total).astype(bool)]):
            raise InputError(f"{path}, {name_rows(totals)}: remove rows of totals")
    for name in table.columns.intersection(["premise", "group", "block"]):
        table[name] = table[name].str.upper()
    for name in table.columns.intersection(["stratum", "kind"]):
        table[name] = _as_first_spelled(table[name])
    return table


def _as_first_spelled(names: pd.Series) -> pd.Series:
    first: dict[str, str] = {}
    spelled = {name: first.setdefault(plain(name), name) for name in names.dropna().unique()}
    return names.map(spelled).astype("str")


def _positive(results: pd.DataFrame, notes: list[str]) -> pd.Series:
    """1, 0, or NaN where nothing is recorded."""
    positive, recorded = (results > 0).any(axis=1), results.notna()
    known = recorded.any(axis=1)
    if unknown := (~known).sum():
        notes.append(
            f"Containers with no result: {unknown:,}. They are left out, and so are premises "
            "that have no other."
        )
    if partly := (known & ~positive & ~recorded.all(axis=1)).sum():
        notes.append(
            f"Containers counted as negative on only one of larvae and pupae, the other being "
            f"empty: {partly:,}."
        )
    return positive.astype(float).where(known)


def _listed_strata(
    path: Path, survey: pd.DataFrame, premises_path: Path, premises: pd.DataFrame
) -> pd.Series:
    """Each container's stratum, as the list spells it. The list supplies any that are missing."""
    strata = survey.reindex(columns=KEYS)["stratum"].astype("str")
    strata = respelled(strata, premises["stratum"].drop_duplicates())
    shared = premises["premise"].duplicated(keep=False)
    _refuse(
        path,
        survey,
        strata.isna() & survey["premise"].isin(premises["premise"][shared]),
        f"{premises_path} has this premise in several strata; give the survey's stratum too",
    )
    strata = strata.fillna(survey["premise"].map(premises[~shared].set_index("premise")["stratum"]))
    keys = pd.MultiIndex.from_arrays([strata, survey["premise"]])
    # Adding them would count a premise twice wherever the two files spell it differently.
    _refuse(
        path,
        survey,
        ~keys.isin(pd.MultiIndex.from_frame(premises[KEYS])),
        f"{premises_path} does not list this premise in this stratum; add it, or correct its name",
    )
    return strata


def _refuse(path: Path, table: pd.DataFrame, bad: pd.Series, problem: str) -> None:
    if bad.any():
        found = table["premise"][bad]
        raise InputError(f"{path}, {name_rows(found.index, found.fillna(''))}: {problem}")
