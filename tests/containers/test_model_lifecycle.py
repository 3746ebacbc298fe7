"""The registered model: its gate, plain MLflow, and scoring a user's table."""

import codecs
import json
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import mlflow.pyfunc
import numpy as np
import pandas as pd
import pytest

from culicast.cli.session import session
from culicast.containers import report
from culicast.containers.generate import survey
from culicast.containers.model import MODEL, SURVEY
from culicast.containers.scoring import score_table, variables_with_units
from culicast.core.errors import InputError
from culicast.core.model import Evaluation
from culicast.core.outputs import Outputs
from culicast.core.schema import Spelling
from culicast.core.tables import read_table
from culicast.lifecycle.creation import create
from culicast.lifecycle.gate import checks
from culicast.lifecycle.params import GateParams, set_params
from culicast.lifecycle.registry.stored import opened
from culicast.lifecycle.registry.versions import Registry
from helpers import PROGRAMS, train_version

# `end` and `fold` mean something to the lifecycle too.
NAMES = {"kind": "Tipo de Depósito", "location": "end", "mobility": "fold", "ph": "pH"}
TABLE = survey(1200).drop(columns=["rain_mm", "temperature_c"]).rename(columns=NAMES)
URI = "models:/containers@champion"


def new_version(workspace, table):
    path = workspace.root.parent / "survey.csv"
    table.to_csv(path, index=False)
    read = read_table(path, SURVEY, Spelling(columns={"kind": NAMES["kind"]}))
    return train_version(workspace, {"containers": read}, name="containers")


def score(champion, source, out):
    variables = variables_with_units(champion.weights, lambda: champion.training)
    return score_table(source, out, Spelling(), variables, champion.predict, Outputs("score"))


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    made = create(tmp_path_factory.mktemp("containers") / "workspace")
    set_params(made, ["gate.resamples=100", *(f"containers.{s}" for s in MODEL.demo_settings)])
    assert new_version(made, TABLE)["aliases"] == ["champion"]
    set_params(made, ["containers.candidates=logistic"])
    return made


@pytest.fixture(scope="module")
def champion(workspace):
    registry = Registry(workspace)
    with opened(registry, registry.version("containers", 1)) as stored:
        yield stored


@pytest.fixture(scope="module", autouse=True)
def served(workspace):
    """It starts while the other tests run."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    variables = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    server = subprocess.Popen(
        f"mlflow models serve -m {URI} --env-manager local -h 127.0.0.1 -p {port}".split(),
        env=os.environ | variables | {"MLFLOW_TRACKING_URI": Registry(workspace).uri},
        start_new_session=True,
    )

    def ask(body, kind):
        address = f"http://127.0.0.1:{port}/invocations"
        for _ in range(1200):
            with suppress(httpx.ConnectError):
                return httpx.post(
                    address,
                    content=body,
                    headers={"Content-Type": kind},
                    timeout=60,
                    trust_env=False,
                ).json()
            assert server.poll() is None
            time.sleep(0.1)
        raise TimeoutError

    yield ask
    os.killpg(server.pid, signal.SIGKILL)
    server.wait()


def test_score_keeps_the_users_table(workspace, champion, command, tmp_path, monkeypatch):
    rows = TABLE[:30].assign(code="007", latitude=-22.5, remark="=1+1")
    rows.loc[0, [NAMES["kind"], "material"]] = ["canoe", None]
    source, out = tmp_path / "new.csv", tmp_path / "out.csv"
    rows.rename(columns={"pH": "acidity"}).to_csv(source, index=False, sep=";", decimal=",")
    monkeypatch.setattr(session, "workspace", lambda: workspace)
    names = ["--column", "pH=acidity", "--column", "pupae=absent"]
    out.write_text("mine")
    told = json.loads(command("score", source, "--out", out, *names, json=True)[0])
    assert (told["rows"], told["unseen_categories"]) == (30, 1)
    assert [Path(copy).read_text() for copy in told["copies"]] == ["mine"]
    assert out.read_bytes().startswith(codecs.BOM_UTF8)
    assert told["empty_cells"] == 1 + rows["pH"].isna().sum()
    written = pd.read_csv(source, sep=";", dtype=str).assign(remark="'=1+1")
    scored = pd.read_csv(out, dtype=str)
    pd.testing.assert_frame_equal(scored.iloc[:, :-1], written)
    expected = champion._pyfunc.predict(rows)["probability"]
    np.testing.assert_allclose(scored["probability"].astype(float), expected)


def test_score_refuses_its_own_input_and_a_missing_column(champion, tmp_path):
    source, link = tmp_path / "new.csv", tmp_path / "link.csv"
    TABLE[:5].drop(columns="material").to_csv(source, index=False)
    link.symlink_to(source)
    for out, message in ((link, "is an input"), (tmp_path / "o", "column material")):
        with pytest.raises(InputError, match=message):
            score(champion, source, out)


def test_score_leaves_out_units_and_totals_and_asks_about_thousands(champion, tmp_path):
    source, out = tmp_path / "new.csv", tmp_path / "o"
    units, totals = pd.DataFrame({"volume_ml": ["ml"]}), pd.DataFrame({"premise": ["TOTAL"]})
    pd.concat([units, TABLE[:5], totals])[TABLE.columns].to_csv(source, index=False)
    assert score(champion, source, out)["rows"] == 5
    TABLE[:2].assign(volume_ml=["530", "9.506"]).to_csv(source, index=False)
    with pytest.raises(InputError, match=r"row 3 \('9.506'\).*--decimal"):
        score(champion, source, out)


def test_the_gate_pairs_shuffled_repeated_and_new_rows(workspace, champion, monkeypatch):
    later = survey(200, seed=1).rename(columns=NAMES)[TABLE.columns]
    later["premise"] = "N" + later["premise"]
    grown = pd.concat([TABLE, TABLE[:100], later]).sample(frac=1, random_state=0)
    # The first version has drawn the page.
    monkeypatch.setattr(report, "evaluate", lambda *_: Evaluation({}, ""))
    summary = new_version(workspace, grown)
    assert summary["aliases"] == ["challenger"], summary["reasons"]
    registry = Registry(workspace)
    with opened(registry, registry.version("containers", summary["version"])) as candidate:
        rows = checks.beside(candidate, champion, "champion")
        assert checks.label_change(champion.training, candidate.training, MODEL.keys) == (0, 0)
    fresh = rows["group"].str.startswith("premise n")
    assert sorted(rows["champion"][~fresh]) == sorted(champion.predictions["prediction"])
    expected = champion._pyfunc.predict(later)["probability"]
    np.testing.assert_allclose(sorted(rows["champion"][fresh]), sorted(expected))


def test_new_columns_that_follow_the_result_hold_a_version(workspace, monkeypatch):
    monkeypatch.setattr(report, "evaluate", lambda *_: Evaluation({}, ""))
    random, found = np.random.default_rng(0), TABLE["pupae"] > 0
    after = ["Foi tratado", "eliminado", "vedado"]
    done = random.random((3, len(TABLE))) < np.where(found, 0.7, 0.25)
    table = TABLE.rename(columns={"volume_ml": "Capacity (ml)"}).assign(
        **dict(zip(after, np.where(done, "Sim", "Não"), strict=True))
    )
    (reason,) = new_version(workspace, table)["reasons"]
    assert all(f"--ignore {name}" in reason for name in ("'Foi tratado'", *after[1:]))

    registry = Registry(workspace)
    with (
        opened(registry, registry.newest("containers", 1)[0]) as held,
        opened(registry, registry.version("containers", 1)) as champion,
    ):
        for trusted, gate in ((after[:1], "failed"), (after, "passed")):
            held.facts["params"]["trusted"] = trusted
            assert checks.judge(held, champion, GateParams(resamples=100))["gate"] == gate


def test_a_champion_gives_no_answers_for_rows_that_lack_its_columns(champion):
    rows = champion.training[:5]
    assert len(champion.predict_labelled(rows)) == 5
    assert champion.predict_labelled(rows.drop(columns="given:material")).empty


def test_labels_are_followed_through_equal_and_changed_rows():
    then = pd.DataFrame({"group": "a", "content": list("xxxyz"), "truth": [1, 0, 0, 0, 1]})

    def changed(now):
        return checks.label_change(then, now, MODEL.keys, MODEL.rough_keys)[0]

    assert changed(pd.concat([then[::-1], then])) == 0
    assert changed(then.assign(content=list("ppqrs"))) == 0
    assert changed(then.assign(truth=[1, 1, 0, 0, 1])) == 0.5
    assert changed(then.assign(truth=[0, 0, 0, 1, 1])) == 1


def test_plain_mlflow_loads_and_serves_raw_columns(workspace, served, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Registry(workspace).uri)
    model = mlflow.pyfunc.load_model(URI)
    rows = TABLE[:60].assign(sunlight=TABLE["sunlight"] == "yes")
    expected = model.predict(TABLE[:60])["probability"]
    assert expected.nunique() > 50
    assert model.predict(rows[::-1])["probability"].equals(expected[::-1])
    records = json.dumps({"dataframe_records": json.loads(rows.to_json(orient="records"))})
    for reply in (served(records, "application/json"), served(rows.to_csv(), "text/csv")):
        np.testing.assert_allclose(pd.DataFrame(reply["predictions"])["probability"], expected)
    lacking = served(rows.drop(columns="pH").to_csv(), "text/csv")
    assert "needs the column 'pH'" in lacking["message"]
