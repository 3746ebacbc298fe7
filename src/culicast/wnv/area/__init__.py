"""`wnv-area`: the chance of a West Nile detection in each area and 16-day step."""
