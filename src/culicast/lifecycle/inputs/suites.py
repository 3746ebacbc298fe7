"""Running a suite of expectations in Great Expectations, with its Data Docs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from culicast.lifecycle.workspace import Workspace


@dataclass(frozen=True)
class Check:
    expectation: str
    arguments: dict[str, Any]
    problem: str  # what a failure means, and the remedy
    fatal: bool = True


def data_docs(workspace: Workspace) -> Path:
    return workspace.state / "gx" / "uncommitted" / "data_docs" / "local_site" / "index.html"


def run_suite(
    workspace: Workspace, name: str, table: pd.DataFrame, checks: Sequence[Check], private: bool
) -> tuple[dict[int, list[int]], str | None]:
    """The positions of the rows that fail, by the number of each failed check; and the page.

    If the table is `private`, the Data Docs quote none of its values.
    """
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig
    from great_expectations.data_context.types.resource_identifiers import (
        ExpectationSuiteIdentifier,
        ValidationResultIdentifier,
    )

    def expectation(number: int) -> Any:
        kind = getattr(gx.expectations, checks[number].expectation)
        return kind(**checks[number].arguments, meta={"check": number})

    cells = {"dataframe": table.reset_index(drop=True)}
    with workspace.locked("validation", wait_s=-1), workspace.mended("validation", _mend):
        context = gx.get_context(mode="file", context_root_dir=workspace.state / "gx")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        source = context.data_sources.add_or_update_pandas(name)
        whole = source.add_dataframe_asset(name).add_batch_definition_whole_dataframe("all")
        suite = gx.ExpectationSuite(name, list(map(expectation, range(len(checks)))))
        definition = context.validation_definitions.add_or_update(
            gx.ValidationDefinition(
                name=name, data=whole, suite=context.suites.add_or_update(suite)
            )
        )
        run = gx.RunIdentifier(run_name=name)
        brief = {"partial_unexpected_count": 5, "exclude_unexpected_values": private}
        outcome = definition.run(
            batch_parameters=cells, result_format={"result_format": "BASIC", **brief}, run_id=run
        )
        # Left to itself, it would render every earlier result again.
        page = ExpectationSuiteIdentifier(name)
        new: list[Any] = [page, ValidationResultIdentifier(page, run, outcome.batch_id)]
        context.build_data_docs(resource_identifiers=new)

        # Again for all the rows, which would swell the stored result and its page.
        everything = {"result_format": "COMPLETE", "return_unexpected_index_query": False}
        results: list[Any] = [result for result in outcome.results if not result.success]
        failed = {
            number: whole.get_batch(cells)
            .validate(expectation(number), result_format=everything)
            .result.get("unexpected_index_list", [])
            for number in sorted(result.expectation_config.meta["check"] for result in results)
        }
        return failed, _newest_page(data_docs(workspace).parent, name)


def _newest_page(site: Path, name: str) -> str | None:
    latest = max(site.glob(f"validations/{name}/{name}/*"), default=None)  # named by their time
    page = latest and next(latest.glob("*.html"), None)
    return str(page.relative_to(site)) if page else None


def _mend(workspace: Workspace, since: float) -> None:
    """Drop what the library may have cut short, and its settings. Earlier results are kept."""
    folder = workspace.state / "gx"
    recent = [p for p in folder.rglob("*") if p.is_file() and p.stat().st_mtime >= since]
    settings = [folder / "great_expectations.yml", *folder.glob("validation_definitions/*.json")]
    for path in (*recent, *settings):
        path.unlink(missing_ok=True)
