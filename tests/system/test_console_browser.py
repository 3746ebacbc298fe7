"""An operator's session in headless Chromium, against a running `culicast console`."""

import shutil
from urllib.parse import urlsplit

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from console.office import HOSTILE, build
from console_pages import console
from culicast.lifecycle.registry.versions import Registry
from helpers import MODEL, answer, culicast

pytestmark = pytest.mark.system
expect.set_options(timeout=60_000)
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="module")
def workspace(generated, tmp_path_factory):
    workspace = build(tmp_path_factory.mktemp("office"), generated)
    culicast("-C", workspace.root, "add", "weather", generated["weather"])  # makes the Data Docs
    return workspace


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        context = browser.new_context()
        context.set_default_timeout(90_000)
        yield context.new_page()
        browser.close()


def click(page, role, name):
    page.get_by_role(role, name=name).first.click()


def test_an_operator_logs_in_compares_promotes_and_rolls_back(page, workspace):
    root, requested, dialogs = workspace.root, [], []
    page.context.on("request", lambda request: requested.append(request.url))
    page.on("dialog", lambda dialog: (dialogs.append(dialog.message), dialog.dismiss()))
    viewer = answer(root, "tokens", "add", "Vic", "--role", "viewer")["token"]
    with console(root) as link:
        home, _, token = link.partition("?token=")
        assert page.goto(home).status == 401
        page.get_by_label("Token").fill(viewer)
        click(page, "button", "Log in")
        expect(page.get_by_text("Vic · viewer")).to_be_visible()
        assert page.goto(f"{home}models/{MODEL}/promote?version=2").status == 403
        click(page, "button", "Log out")
        expect(page.get_by_label("Token")).to_be_visible()

        page.goto(link)
        assert page.url == home
        click(page, "link", "Compare it with the champion")
        expect(page.locator("#comparison svg")).to_have_count(2)
        stored = page.locator("#comparison figure p").first.inner_text()
        click(page, "button", "Compare on the same rows")
        expect(page.locator("h1")).to_have_text("Version 2 beside version 1")
        assert page.locator("figure p").first.inner_text() == stored
        page.go_back()
        for opener, button, reason, outcome in (
            ("Promote version 2", "Promote", "adds 2023", "Version 2 is now the champion"),
            ("Roll back", "Roll back", HOSTILE, "Version 1 is the champion again"),
        ):
            click(page, "link", opener)
            page.get_by_label("Reason").fill(reason)
            click(page, "button", button)
            expect(page.get_by_role("status")).to_contain_text(outcome)
            expect(page.locator("#history")).to_contain_text(reason)

        click(page, "link", "Forecasts")
        expect(page.frame_locator("iframe").locator("body")).to_contain_text(HOSTILE)
        page.frame_locator("iframe").get_by_role("link", name="Italiano").click()
        expect(page.frame_locator("iframe").locator("html")).to_have_attribute("lang", "it")
        page.goto(home + page.locator("iframe").get_attribute("src")[1:])
        expect(page.locator("body")).to_contain_text(HOSTILE)
        assert page.evaluate("origin") == "null"
        page.goto(f"{home}data")
        click(page, "link", "Data Docs")
        expect(page.get_by_text("values must never be null").first).to_be_visible()
        click(page, "link", "Home")
        expect(page.locator("h1")).to_have_text("Data")

    history = answer(root, "models", "history", MODEL)
    assert [(e["action"], e["version"]) for e in history[-2:]] == [("promote", 2), ("rollback", 1)]
    Registry(workspace).client.set_registered_model_alias(MODEL, "champion", "2")
    assert [each["ungated"] for each in answer(root, "models", "list", MODEL)] == [[], ["champion"]]
    assert "champion is ungated" in culicast("-C", root, "status").stdout
    assert not dialogs
    assert [url for url in requested if not url.startswith((home, "data:"))] == []
    logs = "".join(path.read_text() for path in workspace.state.glob("logs/*"))
    assert token not in logs
    assert viewer not in logs


def test_a_teams_console_prints_no_token_and_takes_named_ones(workspace):
    root, name = workspace.root, "culicast.example.org"
    token = answer(root, "tokens", "add", "Ada", "--role", "operator")["token"]
    with console(root, "--allow-host", name) as link, httpx.Client(trust_env=False) as client:
        assert not urlsplit(link).query
        client.headers["host"] = name
        assert client.post(f"{link}login", data={"token": token}).status_code == 303
        assert client.get(link).status_code == 200
        culicast("-C", root, "tokens", "revoke", "Ada")
        assert client.get(link).status_code == 401
        taken = culicast("-C", root, "console", "--port", urlsplit(link).port, status=2)
    assert "Choose another --port" in taken.stderr
    assert "Ada" not in [each["name"] for each in answer(root, "tokens", "list")]
