import socket
import time
from datetime import date

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from starlette.exceptions import HTTPException

from console.office import HOSTILE
from console_pages import add_versions
from culicast.console.stored_files import inside
from culicast.core.errors import InputError
from culicast.core.metrics import describe_gain
from culicast.lifecycle.inputs.suites import data_docs
from culicast.lifecycle.registry.roles import roles
from culicast.lifecycle.registry.versions import Registry
from culicast.lifecycle.servers import tokens
from culicast.lifecycle.status import input_states, status
from culicast.lifecycle.storage import save_input
from helpers import MODEL

HOME = f"/models/{MODEL}"
PROMOTE = f"{HOME}/promote?version=2"
BULLETIN = f"/files/forecasts/{MODEL}/2024-07-27/r1/bulletin.html"


def held(workspace):
    return roles(Registry(workspace), MODEL)


def test_without_a_token_only_the_login_and_health_answer(visitor, workspace):
    stranger = visitor()
    routes = stranger.app.openapi()["paths"]
    assert len(routes) > 12
    for route in routes.keys() - {"/login"}:
        path = route.format(
            model=MODEL, number=1, action="promote", command="run", path="x", name="x"
        )
        for method in routes[route]:
            assert stranger.request(method, path).status_code == 401, path
    assert stranger.get("/?token=wrong").status_code == 401
    assert stranger.get("/health").text == "ok"
    assert held(workspace).champion == 1


def test_a_link_becomes_a_cookie_and_logging_out_ends_it(visitor):
    browser = visitor()
    answer = browser.get("/models?token=the-link", follow_redirects=False)
    cookie = answer.headers["set-cookie"]
    assert answer.headers["location"] == "/models"
    assert "HttpOnly" in cookie
    assert "SameSite" in cookie
    assert "the-link" not in cookie + browser.get("/").text
    browser.post("/logout", data=browser.form("/"))
    assert browser.get("/", headers={"cookie": cookie.partition(";")[0]}).status_code == 401


def test_login_stays_on_this_site_and_has_limits(visitor):
    browser = visitor()
    for then in ("//example.org", "/\\example.org", "https://example.org", "/\t/example.org"):
        data = {"token": "the-link", "then": then}
        answer = browser.post("/login", data=data, follow_redirects=False)
        assert answer.next_request.url.host == "127.0.0.1"
        assert "\\" not in answer.headers["location"]
    proxied = {"x-forwarded-proto": "https"}
    answer = browser.post("/login", data=data, headers=proxied, follow_redirects=False)
    assert "Secure" in answer.headers["set-cookie"]
    assert browser.post("/login", data={"token": "x" * 20_000}).status_code == 413
    tries = [browser.post("/login", data={"token": "wrong"}).status_code for _ in range(11)]
    assert tries == [401] * 10 + [429]


def test_only_hashes_are_stored_and_revoking_ends_a_session(visitor, workspace):
    browser, token = visitor(), tokens.add(workspace, "Zoë Rossi", "viewer")
    assert browser.get(f"/?token={token}").status_code == 200
    assert all(token not in path.read_text() for path in workspace.state.glob("secrets/*"))
    for name in ("zoë rossi", "", "<b>", "a\nb"):
        with pytest.raises(InputError):
            tokens.add(workspace, name, "operator")
    tokens.revoke(workspace, "Zoë Rossi")
    assert browser.get("/").status_code == 401


def test_a_viewer_looks_but_changes_nothing(visitor, workspace):
    viewer = visitor("Vic", "viewer")
    assert "Promote" not in viewer.text(HOME)
    data = viewer.form("/") | {"stamp": held(workspace).stamp, "version": 2, "reason": "mine"}
    for path in (f"{HOME}/promote", f"{HOME}/freeze", f"{HOME}/judge", "/start/run"):
        assert viewer.post(path, data=data).status_code == 403
    assert held(workspace).stamp == data["stamp"]


def test_other_sites_and_hosts_are_refused(operator, visitor, workspace):
    data = operator.form(PROMOTE) | {"reason": "forged"}
    for headers in (
        {"origin": "https://example.org"},
        {"origin": "http://127.0.0.1:9999"},
        {"origin": "null"},
        {"sec-fetch-site": "same-site"},
    ):
        assert operator.post(f"{HOME}/promote", data=data, headers=headers).status_code == 403
    for proof in ("", "è", visitor("Bo", "operator").form("/")["proof"]):
        assert operator.post(f"{HOME}/promote", data=data | {"proof": proof}).status_code == 403
    assert held(workspace).champion == 1
    for host, expected in (
        ("example.org", 400),
        ("127.0.0.1.example.org:8765", 400),
        ("culicast.example.org", 200),
    ):
        assert operator.get("/login", headers={"host": host}).status_code == expected


def test_promotion_and_rollback_are_logged_and_a_stale_form_does_nothing(operator, workspace):
    gains = Registry(workspace).version(MODEL, 2).verdict["gains"]
    assert f"version 1 {describe_gain(gains['champion'])}" in operator.text(HOME)
    assert operator.submit(PROMOTE, reason=" ").status_code == 400
    assert "now the champion" in operator.submit(PROMOTE, reason=HOSTILE).text
    assert operator.submit(f"{HOME}/promote?version=1", reason="no").status_code == 409
    operator.submit(f"{HOME}/promote?version=1", reason="field reports", force="true")
    rollback = operator.form(f"{HOME}/rollback") | {"reason": "twice"}
    clicks = [operator.post(f"{HOME}/rollback", data=rollback).status_code for _ in range(2)]
    assert clicks == [200, 409]
    operator.submit(f"{HOME}/unfreeze", reason="settled")
    assert [(e.action, e.version, e.who, e.forced) for e in held(workspace).events[2:]] == [
        ("promote", 2, "Ada", False),
        ("promote", 1, "Ada", True),
        ("rollback", 2, "Ada", False),
        ("unfreeze", None, "Ada", False),
    ]
    assert HOSTILE in operator.text(HOME)
    assert not operator.read(HOME).script
    operator.post(f"{HOME}/judge", data=operator.form("/") | {"version": 1})
    assert Registry(workspace).version(MODEL, 1).verdict["champion"] == 2


def test_an_alias_moved_in_mlflow_shows_as_ungated(operator, workspace):
    client = Registry(workspace).client
    assert "ungated" not in operator.text("/") + operator.text(HOME)
    client.set_registered_model_alias(MODEL, "champion", "2")
    client.set_registered_model_alias(MODEL, "challenger", "1")
    assert status(workspace)["models"][0]["ungated"] == ["champion", "challenger"]
    assert "champion is ungated" in operator.text("/")
    assert "challenger, ungated" in operator.text(HOME)
    operator.submit(f"{HOME}/rollback", reason="not agreed")
    assert (held(workspace).champion, held(workspace).ungated) == (1, [])


def test_a_champion_from_elsewhere_or_a_mistyped_setting_breaks_no_page(operator, workspace):
    client = Registry(workspace).client
    client.create_model_version(MODEL, (workspace.root / "elsewhere").as_uri())
    client.set_registered_model_alias(MODEL, "champion", "3")
    assert "version 3, cannot be used" in operator.text("/")
    assert "pending" in operator.text(HOME)
    assert "has not been judged" in operator.text(f"{HOME}/versions/3")
    client.set_registered_model_alias(MODEL, "champion", "1")
    workspace.params_file.write_text("promotoin: auto")
    assert "did you mean promotion" in operator.text("/")


def test_forecasts_outlast_a_registry_that_is_down(operator, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        port = unanswered.getsockname()[1]
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:hunter2@127.0.0.1:{port}")
        monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        answer = operator.get("/")
        assert answer.status_code == 503
        assert "hunter2" not in answer.text
        assert operator.read("/forecasts").iframe


def test_versions_and_history_come_in_pages(operator, workspace):
    add_versions(Registry(workspace), 25)
    first = operator.read(HOME)
    second = operator.read(HOME + first.select_one("#versions .button")["href"])
    listed = [int(a.text.split()[1]) for p in (first, second) for a in p.select("#versions td a")]
    assert listed == list(range(25, 0, -1))
    assert len(operator.read(f"{HOME}?history=2").select("#history .entry")) == 5
    for path in ("versions/26", "versions/0", f"versions/{10**30}", "compare?version=x&other=1"):
        assert operator.get(f"{HOME}/{path}").status_code == 400
    assert "Version 25 only ties version 1" in operator.text(f"{HOME}/compare?version=25&other=1")


def test_forecasts_show_their_marks_and_scores(operator, workspace):
    page = operator.read("/forecasts")
    assert page.iframe["src"] == BULLETIN
    assert page.find("a", string="Italiano")["href"] == BULLETIN.replace(".html", ".it.html")
    latest, late = (row.text for row in page.select("#scorecard tr")[1:])
    score = pd.read_csv(workspace.forecasts(MODEL) / "scorecard.csv")["score"][0]
    assert "not known yet" in latest
    assert "late" in late
    assert f"{score:.3f}" in late
    replays = operator.read(f"/forecasts/{MODEL}?replays=true")
    assert "replay" in replays.h2.text
    assert HOSTILE in operator.read(replays.iframe["src"]).text


def test_stored_pages_are_confined_and_no_path_leads_out(operator, workspace):
    for path in (BULLETIN, f"/files/reports/{MODEL}/1"):
        for place in ("document", "iframe"):
            answer = operator.get(path, headers={"sec-fetch-dest": place})
            sandbox = answer.headers["content-security-policy"].partition(";")[0].split()
            assert (answer.status_code, sandbox[0]) == (200, "sandbox")
            assert not {"allow-scripts", "allow-same-origin"} <= set(sandbox)
    (workspace.forecasts(MODEL) / "link.csv").symlink_to(workspace.params_file)
    (workspace.forecasts(MODEL) / ".draft").write_text("half")
    for path in ("..%2f..%2fparams.yaml", "%2e%2e/%2e%2e/params.yaml", "link.csv", ".draft", "%00"):
        assert operator.get(f"/files/forecasts/{MODEL}/{path}").status_code == 404
    assert operator.get("/files/forecasts/%2e%2e/params.yaml").status_code == 404
    assert operator.get(f"/forecasts/{MODEL}?issue=../..").status_code == 404

    data_docs(workspace).parent.mkdir(parents=True)
    data_docs(workspace).with_name("a.html").write_text(
        '<link href="https://example.org/a"><script src="https://example.org/b"></script><p>kept'
    )
    answer = operator.get("/data/docs/a.html")
    assert "kept" in answer.text
    assert "example.org" not in answer.text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(["..", ".", "", "in", "file", "x" * 300, "\0"]), max_size=5))
def test_any_path_gives_the_file_inside_or_nothing(tmp_path, parts):
    (tmp_path / "in").mkdir(exist_ok=True)
    for folder in (tmp_path, tmp_path / "in"):
        (folder / "file").touch()
    try:
        found = inside(tmp_path / "in", "/".join([*parts, "file"]))
    except HTTPException:
        return
    assert found == tmp_path / "in" / "file"


def test_an_inputs_age_is_that_of_its_latest_date(workspace):
    days = pd.Series(["2024-03-01", None, "2024-05-09", "2020-01-01"], dtype="datetime64[s]")
    save_input(workspace, "weather", pd.DataFrame({"date": days}))
    save_input(workspace, "detections", pd.DataFrame({"date": days[1:2]}))
    states = {each["input"]: each for each in input_states(workspace)}
    assert states["weather"]["rows"] == 4
    assert states["weather"]["age_days"] == (date.today() - date(2024, 5, 9)).days
    assert states["detections"]["last_date"] is states["areas"]["last_date"] is None


def test_a_started_command_says_why_it_failed(operator, workspace):
    (workspace.root / "sources.yaml").unlink()
    data = operator.form("/")
    for _ in range(2):
        operator.post("/start/run", data=data, follow_redirects=False)
    assert "Started. That is running already." in operator.text("/")
    deadline = time.monotonic() + 120
    while operator.app.state.jobs.by_command["run"].state == "running":
        assert time.monotonic() < deadline
        time.sleep(0.1)
    assert "Retraining failed" in operator.text("/")
    assert "wnv-area needs areas" in operator.text("/")
