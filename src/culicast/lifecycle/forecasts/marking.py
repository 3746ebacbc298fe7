"""Passing a change of champion on to the forecasts that are already out."""

from culicast.core.errors import CulicastError
from culicast.lifecycle.forecasts import ledger
from culicast.lifecycle.forecasts.publishing import publish_forecasts
from culicast.lifecycle.forecasts.scorecard import read_scorecard, write_scorecard
from culicast.lifecycle.masking import told
from culicast.lifecycle.registry.audit import Event
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.versions import Registry


def mark_forecasts(registry: Registry, model: str, event: Event) -> str | None:
    """Update the scorecard and `publish.to` after a promotion or rollback. Returns any problem."""
    workspace = registry.workspace
    write_scorecard(workspace, roles(registry, model), read_scorecard(workspace, model))
    concerned = event.previous if event.action == "rollback" else event.version
    records = map(ledger.read_record, ledger.published(workspace, model))
    try:
        # Not only its latest: another model's latest bulletin may show an earlier one.
        if any(record["version"] == concerned for record in records):
            publish_forecasts(workspace)
    except CulicastError as error:  # the change of champion stands
        return f"Readers see no change yet. {told(error)}. `culicast forecast --due` tries again."
    return None
