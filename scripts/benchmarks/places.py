"""A generated street map of the generated town, and saved pages of its ads."""

import json
from itertools import count, product
from pathlib import Path

import numpy as np
import pandas as pd

from multimodal_avm.datasets import CENTRE

BLOCK_DEGREES = 0.001
AMENITIES = ("school", "cafe", "pharmacy", "restaurant", "library", "police")


def write_map(path: Path, junctions: int) -> Path:
    """A grid of streets about 100 m apart, with an amenity at every fifth junction."""
    side = round(junctions**0.5)
    ids, ways = np.arange(1, side * side + 1).reshape(side, side), count(1)
    lines = ['<osm version="0.6">']
    for node, (row, column) in enumerate(product(range(side), repeat=2), 1):
        lat, lon = (
            middle + (step - side / 2) * BLOCK_DEGREES for middle, step in zip(CENTRE, (row, column), strict=True)
        )
        tag = "" if node % 5 else f'<tag k="amenity" v="{AMENITIES[node % len(AMENITIES)]}"/>'
        lines.append(f'<node id="{node}" lat="{lat:.6f}" lon="{lon:.6f}">{tag}</node>')
    for street in (*ids, *ids.T):
        nodes = "".join(f'<nd ref="{node}"/>' for node in street)
        lines.append(f'<way id="{next(ways)}">{nodes}<tag k="highway" v="residential"/></way>')
    path.write_text("\n".join([*lines, "</osm>"]), encoding="utf-8")
    return path


def write_pages(folder: Path, ads: Path) -> Path:
    """Each is 30 kB, mostly of menus."""
    folder.mkdir()
    menus = "".join(f'<li class="item"><a href="/homes/{number}">More homes</a></li>' for number in range(500))
    for ad in pd.read_csv(ads).itertuples():
        home = {"@type": "Apartment", "sku": ad.listing_id, "description": ad.description}
        home |= {"floorSize": {"value": ad.area_m2}, "offers": {"price": ad.price}}
        page = f'<html><script type="application/ld+json">{json.dumps(home)}</script><ul>{menus}</ul></html>'
        (folder / f"{ad.listing_id}.html").write_text(page, encoding="utf-8")
    return folder
