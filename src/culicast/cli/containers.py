"""Commands on container surveys."""

from culicast.cli.session import group

app = group("Which water containers hold Aedes pupae.")
