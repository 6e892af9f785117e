"""A generated town of ads, in Greek and English, for trying the product. Its prices follow a formula, not a market."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

WIDTH, HEIGHT = 320, 240
_NEW = {"wall": (236, 236, 232), "floor": (196, 168, 128), "furniture": (96, 112, 128), "frame": (70, 72, 76)}
_WORN = {"wall": (186, 168, 120), "floor": (112, 84, 58), "furniture": (120, 72, 44), "frame": (104, 66, 36)}


CENTRE = 40.63, 22.94
DISTRICTS = ("Λιμάνι", "Αγορά", "Κάστρο", "Κήποι")
REPOSTED = 0.12

_WORDS = {
    "el": {
        "opening": ["Πωλείται διαμέρισμα {area} τ.μ. στον {floor}ο όροφο.", "Διαμέρισμα {floor}ου ορόφου, {area}τμ."],
        "rooms": ["Διαθέτει {bedrooms} υπνοδωμάτια και μπάνιο.", "Με {bedrooms} υ/δ, σαλόνι και κουζίνα."],
        "year": ["Κατασκευή {year}.", "Έτος κατασκευής: {year}."],
        "renovated": (["Χρειάζεται ανακαίνιση.", "Χρήζει ανακαίνισης."], ["Πλήρως ανακαινισμένο, με διπλά τζάμια."]),
        "sea": (["", "Σε ήσυχο δρόμο.", "Κοντά σε σχολεία."], ["Με θέα θάλασσα."]),
        "lift": (["Χωρίς ασανσέρ.", ""], ["Η οικοδομή έχει ασανσέρ."]),
        "price": ["Τιμή {price:,} €.", "Ζητούμενη τιμή: {price} ευρώ.", ""],
    },
    "en": {
        "opening": ["Apartment of {area} sq.m. for sale, on floor {floor}.", "A {area} m² flat on floor {floor}."],
        "rooms": ["It has {bedrooms} bedrooms and a bathroom.", "{bedrooms} bedrooms, living room and kitchen."],
        "year": ["Built in {year}.", "Year of construction: {year}."],
        "renovated": (["In need of renovation.", "Needs renovation."], ["Fully renovated, with double glazing."]),
        "sea": (["", "On a quiet street.", "Close to the market."], ["With a sea view."]),
        "lift": (["No lift.", ""], ["The building has a lift."]),
        "price": ["Price: €{price:,}.", "Yours for {price} euros.", ""],
    },
}


def draw_room(is_kitchen: bool, renovated: bool, random: np.random.Generator) -> Image.Image:
    def tint(part: str, spread: int = 18) -> tuple[int, ...]:
        shifted = np.array((_NEW if renovated else _WORN)[part]) + random.integers(-spread, spread, 3)
        return tuple(shifted.clip(0, 255).tolist())

    def between(low: int, high: int) -> int:
        return int(random.integers(low, high))

    image = Image.new("RGB", (WIDTH, HEIGHT), tint("wall", 10))
    draw, horizon = ImageDraw.Draw(image), between(140, 195)
    draw.polygon([(0, horizon), (WIDTH, horizon + between(-25, 25)), (WIDTH, HEIGHT), (0, HEIGHT)], tint("floor"))
    for _ in range(0 if renovated else between(3, 8)):  # stains
        x, y = between(0, WIDTH), between(0, horizon - 40)
        draw.ellipse([x, y, x + between(15, 60), y + between(10, 35)], tint("floor", 8))
    left, top, width = between(10, 210), between(15, 55), between(55, 105)
    for pane in (left, left + width // 2):
        draw.rectangle([pane, top, pane + width // 2, top + 75], (176, 212, 238), tint("frame"), 4)
    for _ in range(between(2, 5)):  # pictures and shelves
        x, y = between(0, WIDTH - 40), between(10, 90)
        draw.rectangle([x, y, x + between(15, 45), y + between(6, 40)], tint("furniture", 70), tint("frame"), 2)
    start, colour = between(0, 130), tint("furniture", 35)
    if is_kitchen:
        for x in range(start, start + between(130, 200), 42):
            draw.rectangle([x, horizon - 40, x + 40, horizon + 22], colour, tint("frame"), 2)
            draw.ellipse([x + 30, horizon - 28, x + 35, horizon - 23], (225, 225, 225))
    else:
        end = start + between(110, 180)
        draw.rounded_rectangle([start, horizon - 38, end, horizon + 10], 12, colour)
        draw.rounded_rectangle([start - 8, horizon - 8, end + 8, horizon + 30], 10, tint("furniture"))
    return image


def generate_town(homes: int, seed: int = 0, photo_folder: Path | None = None) -> pd.DataFrame:
    """Ads in date order, some of them reposts. With a folder, each home gets two drawn pictures in it.

    Parameters
    ----------
    homes : int
        How many homes. Their prose is in Greek and English, and their prices follow a formula.
    seed : int
        One seed gives one town.
    photo_folder : Path, optional
        Where to draw the pictures.

    Examples
    --------
    >>> len(generate_town(100))
    112
    """
    random = np.random.default_rng(seed)
    truth = generate_homes(homes, seed)
    truth["description"] = [_description(home, random) for home in truth.to_dict("records")]
    if photo_folder:
        photo_folder.mkdir(parents=True, exist_ok=True)
        truth["photos"] = [_pictures(photo_folder, *home, random) for home in enumerate(truth["renovated"])]
    again = truth.sample(frac=REPOSTED, random_state=seed)
    again = again.assign(
        listing_id=again["listing_id"] + "-again",
        date=again["date"] + pd.to_timedelta(random.integers(3, 30, len(again)), unit="D"),
        price=(again["price"] * random.uniform(0.94, 1, len(again))).round(-3),
    )
    ads = pd.concat([truth, again]).sort_values(["date", "listing_id"]).reset_index(drop=True)
    # These are left for the prose and the pictures to tell.
    return ads.drop(columns=["renovated", "sea", "lift", "bedrooms"])


def generate_homes(count: int, seed: int = 0) -> pd.DataFrame:
    """Made-up homes as plain columns, each once.

    Parameters
    ----------
    count : int
        How many homes.
    seed : int
        One seed gives one set of homes.

    Examples
    --------
    >>> generate_homes(100)[["price", "area_m2", "lat", "lon"]].shape
    (100, 4)
    """
    random = np.random.default_rng(seed)
    east, north = random.normal(0, 1.2, (2, count))
    area = np.exp(random.normal(np.log(78), 0.35, count)).round().clip(22, 260)
    year, floor = random.integers(1955, 2023, count), random.integers(1, 8, count)
    renovated, lift = random.random(count) < 0.45, random.random(count) < (year - 1945) / 60
    sea, days = random.random(count) < 0.5 / (1 + np.exp(2 * (north + 0.5))), random.integers(0, 540, count)
    premium = 0.22 * renovated + 0.12 * sea + 0.006 * (year - 1985) + floor * np.where(lift, 0.02, -0.01)
    place = -0.16 * np.hypot(east, north + 0.8) + 0.08 * np.sin(1.5 * east)
    price = 3700 * area**0.88 * np.exp(premium + place + 0.06 * days / 365 + random.normal(0, 0.07, count))
    return pd.DataFrame(
        {
            "listing_id": [f"home-{seed}-{number}" for number in range(count)],
            "date": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, unit="D"),
            "price": price.round(-3),
            "area_m2": area,
            "floor": floor,
            "year_built": year,
            "bedrooms": (area / 35 + random.normal(0, 0.3, count)).round().clip(1, 6).astype(int),
            "lat": (CENTRE[0] + north / 111.2).round(5),
            "lon": (CENTRE[1] + east / 84.4).round(5),
            "district": np.array(DISTRICTS)[2 * (north > 0) + (east > 0)],
            "renovated": renovated,
            "sea": sea,
            "lift": lift,
        }
    )


def _description(home: dict, random: np.random.Generator) -> str:
    words = _WORDS["el" if random.random() < 0.65 else "en"]
    choices = [options[home[part]] if isinstance(options, tuple) else options for part, options in words.items()]
    text = " ".join(filter(None, (random.choice(options) for options in choices)))
    return text.format(**home | {"area": int(home["area_m2"]), "year": home["year_built"], "price": int(home["price"])})


def _pictures(folder: Path, number: int, renovated: bool, random: np.random.Generator) -> str:
    paths = [folder / f"{number}-{room}.jpg" for room in ("kitchen", "living")]
    for path in paths:
        draw_room(path.stem.endswith("kitchen"), renovated, random).save(path)
    return "|".join(map(str, paths))
