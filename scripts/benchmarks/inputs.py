"""Generated ads of each kind that the benchmark times. They have the bulk of real ones, and say nothing of accuracy."""

import io
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from multimodal_avm.datasets import draw_room, generate_homes, generate_town

SENTENCES = Path(__file__).parents[1] / "text" / "sentences"
USUAL_CHARACTERS, LONG_CHARACTERS = 800, 10_000
PORTAL_PHOTO, PHONE_PHOTO = (1024, 768), (4000, 3000)
WORDS_IN_ALL = 100_000


def plain(count: int, seed: int, _: Path) -> pd.DataFrame:
    return generate_homes(count, seed)


def wide(count: int, seed: int, _: Path) -> pd.DataFrame:
    """300 columns, a fifth of them categories, with a tenth of their cells empty."""
    homes, random = generate_homes(count, seed), np.random.default_rng(seed)
    extras = {}
    for number in range(300 - homes.shape[1]):
        kinds = [f"kind {letter}" for letter in "abcdefghijklmnopqrstuvwxyz"[: 2 + number % 24]]
        cells = random.normal(50, 10, count).round(2) if number % 5 else random.choice(kinds, count)
        extras[f"trait_{number}"] = pd.Series(cells).mask(random.random(count) < 0.1)
    return homes.join(pd.DataFrame(extras))


def with_prose(count: int, seed: int, _: Path, characters: int = USUAL_CHARACTERS) -> pd.DataFrame:
    ads, random = generate_town(count, seed)[:count], np.random.default_rng(seed)
    return ads.assign(description=[_lengthened(text, characters, random) for text in ads["description"]])


def with_photos(count: int, seed: int, folder: Path, each: int = 5, size: tuple = PORTAL_PHOTO) -> pd.DataFrame:
    random = np.random.default_rng([seed, count, each])
    paths = [[folder / f"{row}-{number}.jpg" for number in range(each)] for row in range(count)]
    for path in (path for of_ad in paths for path in of_ad):
        # A large photo is slow to make, so a few are copied, with an ending that keeps each from the others' cache.
        is_large = size == PHONE_PHOTO
        path.write_bytes(_large_photo(random.integers(4)) + random.bytes(8) if is_large else _photo(size, random))
    return with_prose(count, seed, folder).assign(photos=["|".join(map(str, of_ad)) for of_ad in paths])


KINDS: dict[str, Callable[[int, int, Path], pd.DataFrame]] = {
    "plain": plain,
    "wide": wide,
    "prose": with_prose,
    "long": partial(with_prose, characters=LONG_CHARACTERS),
    "town": lambda count, seed, folder: generate_town(count, seed, folder)[:count],
    "photos": with_photos,
    "12-megapixel": partial(with_photos, size=PHONE_PHOTO),
    "40-photos": partial(with_photos, each=40),
}


def _lengthened(text: str, characters: int, random: np.random.Generator) -> str:
    words, chances = _vocabulary("en" if text[0].isascii() else "el")
    drawn = words[np.searchsorted(chances, random.random(characters // 4))].tolist()
    sentences = (" ".join(drawn[start : start + 12]).capitalize() for start in range(0, len(drawn), 12))
    return f"{text} {'. '.join(sentences)}"[:characters]


@cache
def _vocabulary(language: str) -> tuple[np.ndarray, np.ndarray]:
    """The words of ads, then made-up ones, by Zipf's law: as in a real market, new words never stop coming."""
    text = re.sub(r"\(\w+=\w+\)|\b[A-Z]{3,}", " ", (SENTENCES / f"{language}.txt").read_text(encoding="utf-8"))
    real = pd.Series(re.findall(r"[^\W\d_]+", text.lower())).value_counts().index.tolist()
    pairs = np.random.default_rng(0).choice(real, (WORDS_IN_ALL - len(real), 2)).tolist()
    chances = np.cumsum(np.arange(1, WORDS_IN_ALL + 1) ** -1.1)
    return np.array([*real, *(first[:4] + second[-4:] for first, second in pairs)]), chances / chances[-1]


@cache
def _large_photo(seed: int) -> bytes:
    return _photo(PHONE_PHOTO, np.random.default_rng(seed))


def _photo(size: tuple, random: np.random.Generator) -> bytes:
    """With grain, so that the file is as large and as slow to decode as a camera's."""
    room = np.array(draw_room(random.random() < 0.5, random.random() < 0.5, random).resize(size, Image.Resampling.BOX))
    content = io.BytesIO()
    Image.fromarray(np.minimum(room, 235) + _grain(size)).save(content, "JPEG", quality=90)
    return content.getvalue()


@cache
def _grain(size: tuple) -> np.ndarray:
    return np.random.default_rng(0).integers(20, size=(*size[::-1], 1), dtype=np.uint8)
