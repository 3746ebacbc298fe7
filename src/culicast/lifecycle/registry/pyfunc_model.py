"""The MLflow model of every version. It is stored as source, and imports nothing of Culicast."""

import runpy
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext


class StoredScorer(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        folder = Path(context.artifacts["weights"])
        self._predict = runpy.run_path(str(folder / "scorer.py"))["load"](folder)

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: Any = None
    ) -> pd.DataFrame:
        try:
            return self._predict(model_input)
        except ValueError as error:  # MLflow's server passes on only its own errors' messages
            raise MlflowException.invalid_parameter_value(str(error)) from error


set_model(StoredScorer())
