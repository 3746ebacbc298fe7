"""Judging grades: against the truth, a baseline, and the raters' own disagreement."""
