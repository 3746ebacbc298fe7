"""A stated unit is converted or refused, wherever it stands."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest

from culicast.containers import scorer
from culicast.containers.generate import survey
from culicast.containers.model import SURVEY
from culicast.containers.params import ContainerParams
from culicast.containers.prepare import prepare, read_values
from culicast.containers.scoring import score_table, variables_with_units
from culicast.containers.training import train
from culicast.core.errors import InputError
from culicast.core.model import in_turn
from culicast.core.outputs import Outputs
from culicast.core.schema import Spelling
from culicast.core.tables import parse_grid
from culicast.core.units import UNITS

PARAMS = ContainerParams(folds=3, variables=(11,), candidates=("logistic",))
WHOLE = survey(400)[["premise", "volume_ml", "temperature_c", "rain_mm", "pupae"]]
WHOLE = WHOLE.rename(columns={"rain_mm": "rain"}).assign(
    depth=[f"{5 + n % 40} cm" for n in range(400)]
)
NEW = WHOLE[:40]
LITRES, FAHRENHEIT = NEW["volume_ml"] / 1000, (NEW["temperature_c"] * 1.8 + 32).round(2)
METRES = NEW["depth"].str.removesuffix(" cm").astype(int) / 100


def prepared(table, **units):
    read = parse_grid(table.astype("str"), SURVEY, Spelling())
    read.attrs[UNITS] = units
    return prepare({"containers": read}, PARAMS, None)


@pytest.fixture(scope="module")
def trained():
    return train(prepared(WHOLE), PARAMS, in_turn)


@pytest.fixture(params=["with units", "with no record of units"])
def scored(request, trained, tmp_path):
    model = json.loads(trained.weights["model.json"])
    stored = json.loads(trained.weights["model.json"])
    if request.param != "with units":
        for variable in stored["variables"].values():
            del variable["unit"], variable["conversions"]
    (tmp_path / "model.json").write_text(json.dumps(stored))
    variables = variables_with_units(tmp_path, lambda: trained.training)

    def score(table, below=None, **columns):
        source, out = tmp_path / "new.csv", tmp_path / "out.csv"
        pd.concat([pd.DataFrame([below or {}], columns=table.columns), table]).to_csv(
            source, index=False
        )
        predict, spelling = partial(scorer.score, model), Spelling(columns=columns)
        score_table(source, out, spelling, variables, predict, Outputs("score"))
        return pd.read_csv(out)["probability"].tolist()

    return score


def test_other_units_give_the_same_chances(scored, tmp_path):
    names = {"volume_ml": "Volume (L)", "temperature_c": "Temp [°F]", "depth": "altura em m"}
    other = NEW.assign(volume_ml=LITRES, temperature_c=FAHRENHEIT, depth=METRES)
    same = pytest.approx(scored(NEW))
    assert scored(other.rename(columns=names), **names) == same

    bare = {"volume_ml": "v", "temperature_c": "t"}
    assert (
        scored(other.rename(columns=bare), {"v": "(litri)", "t": "ºF", "depth": "m"}, **bare)
        == same
    )
    assert "v (l)" in pd.read_csv(tmp_path / "out.csv")

    in_cells = NEW.assign(
        volume_ml=LITRES.map("{} L".format).str.replace(".", ","),
        temperature_c=FAHRENHEIT.map("{}°F".format),
        depth=METRES.map("{} m".format),
    )
    assert scored(in_cells) == same


def test_units_that_cannot_be_converted_are_refused(scored):
    with pytest.raises(InputError, match=r"new\.csv gives 'volume_ml' two units"):
        scored(NEW, {"volume_ml": "(L)"})
    with pytest.raises(InputError, match="is in gal, which cannot be given in ml"):
        scored(NEW.rename(columns={"volume_ml": "gallons"}), volume_ml="gallons")
    with pytest.raises(InputError, match="is in in, and the model's survey gave no unit for rain"):
        scored(NEW, {"rain": "inches"})
    with pytest.raises(InputError, match="'30 cm', which cannot be given in ml"):
        scored(NEW.assign(volume_ml="30 cm"))
    with pytest.raises(InputError, match="'12' beside '1 m'"):
        scored(NEW[:2].assign(depth=["1 m", "12"]))


def test_a_column_of_units_is_read(scored):
    litres = NEW.assign(volume_ml=LITRES).rename(columns={"volume_ml": "volume"})
    for header in ("volume_unit", "Unidade de medida"):
        table = litres.assign(**{header: ["L", "litros"] * 20, "Unidade de saúde": "Centro"})
        assert scored(table, volume_ml="volume") == pytest.approx(scored(NEW))
    for units, message in ((["L", "ml"] * 20, "several units"), ("bbl", "cannot be given in ml")):
        with pytest.raises(InputError, match=message):
            scored(litres.assign(vol_unit=units), volume_ml="volume")
    with pytest.raises(InputError, match="two units"):
        scored(NEW.assign(volume_unit="L"))


def test_an_unknown_unit_is_not_taken_for_the_models(scored):
    for unit in ("(qt)", "(bbl)", "(x1000 ml)", "(tenths of ml)", "(л)"):
        with pytest.raises(InputError, match=r"cannot be given in ml|two units"):
            scored(NEW, {"volume_ml": unit})
    for name in ("v (bbl)", "Volume / bbl", "Volume (x1000 ml)", "volume_ml_x1000"):
        with pytest.raises(InputError, match="cannot be given in ml"):
            scored(NEW.rename(columns={"volume_ml": name}), volume_ml=name)


def test_training_records_a_column_of_units_and_an_unknown_unit():
    table = pd.DataFrame({"volume": [1, 2], "volume_unit": "L", "Rain (tenths of mm)": [3, 4]})
    variables = prepared(table.assign(pupae=[0, 1]))["variables"].set_index("name")
    assert variables["unit"]["volume"] == "l"
    assert variables["unit"]["Rain (tenths of mm)"] == "(tenths of mm)"


def test_training_reads_units_in_cells_and_in_a_row_of_units():
    table = pd.DataFrame(
        {
            "volume": [0.2, 500, 600, 700],
            "depth": ["1,5 m", "20 cm", "2 ft", "0"],
            "door": ["12C", "7F", "12C", "3"],
            "pupae": [0, 1, 0, 1],
        }
    )
    tables = prepared(table, volume="l")
    values = read_values(tables["rows"], tables["variables"])
    np.testing.assert_allclose(values["depth"], [150, 20, 60.96, 0])
    assert values["size (from volume)"].tolist() == ["very small", "big", "big", "big"]
    assert values["door"].tolist() == ["12c", "7f", "12c", "3"]
