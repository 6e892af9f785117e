"""Location scores on a map, as one page that needs no network."""

import numpy as np
import pandas as pd
from scipy import sparse

from multimodal_avm.errors import InputError
from multimodal_avm.report.page import render
from multimodal_avm.space.network import Network
from multimodal_avm.space.plane import Plane

MAX_POINTS = 30_000
MAX_STREET_PIECES = 200_000


def location_map(scores: pd.DataFrame, ids: pd.Series, network: Network | None = None) -> str:
    """The page's HTML. With a network, its streets are drawn under the points."""
    shown = np.flatnonzero(scores[["lat", "lon", "location_score"]].notna().all(axis=1))
    if not len(shown):
        raise InputError("nothing with a score has coordinates, so there is no map to draw")
    total, shown = len(shown), shown[:: -(-len(shown) // MAX_POINTS)]
    scores = scores.iloc[shown]
    degrees = scores[["lon", "lat"]].to_numpy()
    plane = network.plane if network else Plane.round(degrees)
    names = [column.removesuffix("_score") for column in scores if column.endswith("_score")]
    data = {
        "ids": ids.iloc[shown].tolist(),
        "points": _whole(plane.metres(degrees)),
        "streets": _whole(_street_pieces(network)),
        "layers": [
            {"name": name, "scores": _whole(1000 * scores[f"{name}_score"]), "money": _whole(scores[f"{name}_money"])}
            for name in names
        ],
    }
    return render("location_map.html", data=data, shown=len(shown), total=total)


def _street_pieces(network: Network | None) -> np.ndarray:
    streets = network and (network.roads or network.footpaths)
    if not streets:
        return np.empty((0, 4))
    pieces = sparse.triu(streets.costs + streets.costs.T, format="coo")
    # Of too many, those quickest to travel are the main roads.
    ends = np.hstack([streets.points[pieces.row], streets.points[pieces.col]])
    pace = pieces.data / np.hypot(*(ends[:, :2] - ends[:, 2:]).T).clip(min=1)
    return ends[np.argsort(pace)[:MAX_STREET_PIECES]]


def _whole(numbers: np.ndarray | pd.Series) -> list:
    return np.rint(numbers).astype(int).tolist()
