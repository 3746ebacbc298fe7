"""The manual against the product. tests/system/test_install.py runs its commands."""

import re
import shlex

import pytest
import typer

import manual
from culicast.cli import app
from culicast.lifecycle.creation import create
from culicast.lifecycle.params import set_params

PROGRAM = typer.main.get_command(app)


def leaves(command, path=()):
    if not hasattr(command, "commands"):
        return [] if command.hidden else [path]
    return [leaf for name, each in command.commands.items() for leaf in leaves(each, (*path, name))]


def test_every_command_shown_is_well_formed(tmp_path):
    workspace = create(tmp_path)
    shown = [line for page in manual.PAGES for line in manual.commands(page)]
    assert len(shown) > 50
    for line in shown:
        command, words = PROGRAM, shlex.split(re.sub(r" -C \S+", "", line))[1:]
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        given, extra, _ = command.make_parser(typer.Context(command)).parse_args(words)
        assert not extra or command.name == "rates", line
        if command.name == "set" and "ovitraps" not in line:
            set_params(workspace, given["assignments"])


def test_the_reference_has_every_command():
    rows = re.findall(r"^\| (`.*?) \|", manual.PAGES["reference"].read_text("utf-8"), re.M)

    def is_listed(path):
        *group, name = path
        return any(
            row.startswith(f"`{''.join(group) or name}") and re.search(rf"[` ]{name}[` ]", row)
            for row in rows
        )

    assert [path for path in leaves(PROGRAM) if not is_listed(path)] == []


@pytest.mark.parametrize("page", sorted(manual.PAGES))
def test_links_lead_somewhere(page):
    here = manual.PAGES[page]
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", here.read_text("utf-8")):
        target = here.parent / file if file else here
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
