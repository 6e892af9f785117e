"""Respells a map's own addresses as people type them, and measures where the geocoder puts them."""

import argparse
import random
import re
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from anyascii import anyascii

from multimodal_avm.space import load_city
from multimodal_avm.space.osm import read_osm

SHORT = {"Calle": ["C/", "c.", "Cl", ""], "Avenida": ["Avda.", "Av.", ""], "Plaza": ["Pza.", "Pl."], "Paseo": ["Pº"]}
FORMS = ["{} {}", "{}, {}", "{} nº {}", "{}, {}, 2ºB", "{1} {0}", "{} {}, Las Palmas", "{}, {} Las Palmas de G.C."]


def respelled(street: str, chance: random.Random) -> str:
    kind, _, name = street.partition(" ")
    if kind in SHORT and chance.random() < 0.7:
        street = f"{chance.choice(SHORT[kind])} {name}"
    if chance.random() < 0.3:
        street = re.sub(r" (de|del|de la|de los) ", " ", street).replace("Doctor ", "Dr. ")
    letters = [at for at in range(len(kind), len(street) - 1) if street[at : at + 2].isalpha()]
    if letters and chance.random() < 0.3:
        at = chance.choice(letters)
        one, two = street[at : at + 2]
        street = street[:at] + chance.choice([two, two + one, one + one + two, "s" + two]) + street[at + 2 :]
    return chance.choice([str, str.lower, str.upper])(anyascii(street) if chance.random() < 0.6 else street)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("osm", type=Path)
    parser.add_argument("city", type=Path, help="built from that map")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--misses", type=Path, help="a CSV file to list them in")
    arguments = parser.parse_args()
    city, found, chance = load_city(arguments.city), read_osm(arguments.osm, {}), random.Random(arguments.seed)
    truth = pd.DataFrame([address for address in found.addresses if address.street and address.number])
    points = city.plane.metres(truth[["lon", "lat"]].to_numpy())
    streets = [respelled(street, chance) for street in truth["street"]]
    truth["typed"] = [chance.choice(FORMS).format(*pair) for pair in zip(streets, truth["number"], strict=True)]

    def placed(addresses: list[str]) -> tuple[np.ndarray, pd.DataFrame]:
        table = city.describe(pd.DataFrame({"address": addresses}))
        return city.plane.metres(table[["lon", "lat"]].to_numpy()), table

    spots, table = placed(truth["typed"].tolist())
    truth["metres"], truth["level"] = np.hypot(*(spots - points).T), table["geocode_level"]
    print(f"{len(truth):,} addresses; within 50 m: {(truth['metres'] <= 50).mean():.1%}")
    print(truth["level"].value_counts(normalize=True).round(4).to_string())

    # The right street is a road that bears its name, or one of its own houses.
    pieces = [
        (name, shapely.LineString(city.plane.metres(road.degrees))) for road in found.roads for name in road.names
    ]
    pieces += zip(truth["street"], shapely.points(points), strict=True)
    shapes = {name: shapely.GeometryCollection(list(rows[1])) for name, rows in pd.DataFrame(pieces).groupby(0)}
    spots, table = placed(streets)
    off = shapely.distance(truth["street"].map(shapes).to_numpy(), shapely.points(np.nan_to_num(spots, nan=1e9)))
    truth["is_on_street"] = (off <= 25) & (table["geocode_level"] == "street")
    print(f"number withheld; within 25 m of the right street: {truth['is_on_street'].mean():.1%}")
    errors = np.hypot(*(spots - points).T)
    print(f"  median error {np.nanmedian(errors):.0f} m, and stated {1000 * table['geocode_km'].median():.0f} m")
    if arguments.misses:
        truth[~(truth["metres"] <= 50) | ~truth["is_on_street"]].to_csv(arguments.misses, index=False)


if __name__ == "__main__":
    main()
