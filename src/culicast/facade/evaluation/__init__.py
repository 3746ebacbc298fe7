"""Judging grades: against the truth, a constant, and the raters' own disagreement."""
