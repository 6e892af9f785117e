"""Four measures of what can be reached. Each takes minutes, origins by destinations, and a weight a destination."""

import numpy as np


def cumulative(minutes: np.ndarray, opportunities: np.ndarray, within: float) -> np.ndarray:
    return (minutes <= within) @ opportunities


def gravity(minutes: np.ndarray, opportunities: np.ndarray, decay: float) -> np.ndarray:
    return np.exp(-decay * minutes) @ opportunities


def least_cost(minutes: np.ndarray, opportunities: np.ndarray) -> np.ndarray:
    return minutes[:, opportunities > 0].min(axis=1, initial=np.inf)


def floating_catchment(minutes: np.ndarray, supply: np.ndarray, demand: np.ndarray, within: float) -> np.ndarray:
    """2SFCA (Luo and Wang, 2003): each destination's supply is shared among all the demand that can reach it."""
    reaches = minutes <= within
    rivals = demand @ reaches
    return reaches @ np.divide(supply, rivals, out=np.zeros(len(supply)), where=rivals > 0)
