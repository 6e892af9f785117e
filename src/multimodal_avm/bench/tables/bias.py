"""The bias test: every figure by group, and whether a group is valued higher, or less surely, than the rest."""

from itertools import compress

import numpy as np
import pandas as pd
from scipy import stats

from multimodal_avm.bench.sample import Sample
from multimodal_avm.bench.tables.accuracy import judged
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.evaluate.figures import MIN_GROUP, groups_of, subgroups
from multimodal_avm.evaluate.ratios import ratio_intervals
from multimodal_avm.evaluate.significance import ALPHA, benjamini_hochberg, difference_of_means
from multimodal_avm.ingest import conventions_of, source_of
from multimodal_avm.text.masking.contacts import redact

MOST_NAMED_GROUPS, RESAMPLES = 100, 200
NAMES = {"property_type": "type", "area_m2": "size", "year_built": "year built", "price band": "price"}


def named_columns(listings: pd.DataFrame, names: tuple[str, ...]) -> dict[str, str]:
    """Each name that the user gave, as the file's header or as ours, and its column."""
    usable = [name for name in listings if not name.startswith("_") and name not in ("photos", "title", "description")]
    known = {header.casefold(): name for header, name in conventions_of(listings).columns.items() if name in usable}
    known |= {name.casefold(): name for name in usable}
    if unknown := [name for name in names if name.casefold() not in known]:
        source = source_of(listings)
        raise InputError(f"{source}: no column {unknown[0]!r} to test for bias by; there are {', '.join(usable[:50])}")
    return {name: known[name.casefold()] for name in names}


def groups(values: pd.DataFrame, sample: Sample, named: dict[str, str], config: Config) -> pd.DataFrame:
    """`values` are those of one split. Each model's tests are corrected as one family."""
    tables = []
    for model, homes in values.groupby("model", sort=False):
        homes = homes.reset_index(drop=True)
        ads, traits = (table.iloc[homes["ad"]].reset_index(drop=True) for table in (sample.ads, sample.table))
        ways = subgroups(traits.assign(price=homes["price"], value=homes["value"].fillna(homes["price"])))
        ways = {NAMES.get(name, name): labels for name, labels in ways.items()}
        ways["value"] = groups_of(homes["value"].round())
        ways |= {name: groups_of(ads[column], most=MOST_NAMED_GROUPS) for name, column in named.items()}
        rows = [
            {"split": homes["split"][0], "model": model, "by": way, "group": redact(label)}
            | _group(homes, (labels == label).to_numpy(), config)
            for way, labels in ways.items()
            for label in labels.cat.remove_unused_categories().cat.categories
        ]
        tables += [_with_verdicts(pd.DataFrame(rows))] if rows else []
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _group(homes: pd.DataFrame, is_in: np.ndarray, config: Config) -> dict[str, float]:
    found, is_valued = judged(homes[is_in], config.score.level), homes["value"].notna().to_numpy()
    found |= dict.fromkeys(("level_gap", "level_p", "error_gap", "error_p", "coverage_p"), np.nan)
    valued, is_in = homes[is_valued], is_in[is_valued]
    if min(is_in.sum(), (~is_in).sum()) >= MIN_GROUP:
        for name, column in (("level", "residual"), ("error", "loss")):
            gap, p = difference_of_means(valued[column].to_numpy(), is_in, valued["block"].to_numpy())
            found |= {f"{name}_gap": gap, f"{name}_p": p}
        inside = valued["price"].between(valued["low"], valued["high"])
        usual = min(config.score.level, inside.mean())  # a shortfall that all share is no group's own
        found["coverage_p"] = min(1, 2 * stats.binom.cdf(inside[is_in].sum(), is_in.sum(), usual))
        value, price, blocks = (valued[name].to_numpy()[is_in] for name in ("value", "price", "block"))
        found |= ratio_intervals(value, price, blocks, RESAMPLES, config.seed)
    return found


def _with_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    tests = table[["level_p", "error_p", "coverage_p"]]
    q = benjamini_hochberg(pd.Series(tests.to_numpy().ravel())).to_numpy().reshape(tests.shape)
    table[["level_q", "error_q", "coverage_q"]] = q
    level, error, coverage = (q < ALPHA).T
    found = {
        "valued higher": level & (table["level_gap"] > 0),
        "valued lower": level & (table["level_gap"] < 0),
        "larger errors": error & (table["error_gap"] > 0),
        "less coverage": coverage,
        "not tested": table["level_p"].isna(),
    }
    return table.assign(verdict=[", ".join(compress(found, holds)) for holds in zip(*found.values(), strict=True)])
