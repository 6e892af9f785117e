"""Asks the user's own geocoding service, which answers as Nominatim does."""

import json
import logging
import time
from http.client import HTTPException
from urllib.parse import quote
from urllib.request import urlopen

import numpy as np

from multimodal_avm.errors import MavmError
from multimodal_avm.space.geocoder import HOUSE_METRES, Spot
from multimodal_avm.space.plane import Plane

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 10
MAX_BYTES = 2**20
MAX_FAILURES_IN_A_ROW = 5
UNSTATED_METRES = 100.0


def ask_service(url: str, rate: float, queries: list[str], plane: Plane) -> list[Spot | None]:
    """None where it finds nothing. A service that keeps failing stops the job, as values would quietly be worse."""
    spots: list[Spot | None] = []
    failures, due = 0, 0.0
    for query in queries:
        time.sleep(max(due - time.monotonic(), 0))
        due = time.monotonic() + 1 / rate
        try:
            with urlopen(url.replace("{query}", quote(query, safe="")), timeout=TIMEOUT_SECONDS) as reply:
                spots.append(_spot_of(json.loads(reply.read(MAX_BYTES)), plane))
            failures = 0
        except (OSError, HTTPException, ValueError, LookupError, TypeError, RecursionError) as error:
            # The error's own words could hold the address, or a key in the URL.
            cause = getattr(error, "reason", type(error).__name__)
            if (failures := failures + 1) == MAX_FAILURES_IN_A_ROW:
                raise MavmError(f"`space.geocoder_url` failed {failures} times in a row: {cause}") from None
            log.warning("`space.geocoder_url` failed for one address, which is left to the map: %s", cause)
            spots.append(None)
    return spots


def _spot_of(answer: list, plane: Plane) -> Spot | None:
    if not answer:
        return None
    lon, lat = float(answer[0]["lon"]), float(answer[0]["lat"])
    if not (abs(lon) <= 180 and abs(lat) <= 90):
        raise ValueError
    error = UNSTATED_METRES
    if "boundingbox" in answer[0]:
        south, north, west, east = map(float, answer[0]["boundingbox"])
        corners = plane.metres(np.array([[west, south], [east, north]]))
        error = max(HOUSE_METRES, float(np.hypot(*np.diff(corners, axis=0)[0])) / 4)
    return Spot._make((*plane.metres(np.array([[lon, lat]]))[0], error, "service"))
