"""A version's model card."""

import json
from typing import Any

from culicast.lifecycle.registry.stored import Stored


def model_card(stored: Stored, verdict: dict[str, Any]) -> str:
    version, summary = stored.version, stored.version.summary()
    champion = verdict["champion"]
    lines = [
        f"# {version.model}, version {version.number}",
        "",
        stored.model.card,
        f"## Gate: {verdict['gate']}",
        "",
        f"Judged against version {champion}." if champion else "Judged with no champion in place.",
        "",
        *(
            f"- **{each['name']}** ({'passed' if each['passed'] else 'failed'}): {each['finding']}"
            for each in verdict["checks"]
        ),
        "",
        "## Out-of-sample scores",
        "",
        "| score | value |",
        "|---|---|",
        *(f"| {name} | {value:.6g} |" for name, value in summary["metrics"].items()),
        "",
        "## Lineage",
        "",
        f"- Data: git revision `{summary['data']}`, {len(stored.training):,} labelled rows"
        + (f", to {summary['data_through']}" if summary["data_through"] else ""),
        f"- Code: `{summary['code']}`",
        "- Parameters, and what training chose:",
        "",
        *(f"      {json.dumps(stored.facts[part])}" for part in ("params", "details")),
    ]
    return "\n".join(lines) + "\n"
