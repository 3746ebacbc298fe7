"""The scale: 1 is the worst condition, and 5 the best."""

import pandas as pd

GRADES = (1, 2, 3, 4, 5)
WORST, BEST = GRADES[0], GRADES[-1]
POOR = 2  # this grade and those under it count as poor
CHANCES = tuple(f"p{grade}" for grade in GRADES)  # the columns of each grade's probability
COMPONENT = "pci_"  # begins the stored name of each other component of the index


def chance_of_poor(rows: pd.DataFrame) -> pd.Series:
    """NaN where a poor grade's chance is not given."""
    return rows.reindex(columns=list(CHANCES[:POOR])).sum(axis=1, skipna=False).clip(upper=1)
