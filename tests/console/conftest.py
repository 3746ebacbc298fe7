import shutil

import pytest
from bs4 import BeautifulSoup
from starlette.testclient import TestClient

from console.office import build
from culicast.console.app import create_app
from culicast.lifecycle.servers import tokens
from culicast.lifecycle.workspace import Workspace


class Browser(TestClient):
    """It calls the application in this process."""

    def read(self, path):
        answer = self.get(path)
        assert answer.status_code == 200, answer.text
        return BeautifulSoup(answer.text, "html.parser")

    def text(self, path):
        return " ".join(self.read(path).main.get_text().split())

    def form(self, path):
        """The hidden fields of a page."""
        return {each["name"]: each["value"] for each in self.read(path).select("[type=hidden]")}

    def submit(self, path, **typed):
        return self.post(path.partition("?")[0], data=self.form(path) | typed)


@pytest.fixture(scope="session")
def _office(generated, tmp_path_factory):
    return build(tmp_path_factory.mktemp("office"), generated)


@pytest.fixture
def workspace(_office, tmp_path):
    return Workspace.at(shutil.copytree(_office.root, tmp_path / "copy, è 100%"))


@pytest.fixture
def visitor(workspace):
    """Makes a browser: logged in, if it is given a name and a role."""
    app = create_app(workspace, "the-link", ["culicast.example.org"])

    def visit(name=None, role=None):
        browser = Browser(app, base_url="http://127.0.0.1:8765")
        if name:
            browser.post("/login", data={"token": tokens.add(workspace, name, role)})
        return browser

    return visit


@pytest.fixture
def operator(visitor):
    return visitor("Ada", "operator")
