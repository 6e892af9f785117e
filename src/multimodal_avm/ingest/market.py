"""Which ads a model may learn from: one deal, one currency, prices that are prices, and places that fit.

These checks compare a row with the others and look at its price, so they serve training and `check`, never scoring.
"""

import logging
import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.cells import fold, sample_of
from multimodal_avm.ingest.conventions import conventions_of, source_of
from multimodal_avm.ingest.headers import named_in_part
from multimodal_avm.ingest.registers import basis_of, other_lots, shared_prices
from multimodal_avm.ingest.words import patterns
from multimodal_avm.reasons import unpacked

log = logging.getLogger(__name__)

_MAIN_SHARE = 0.8
_ENOUGH = 30
_TYPED_AT_RANDOM = [int("123456789"[:n]) for n in range(5, 10)] + [int("1" * n) for n in range(5, 10)]
_ALL_NINES = [10**n - 1 for n in range(1, 13)]
# Currencies whose unit is worth roughly a euro, so that a price's size says what it is for.
_LIKE_THE_EURO = ("EUR", "USD", "GBP", "CHF", "AUD", "CAD", "NZD")
# What such a market's middle home sells for, and the most that a m² of it does.
_USUAL_SALE, _DEAREST_M2 = (30_000, 3e6), 25_000
_OTHER_SCRIPT = re.compile(r"[^\W\0-\u03ff\u1f00-\u21ff]{2}")  # than Latin or Greek
_DEAL_PHRASES, _DEALS = patterns("cells.deal_phrases"), patterns("cells.deals")
_ENOUGH_PLACED = 10


@dataclass
class Market:
    deal: str | None
    currency: str | None
    left_out: pd.Series
    """For each row, why it must not be trained on, or ""."""


def choose_market(listings: pd.DataFrame, config: Config) -> Market:
    try:
        market = screen(listings, config)
    except InputError as error:
        raise InputError(f"{source_of(listings)}: {error}") from error
    for why, count in market.left_out[market.left_out != ""].value_counts().items():
        log.info("left out %d of %d ads: %s", count, len(listings), why)
    if market.deal == "rent" and "deal" not in listings and not config.read.deal:
        log.info("the prices are taken to be rents; if they are not, set `read.deal`")
    elif market.deal is None:
        log.info("nothing shows whether the prices are rents or sale prices; `read.deal` can say")
    return market


def screen(listings: pd.DataFrame, config: Config) -> Market:
    price = _prices(listings)
    area = listings["area_m2"].to_numpy() if "area_m2" in listings else np.full(len(price), np.nan)
    level = np.log(price / np.where(np.isnan(area), np.nanmedian(area) if np.isfinite(area).any() else 1, area))
    left_out = np.full(len(price), "", object)
    usable = np.ones(len(price), bool)

    def leave(rows: np.ndarray, why: str) -> None:
        left_out[rows & usable] = why
        usable[rows] = False
        if not usable.any():
            raise InputError(f"no ad is left to learn from; the last were left out for this: {why}")

    if len(listings) and (listings[schema.REJECTED] != "").all():
        raise InputError(f"no row can be read; in the first, {unpacked(listings[schema.REJECTED].iloc[0])[0]}")
    leave((listings[schema.REJECTED] != "").to_numpy(), "the row can't be read")
    leave(np.isnan(price), "no price, or a price on request")
    if basis_of(listings, None, config) == "sales":
        leave(other_lots(listings), "not a home")
        is_unsaid = _labels(listings, "partial_ownership").isna().to_numpy()
        leave(is_unsaid & (is_unsaid[usable].mean() < 0.05), "it does not say what is sold, as the others do")
        leave(shared_prices(listings), "one price for several lots of a deed")
    leave(
        np.isin(price, _TYPED_AT_RANDOM) | ((price <= 1) & (np.nanquantile(price, 0.9) > 1000)), "a placeholder price"
    )
    currencies = _labels(listings, "currency")
    currency = _choose("currency", currencies[usable], config.read.currency)
    leave((currencies.notna() & (currencies != currency)).to_numpy(), f"not in {currency}")

    deals = _labels(listings, "deal")
    if (line := _line_between_deals(level[usable], price[usable])) is not None:
        deals = deals.fillna(pd.Series(np.where(level < line, "rent", "sale"), index=deals.index))
    deal = _choose("deal", deals[usable], config.read.deal)
    leave((deals.notna() & (deals != deal)).to_numpy(), f"not for {deal}")
    deal = deal or _deal_by_words(listings)
    said_to_be_rents = deal == "rent"
    deal = deal or _deal_by_size(listings, price[usable], area[usable], currency)

    low, high = _far_out(level, np.log(price), np.isnan(area), usable)
    leave((low | high) & np.isin(price, _ALL_NINES), "a placeholder price")
    leave(low, "far too cheap: a price per m² or a placeholder" + " or a rent" * (deal != "rent"))
    leave(high, "far too dear: " + ("a sale among rents" if deal == "rent" else "a slip or another currency"))
    if config.read.price_per is None and not said_to_be_rents and _is_per_m2(price[usable], area[usable]):
        raise InputError(
            'the prices don\'t rise with the area, and look like prices per m²; set `read.price_per` to "m2" or "home" '
            "in a config file"
        )
    return Market(deal, currency, pd.Series(left_out, index=listings.index, dtype="str"))


def _prices(listings: pd.DataFrame) -> np.ndarray:
    found = conventions_of(listings)
    if questions := [question for name, question in found.questions.items() if name not in listings]:
        raise InputError(". Also, ".join(questions))
    if "price" not in listings:
        headers = ", ".join(map(repr, [*found.dropped, *found.columns][:30]))
        raise InputError(f'no price column among {headers}; name it under [read.columns], as "your header" = "price"')
    return listings["price"].to_numpy()


def _labels(listings: pd.DataFrame, name: str) -> pd.Series:
    return listings[name] if name in listings else pd.Series(None, index=listings.index, dtype="str")


def _choose(name: str, stated: pd.Series, wanted: str | None) -> str | None:
    counts = stated.value_counts()
    if wanted or counts.empty:
        return wanted
    if counts.iloc[0] < _MAIN_SHARE * counts.sum():
        mix = ", ".join(f'{count} "{value}"' for value, count in counts.items())
        raise InputError(
            f"a model learns one {name}, and the ads have {mix}; set `read.{name}` to one in a config file"
        )
    return str(counts.index[0])


def _line_between_deals(level: np.ndarray, price: np.ndarray) -> float | None:
    """Rents and sales lie about 200 times apart with nothing between, which no one market's prices do."""
    low, high = np.quantile(level, [0.1, 0.9])
    line = (low + high) / 2
    is_split = high - low > np.log(50) and np.mean(np.abs(level - line) < (high - low) / 8) < 0.03
    is_varied = min(len(np.unique(price[side])) for side in (level < line, level >= line)) > 3
    return line if is_split and is_varied else None


def _deal_by_words(listings: pd.DataFrame) -> str | None:
    sample = listings.iloc[:: max(1, len(listings) // 300)]
    openings = [fold(text[:150]) for name in schema.PROSE if name in sample for text in sample[name].dropna()]
    paths = [fold(url[:300]).split("/", 3)[-1].replace("-", " ") for url in _labels(sample, "url").dropna()]
    counts = {
        deal: sum(bool(re.search(f"(?<![a-z]){words}", text)) for text in (*openings, *paths))
        + sum(bool(re.search(f"(?:^|/){_DEALS[deal]}/", path)) for path in paths)
        for deal, words in _DEAL_PHRASES.items()
    }
    deal = max(counts, key=lambda deal: counts[deal])
    return deal if counts[deal] > max(0.2 * len(sample), _MAIN_SHARE * sum(counts.values())) else None


def _deal_by_size(listings: pd.DataFrame, price: np.ndarray, area: np.ndarray, currency: str | None) -> str | None:
    if currency not in (None, *_LIKE_THE_EURO):
        return None
    measured = ~np.isnan(area)
    per_m2 = np.median(price[measured] / area[measured]) if measured.any() else np.median(price) / 100
    is_money = bool(currency) or "currency" in conventions_of(listings).from_price
    if per_m2 > 150:
        # A rent in yen or rupees is as large as a sale price in euros.
        is_usual = _USUAL_SALE[0] <= np.median(price) <= _USUAL_SALE[1] and per_m2 < _DEAREST_M2
        is_sold = conventions_of(listings).basis == "sales"
        return "sale" if currency or is_sold or (is_usual and not _is_foreign(listings)) else None
    # Bare or smaller numbers are as likely to be sale prices in thousands or ten-thousands.
    return "rent" if is_money and 5 < per_m2 < 100 and np.median(price) >= 300 else None


def _is_foreign(listings: pd.DataFrame) -> bool:
    """Whether the price's header or the file's script points to a country whose money may be unlike the euro."""
    headers = {name: header for header, name in conventions_of(listings).columns.items()}
    texts = [list(headers.values()), *(sample_of(cells) for _, cells in listings.items() if cells.dtype == "str")]
    is_in_other_script = any(2 * sum(map(bool, map(_OTHER_SCRIPT.search, cells))) > len(cells) for cells in texts)
    return is_in_other_script or "price" not in named_in_part(headers.get("price", "price"))


def _far_out(
    level: np.ndarray, log_price: np.ndarray, no_area: np.ndarray, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Prices too low and too high to be this market's. The price itself must be off, so a wrong area is not blamed."""
    away = level - np.median(level[usable])
    spread = 1.48 * np.median(np.abs(away[usable]))
    limit = np.where(no_area, np.log(40), np.clip(5 * spread, np.log(12), np.log(40)))
    price_away = log_price - np.median(log_price[usable])
    return (away < -limit) & (price_away < -np.log(4)), (away > limit) & (price_away > np.log(10))


def _is_per_m2(price: np.ndarray, area: np.ndarray) -> bool:
    measured = ~np.isnan(area)
    x, y = np.log(area[measured]), np.log(price[measured])
    if len(x) < _ENOUGH or x.std() < 0.15 or not 300 < np.median(price) < 25_000:
        return False
    slope = np.cov(x, y)[0, 1] / x.var(ddof=1)
    error = (y - slope * x).std() / (x.std() * np.sqrt(len(x)))
    return bool(slope + 2 * error < 0.2)


def mend_places(listings: pd.DataFrame) -> pd.DataFrame:
    """The listings with plainly swapped coordinates swapped back."""
    swapped = swapped_coordinates(listings)
    if not swapped.any():
        return listings
    log.info("swapped back the latitude and longitude of %d of %d ads", swapped.sum(), len(listings))
    lat, lon = listings["lat"], listings["lon"]
    return listings.assign(lat=lat.mask(swapped, lon), lon=lon.mask(swapped, lat))


def swapped_coordinates(listings: pd.DataFrame) -> np.ndarray:
    """Far from all the others as given, and among them the other way round."""
    away, away_if_swapped, reach = _distances(listings)
    return (away > max(3 * reach, 1)) & (away_if_swapped < 2 * reach) & (away > 5 * away_if_swapped)


def stray_coordinates(listings: pd.DataFrame) -> np.ndarray:
    away, _, reach = _distances(listings)
    return (away > max(10 * reach, 1)) & ~swapped_coordinates(listings)


def stray_postcodes(listings: pd.DataFrame) -> np.ndarray:
    """A pair seen at most twice, of a district and a postcode that each belong nearly wholly with another."""
    if not {"postcode", "district"} <= set(listings):
        return np.zeros(len(listings), bool)
    places = pd.DataFrame({"postcode": listings["postcode"], "district": listings["district"].str.lower(), "pair": 1})
    places = places.dropna()
    places["pair"] = places.groupby(["postcode", "district"])["pair"].transform("size")
    stray = places["pair"] <= 2
    for name in ("postcode", "district"):
        pairs = places.groupby(name)["pair"]
        main = pairs.transform("max")
        stray &= (main >= _ENOUGH_PLACED) & (main >= 0.9 * pairs.transform("size"))
    return stray.reindex(listings.index, fill_value=False).to_numpy()


def _distances(listings: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, float]:
    """Degrees from the middle of the market, as given and if swapped, and the distance that holds most ads."""
    if "lat" not in listings or listings["lat"].count() < _ENOUGH_PLACED:
        return np.zeros(len(listings)), np.zeros(len(listings)), 0.0
    points = listings[["lat", "lon"]].to_numpy()
    middle = np.nanmedian(points, axis=0)
    away, away_if_swapped = (np.hypot(*(way - middle).T) for way in (points, points[:, ::-1]))
    return away, away_if_swapped, max(float(np.nanquantile(np.minimum(away, away_if_swapped), 0.9)), 0.1)
