"""Commands that show how a workspace and its forecasts stand."""

from typing import Annotated

import typer

from culicast.cli.session import group, session

app = group()
_SERVED = {
    "up": "`culicast up` is serving the schedules.",
    "prefect": "The schedules run if they are deployed on your Prefect server, and a worker is up.",
    None: "Nothing serves the schedules; start `culicast up`.",
}


@app.command()
def status() -> None:
    """Show the inputs, the champions, and the last and next runs."""
    workspace = session.workspace()
    from culicast.lifecycle.status import status

    state = status(workspace)

    def for_people() -> None:
        session.say(f"Workspace: {state['workspace']}", f"Registry:  {state['tracking_uri']}", "")
        columns = ["input", "rows", "last_date", "age_days", "source"]
        session.table(state["inputs"], columns, "No inputs yet; see `culicast add --help`.")
        session.say("")
        columns = ["model", "champion", "challenger", "frozen", "latest_forecast"]
        session.table(state["models"], columns, "")
        session.say(*(warning for each in state["models"] for warning in each["warnings"]), "")
        runs = [{"last run": flow, **run} for flow, run in state["last_runs"].items()]
        session.table(runs, ["last run", "started", "state", "error"], "No runs yet.")
        session.say("")
        coming = [{"next run": each["deployment"], **each} for each in state["schedules"]]
        empty = state["schedules_problem"] or "Nothing is scheduled."
        session.table(coming, ["next run", "when"], empty)
        session.say(_SERVED[state["schedules_served_by"]])
        if not state["schedules_served_by"]:
            for flow, day in state["next_runs"].items():
                session.say(f"The next {flow} is due on {day}; run `culicast {flow}` then.")

    session.show(state, for_people)


@app.command()
def scorecard(model: Annotated[str, typer.Argument(metavar="MODEL")]) -> None:
    """Score published forecasts against what happened."""
    workspace = session.workspace()
    from culicast.lifecycle import catalog
    from culicast.lifecycle.forecasts.scorecard import update_scorecard
    from culicast.lifecycle.storage import load_inputs

    inputs = load_inputs(workspace, catalog.model(model).input_names)
    lines = update_scorecard(workspace, model, inputs)
    columns = list(lines[0]) if lines else []
    session.show(lines, lambda: session.table(lines, columns, "No forecast has been published."))
