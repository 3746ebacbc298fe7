"""Commands on container surveys."""

from culicast.cli import containers_score
from culicast.cli.session import group

app = group("Which water containers hold Aedes pupae.")
app.add_typer(containers_score.app)
