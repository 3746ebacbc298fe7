"""What a map's readers must know of its inputs."""

import numpy as np
import pandas as pd

from culicast.core.language import Message, few
from culicast.core.model import Outlook
from culicast.core.steps import Step
from culicast.wnv.cube.sensors import shift_notes
from culicast.wnv.map.lags import Lags, ending, feature_names
from culicast.wnv.map.params import MapParams

_NOTABLE_SHARE = 0.05
_MASKS = {
    "share_unlike_training": Message("its inputs lie outside the training range"),
    "share_mostly_filled": Message("its inputs are mostly filled in, not observed"),
}


def forecast_notes(
    lags: Lags, areas: pd.DataFrame, steps: list[Step], outlook: Outlook, params: MapParams
) -> list[str]:
    notes: list[str] = []
    if lags.late:
        notes.append(
            Message(
                "The map's imagery is late: {layers}. Those images stand in for the newest, so the "
                "map is less current than its date.",
                layers=[ending(name, end) for name, end in lags.late.items()],
            )
        )
    elif lags.stand_ins:
        notes.append(
            Message(
                "The map lacks {count} of its images; the one before stands in for it.",
                "The map lacks {count} of its images; the one before stands in for each.",
                count=lags.stand_ins,
            )
        )
    if shifts := shift_notes(lags.pictures, outlook.details["sensors"]):
        notes += [*shifts, _score_shift(lags, outlook, params)]
    for column, cause in _MASKS.items():
        share = (areas[column] * areas["mapped_km2"]).sum() / areas["mapped_km2"].sum()
        if share >= _NOTABLE_SHARE:
            notes.append(
                Message(
                    "{share:.0%} of the map is masked because {cause}.", share=share, cause=cause
                )
            )
    if blank := sorted(areas["name"][areas["mapped_km2"] == 0]):
        notes.append(
            Message(
                "The map has no pixel in {areas}. Blank is unknown, not safe.", areas=few(blank)
            )
        )
    if lacking := steps[-1].number - params.first_step + 1 - len(steps):
        notes.append(
            Message(
                "The season's maps leave out {count} step that has too little imagery.",
                "The season's maps leave out {count} steps that have too little imagery.",
                count=lacking,
            )
        )
    return notes


def _score_shift(lags: Lags, outlook: Outlook, params: MapParams) -> Message:
    offsets = np.array([picture.offset for picture in lags.pictures], np.float32)
    raw = outlook.score(outlook.rows[feature_names(params.layers)] - offsets)["suitability"]
    return Message(
        "Left in, the sensors' shift would have moved suitability by {moved:.2f} on average. What "
        "differs from place to place remains, so retrain with wnv-map.sensor when you can.",
        moved=(raw - outlook.rows["suitability"]).abs().mean(),
    )
