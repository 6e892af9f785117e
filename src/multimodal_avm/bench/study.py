"""`backtest`: an honest study of one market."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from multimodal_avm.bench import ablation, comparison, running
from multimodal_avm.bench.output.folder import Folder
from multimodal_avm.bench.output.page import report
from multimodal_avm.bench.results import Backtest, gather
from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.splits import make_splits, read_folds
from multimodal_avm.bench.tables import named_columns
from multimodal_avm.config import Config, Settings, as_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.ingest import parse_listings, path_of
from multimodal_avm.model.ensemble import one_blas_thread
from multimodal_avm.model.members import members_of
from multimodal_avm.model.record import Provenance

log = logging.getLogger(__name__)


def backtest(
    listings: pd.DataFrame,
    config: Settings = None,
    *,
    rivals: comparison.Sources = (),
    folds: pd.DataFrame | str | Path | None = None,
    out: str | Path | None = None,
) -> Backtest:
    """Train and test on splits of priced ads, beside rival models, and return the study's tables.

    Parameters
    ----------
    listings : DataFrame
        Ads with prices.
    config : Config or dict, optional
        The settings. The `[backtest]` section chooses the splits and the studies.
    rivals : list or dict, optional
        More models to compare: scikit-learn regressors, names or import paths. A dict names each.
    folds : DataFrame or path, optional
        Your own splits.
    out : path, optional
        A folder for the tables and the report. A stopped study resumes from it.

    Examples
    --------
    >>> settings = {"backtest": {"studies": ["comparison"], "splits": ["grouped"], "folds": 2}}
    >>> study = backtest(generate_homes(100), settings, rivals=["extra-trees"])
    """
    config = _for_a_study(as_config(config))
    listings = parse_listings(listings, config)
    members_of(config.model)  # all that the user can have wrong comes before the slow reading
    named = named_columns(listings, config.backtest.by)
    models, unable = comparison.load_rivals(rivals, config)
    roles = None if folds is None else read_folds(folds, listings["listing_id"], config)
    folder = None if out is None else Folder.checked(Path(out), path_of(listings), folds)

    encoders = Encoders(config)
    with one_blas_thread():
        sample = Sample.of(listings, encoders)
    splits, skipped = make_splits(sample, roles, config)
    if ablation.STUDY in config.backtest.studies:
        lacking = [channel for channel in ablation.STEPS if channel not in sample.channels]
        skipped += [(f"the ablation of {channel}", ablation.LACKING[channel]) for channel in lacking]
    planned = running.plan(splits, sample, models, config)
    cache = running.JobCache(folder.begin() if folder else None, sample, config)
    found = gather(running.run(planned, sample, encoders, cache), splits, skipped + unable, sample, named, config)
    for what, why in found.skipped.itertuples(index=False):
        log.warning("skipped %s: %s", what, why)

    if folder:
        record = _record(listings, sample, config)
        folder.finish(found, report(found, splits, sample, config, record), record)
    cache.drop_user_jobs(planned)
    return found


def _for_a_study(config: Config) -> Config:
    """One tuning budget serves every model, and a value is judged at its ad's own date and on its own basis."""
    if config.model.tune_seconds:
        log.warning("`model.tune_seconds` is not used: `backtest.trials` gives every model one budget")
    model = config.model.model_copy(update={"tune_seconds": 0, "tune_trials": config.backtest.trials})
    score = config.score.model_copy(update={"as_of": None, "asking_discount": 0})
    return config.model_copy(update={"model": model, "score": score})


def _record(listings: pd.DataFrame, sample: Sample, config: Config) -> dict[str, Any]:
    """What it takes to repeat the study."""
    record = asdict(Provenance.of(listings, config))
    changed = config.backtest.model_dump(mode="json", exclude_defaults=True)
    record["settings"] |= {f"backtest.{key}": str(setting) for key, setting in changed.items()}
    return record | {"ads": sample.digest, "seed": config.seed}
