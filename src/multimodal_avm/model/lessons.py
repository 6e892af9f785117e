"""From a table of ads to the homes that a model learns from: screened, read, and each counted once."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.facts.reading import Reader, Reading
from multimodal_avm.features.inputs import Inputs
from multimodal_avm.ingest import Market, choose_market, mend_places
from multimodal_avm.link import Links, merge_homes
from multimodal_avm.model.cleaning import changes_table, flagged_out
from multimodal_avm.model.giveaways import find_giveaways
from multimodal_avm.model.intervals import homes_needed
from multimodal_avm.model.overruling import with_appraised
from multimodal_avm.model.weights import row_weights

MIN_HOMES = 20
MAX_COLUMNS = 1000

log = logging.getLogger(__name__)


@dataclass
class Lessons:
    market: Market
    ignored: dict[str, str]  # column to why
    reader: Reader
    reading: Reading  # of the ads that passed the screen
    links: Links
    homes: pd.DataFrame  # those that teach, merged; `row` is each one's latest ad
    positions: np.ndarray  # for each linked home its row in `homes`, or -1 if it is flagged
    weights: np.ndarray
    changes: pd.DataFrame

    @classmethod
    def of(cls, listings: pd.DataFrame, encoders: Encoders) -> "Lessons":
        config = encoders.config
        market = choose_market(listings, config)
        passed = market.left_out == ""
        ads = mend_places(listings)[passed].reset_index(drop=True)
        _check_count(len(ads), listings, config)
        weights, ignored = row_weights(ads, config.model.weight_column), _ignored_columns(ads, config)
        ads = ads.drop(columns=list(ignored))

        reader, reading, links = Reader.learn(ads, encoders)
        flagged = flagged_out(reading.facts.table, links.homes, market.deal)
        homes = merge_homes(ads.assign(price=ads["price"].where(flagged == "")), links, reading.album)
        taught = np.flatnonzero(homes["price"].notna())
        positions = pd.Index(taught).get_indexer(homes.index)
        homes = homes.iloc[taught].reset_index(drop=True)
        log.info("%d ads are %d homes to learn from", len(ads), len(homes))
        _check_count(len(homes), listings, config)

        doubted = ads[ads[schema.DOUBTS] != ""]
        changes = changes_table(
            (listings["listing_id"][~passed], "row", "left out: " + market.left_out[~passed]),
            (ads["listing_id"][flagged != ""], "row", "left out: " + flagged[flagged != ""]),
            (doubted["listing_id"], "cell", "emptied: " + doubted[schema.DOUBTS]),
        )
        return cls(market, ignored, reader, reading, links, homes, positions, weights[homes["row"]], changes)

    @property
    def families(self) -> np.ndarray:
        """For each home, a number that it shares with those that may be its reposts."""
        return np.unique(self.links.families[self.homes["row"]], return_inverse=True)[1]

    @property
    def flagged_rows(self) -> np.ndarray:
        """One ad of each home that teaches nothing."""
        numbers, rows = np.unique(self.links.homes, return_index=True)
        return rows[self.positions[numbers] < 0]

    def inputs(self) -> Inputs:
        """Each home's latest ad, with the median of its ads' areas and places, and its gaps filled from the others."""
        every, numbers = Inputs.of(self.reading), self.links.homes
        inputs, reposted = every.take(self.homes["row"].to_numpy()), np.bincount(numbers)[numbers] > 1
        ads = every.table[reposted].groupby(numbers[reposted])
        noisy = [name for name in ("area_m2", "lat", "lon") if name in every.table]
        medians, firsts = (
            table.reindex(numbers[self.homes["row"]]).reset_index(drop=True)
            for table in (ads[noisy].median(), ads.first())
        )
        inputs.table = inputs.table.assign(**medians.fillna(inputs.table[noisy])).fillna(firsts)
        inputs.table = with_appraised(inputs.table, every.table, self.reading, self.positions[numbers])
        return inputs


def _check_count(count: int, listings: pd.DataFrame, config: Config) -> None:
    needed = max(MIN_HOMES, homes_needed(config.score.level))
    if count < needed:
        raise InputError(
            f"{listings.attrs.get('path', 'the listings')}: a model with {100 * config.score.level:g}% intervals needs "
            f"at least {needed} different homes with a price, and there are {count}"
        )


def _ignored_columns(ads: pd.DataFrame, config: Config) -> dict[str, str]:
    settings, source = config.model, ads.attrs.get("path", "the listings")
    if ads.shape[1] > MAX_COLUMNS:
        raise InputError(f"{source}: it has {ads.shape[1]} columns, and a model takes at most {MAX_COLUMNS}")
    if unknown := [name for name in (*settings.keep, *settings.drop) if name not in ads]:
        raise InputError(f"{source}: the config names the column {unknown[0]!r}, which is not among those read")
    if needed := {"price", "listing_id"} & set(settings.drop):
        raise InputError(f"`model.drop` can't hold {needed.pop()}")
    ignored = dict.fromkeys(settings.drop, "the config drops it")
    for modality, columns in (("text", schema.PROSE), ("photos", ("photos",))):
        if getattr(settings, modality) == "off":
            ignored |= {name: f"`model.{modality}` is off" for name in columns if name in ads}
    if settings.weight_column:
        ignored[settings.weight_column] = "it holds the weights"
    found = find_giveaways(ads.drop(columns=list(ignored)), settings.keep)
    for name, why in found.items():
        log.info("left out the column %r: %s (`model.keep` keeps it)", name, why)
    return ignored | found
