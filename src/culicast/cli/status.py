"""Commands that show how a workspace and its forecasts stand."""

from typing import Annotated, Any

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
        session.say(f"Workspace: {state['workspace']}", f"Registry:  {state['tracking_uri']}")
        for show in (_show_inputs, _show_models, _show_last_runs, _show_next_runs):
            session.say("")
            show(state)

    session.show(state, for_people)


def _show_inputs(state: dict[str, Any]) -> None:
    columns = ["input", "rows", "last_date", "age_days", "source"]
    session.table(state["inputs"], columns, "No inputs yet; see `culicast add --help`.")
    for each in state["inputs"]:
        if each["problems"]:
            session.say(f"{each['input']} failed its last check: {each['problems'][0]}")


def _show_models(state: dict[str, Any]) -> None:
    def noted(value: object, notes: list[str]) -> object:
        return f"{value} ({', '.join(notes)})" if notes else value

    rows = []
    for each in state["models"]:
        marks = {"forced": each["forced"], "unusable": each["champion_fault"]}
        last = each["last_trained"]
        rows.append(
            each
            | {
                "champion": noted(each["champion"], [mark for mark in marks if marks[mark]]),
                "last_trained": last and noted(last["version"], [last["gate"]]),
                "latest_forecast": noted(each["latest_forecast"], each["latest_forecast_marks"]),
            }
        )
    columns = ["model", "champion", "challenger", "last_trained", "frozen", "latest_forecast"]
    session.table(rows, columns, "")
    for each in state["models"]:
        for warning in each["warnings"]:
            session.say(warning)


def _show_last_runs(state: dict[str, Any]) -> None:
    runs = [
        run | {"last run": flow, "details": run["error"] or "\n".join(run["details"])}
        for flow, run in state["last_runs"].items()
    ]
    session.table(runs, ["last run", "started", "outcome", "details"], "No runs yet.")


def _show_next_runs(state: dict[str, Any]) -> None:
    coming = [{"next run": each["deployment"], **each} for each in state["schedules"]]
    empty = state["schedules_problem"] or "Nothing is scheduled."
    session.table(coming, ["next run", "when"], empty)
    session.say(_SERVED[state["schedules_served_by"]])
    for model, season in state["seasons"].items():
        session.say(f"The season of {model} is {season['start']} to {season['end']}.")
    if not state["schedules_served_by"]:
        for flow, day in state["next_runs"].items():
            session.say(f"The next {flow} is due on {day}; run `culicast {flow}` then.")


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
