"""Each value as a base and one effect a group, which add up to it."""

import numpy as np
import pandas as pd

from multimodal_avm.explain.contributions import explainer_of
from multimodal_avm.explain.groups import GROUPS, group_of
from multimodal_avm.features.inputs import AS_WORDED
from multimodal_avm.model.valuation import Valuation


def column_effects(valuation: Valuation) -> pd.DataFrame:
    """The effect on the log value of each column, of `place`, and of each summary of the wording and photos."""
    logs = explainer_of(valuation.pipeline).effects(valuation.features, valuation.routes.shares, valuation.threads)
    return logs.assign(**{name: logs.get(name, 0) + shift for name, shift in valuation.shifts.items()})


def money_effects(logs: pd.DataFrame, values: np.ndarray) -> pd.DataFrame:
    """`base_value`, then for each group that the model has `effect_NAME` in money, then `percent_NAME` of the base."""
    base, money = in_money(by_group(logs), values)
    percent = money.mul(100 / base, axis=0).round(3)
    parts = pd.Series(base, logs.index, name="base_value"), money.add_prefix("effect_"), percent.add_prefix("percent_")
    return pd.concat(parts, axis=1)


def by_group(logs: pd.DataFrame) -> pd.DataFrame:
    groups = [group_of(name) for name in logs]
    return _summed(logs, groups, [group for group in GROUPS if group in groups])


def by_input(logs: pd.DataFrame) -> pd.DataFrame:
    """With a fact and its wording as one column, and all three readings of the text as another."""
    inputs = ["text" if group_of(name) == "wording" else str(name).removesuffix(AS_WORDED) for name in logs]
    return _summed(logs, inputs, list(dict.fromkeys(inputs)))


def in_money(logs: pd.DataFrame, values: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """The base and the effects. Effects multiply, so each gets the share of the money that it has of the logs."""
    total = logs.to_numpy().sum(1)
    base = values / np.exp(total)
    money_a_log = base * np.where(total == 0, 1, np.expm1(total) / np.where(total == 0, 1, total))
    return base, logs.mul(money_a_log, axis=0)


def _summed(logs: pd.DataFrame, labels: list[str], wanted: list[str]) -> pd.DataFrame:
    table = logs.to_numpy()
    return pd.DataFrame({label: table[:, np.array(labels) == label].sum(1) for label in wanted}, logs.index)
