"""Stored photos as the scorer takes them: for a version's sample, and for the gate."""

import base64

import pandas as pd

from culicast.core.schema import Tables
from culicast.facade.params import FacadeParams
from culicast.facade.shards import read_photos

_SAMPLE = 2


def sample(tables: Tables) -> Tables:
    return {"photos": restore(tables["photos"].head(_SAMPLE), tables)[["image"]]}


def replay(sampled: Tables, _: FacadeParams) -> pd.DataFrame:
    return sampled["photos"]


def restore(rows: pd.DataFrame, inputs: Tables) -> pd.DataFrame:
    """The rows whose photos this workspace still holds, with each in `image`."""
    if "facades" not in inputs:
        return rows.iloc[:0]
    held = rows[rows["photo"].isin(inputs["facades"]["photo"])]
    jpegs = read_photos(held, inputs["facades"])
    return held.assign(
        image=[f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}" for jpeg in jpegs]
    )
