"""Logs a finished study to MLflow."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.bench.output.folder import RECORD, REPORT, TABLES
from multimodal_avm.bench.results import Backtest
from multimodal_avm.errors import MavmError, needs_extra

EXPERIMENT = "mavm-backtest"
LOCAL = "sqlite:///mlflow.db"  # where `mlflow ui` looks


class Tracker:
    """Made before the study, so that a missing library or a wrong address shows at once."""

    def __init__(self) -> None:
        os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
        with needs_extra("track"):
            import mlflow
        with _naming_mlflow():
            self.client = mlflow.MlflowClient(os.environ.get("MLFLOW_TRACKING_URI") or LOCAL)
            known = self.client.get_experiment_by_name(EXPERIMENT)
            self.experiment = known.experiment_id if known else self.client.create_experiment(EXPERIMENT)

    def log(self, found: Backtest, folder: Path) -> str:
        """The settings, the figures, the tables and the report; no file that lists homes. Gives the run's id."""
        from mlflow.entities import Metric, Param

        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        settings = pd.json_normalize({name: part for name, part in record.items() if name != "files"}).iloc[0]
        figures = _figures(found.accuracy, "") | _figures(found.ablation, "ablation/")
        with _naming_mlflow():
            run = self.client.create_run(self.experiment, run_name=folder.resolve().name).info
            metrics = [Metric(name, figure, run.start_time, 0) for name, figure in figures.items()]
            self.client.log_batch(run.run_id, metrics, [Param(_key(name), str(one)) for name, one in settings.items()])
            for name in (RECORD, *record["files"]):
                if name in (RECORD, REPORT) or name.startswith(TABLES):
                    self.client.log_artifact(run.run_id, str(folder / name), TABLES if "/" in name else None)
            self.client.set_terminated(run.run_id)
        return run.run_id


def _figures(table: pd.DataFrame, prefix: str) -> dict[str, float]:
    numbers = table.select_dtypes("number")
    return {
        f"{prefix}{table['split'][row]}/{_key(table['model'][row])}/{name}": float(figure)
        for name, column in numbers.items()
        for row, figure in column.items()
        if np.isfinite(figure)
    }


def _key(name: object) -> str:
    return re.sub(r"[^\w.-]+", "_", str(name)).strip("_")


@contextmanager
def _naming_mlflow() -> Iterator[None]:
    from mlflow.exceptions import MlflowException

    try:
        yield
    except MlflowException as error:
        raise MavmError(f"MLflow: {error.message}") from error
