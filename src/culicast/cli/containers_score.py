"""Scoring a container survey with the champion."""

from culicast.cli.session import group

app = group()
