"""Commands on photos of facades and their grades."""

from culicast.cli.facade import evaluate, fetch, maps, score
from culicast.cli.session import group

app = group("Grade facades from photos, and map the blocks to visit.")
for module in (fetch, score, evaluate, maps):
    app.add_typer(module.app)
