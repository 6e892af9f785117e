"""From a table of ads to the homes that a model learns from: screened, read, and each counted once."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.errors import InputError
from multimodal_avm.evidence import carried
from multimodal_avm.facts.extractor import FactExtractor, Reading
from multimodal_avm.features.featurizer import Features, days_of
from multimodal_avm.features.inputs import AS_WORDED, Inputs
from multimodal_avm.ingest import Market, basis_of, choose_market, mend_places, source_of
from multimodal_avm.link import Links, merge_homes
from multimodal_avm.model.flags import flagged_out
from multimodal_avm.model.intervals import homes_needed
from multimodal_avm.model.leakage import find_leaks
from multimodal_avm.model.members import bearings
from multimodal_avm.model.record import changes_table
from multimodal_avm.model.trees import Trees
from multimodal_avm.reasons import briefly, unpacked

MAX_RATIO = 10
_CLASSIFIER = {"objective": "binary", "rounds": 60, "num_leaves": 8, "min_data_in_leaf": 20, "learning_rate": 0.1}


MIN_HOMES = 20
MAX_COLUMNS = 1000

log = logging.getLogger(__name__)


def row_weights(listings: pd.DataFrame, column: str | None) -> np.ndarray:
    """An empty cell counts as the usual weight."""
    if column is None:
        return np.ones(len(listings))
    source = source_of(listings)
    if column not in listings or listings[column].dtype != float or listings[column].isna().all():
        raise InputError(f"{source}: `model.weight_column` is {column!r}, but no column of numbers has that name")
    cells = listings[column]
    if (cells <= 0).any():
        bad = listings[cells <= 0].iloc[0]
        raise InputError(
            f"{source}: listing {bad['listing_id']}: {column}: a weight must be above 0, not {bad[column]:g}"
        )
    return cells.fillna(cells.median()).to_numpy()


def mix_weights(homes: Features, target: Features, seed: int) -> np.ndarray:
    """How much likelier each home is among the target's than among its own, by a cross-fitted classifier."""
    both = np.vstack([np.hstack([side.numbers, bearings(side), side.categories]) for side in (homes, target)])
    is_target = np.arange(len(both)) >= len(homes)
    fold, chances = np.random.default_rng(seed).integers(3, size=len(both)), np.zeros(len(both))
    for left_out in (fold == k for k in range(3)):
        chances[left_out] = Trees.fit(both[~left_out], is_target[~left_out], None, _CLASSIFIER).predict(both[left_out])
    odds = (chances / (1 - chances).clip(1e-6))[~is_target]
    return (odds * len(homes) / len(target)).clip(1 / MAX_RATIO, MAX_RATIO)


@dataclass
class TrainingSet:
    market: Market
    ignored: dict[str, str]  # column to why
    extractor: FactExtractor
    reading: Reading  # of the ads that passed the screen
    links: Links
    homes: pd.DataFrame  # those that teach, merged; `row` is each one's latest ad
    positions: np.ndarray  # for each linked home its row in `homes`, or -1 if it is flagged
    weights: np.ndarray
    changes: pd.DataFrame
    unusable_ads: int  # left out, though not for lack of a price

    @classmethod
    def of(cls, listings: pd.DataFrame, encoders: Encoders) -> "TrainingSet":
        config = encoders.config
        market = choose_market(listings, config)
        passed = market.left_out == ""
        ads = mend_places(listings)[passed].reset_index(drop=True)
        _check_count(len(ads), listings, config)
        weights, ignored = row_weights(ads, config.model.weight_column), _ignored_columns(ads, config)
        ads = pd.DataFrame(ads.drop(columns=list(ignored)))

        extractor, reading, links = FactExtractor.fit(ads, encoders)
        basis = basis_of(listings, market.deal, config)
        links = links.by_offer(days_of(ads), are_sales=basis == "sales")
        flagged = flagged_out(reading.facts.table, links.homes, market.deal)
        homes = merge_homes(ads.assign(price=ads["price"].where(flagged == "")), links, reading.photo_results)
        taught = np.flatnonzero(homes["price"].notna())
        positions = pd.Index(taught).get_indexer(homes.index)
        homes = homes.iloc[taught].reset_index(drop=True)
        for why, count in flagged[flagged != ""].value_counts().items():
            log.info("left out %d of %d ads: %s", count, len(listings), why)
        log.info("%d ads are %d homes to learn from", len(ads), len(homes))
        _check_count(len(homes), listings, config)

        doubted = ads[ads[schema.DOUBTS] != ""]
        changes = changes_table(
            (listings["listing_id"][~passed], "row", "left out: " + market.left_out[~passed]),
            (ads["listing_id"][flagged != ""], "row", "left out: " + flagged[flagged != ""]),
            (
                doubted["listing_id"],
                "cell",
                doubted[schema.DOUBTS].map(lambda cell: f"emptied: {briefly(unpacked(cell))}"),
            ),
        )
        is_unusable = ~passed & (listings["price"].notna() | (listings[schema.REJECTED] != ""))
        unusable, weights = int(is_unusable.sum() + (flagged != "").sum()), weights[homes["row"]]
        return cls(market, ignored, extractor, reading, links, homes, positions, weights, changes, unusable)

    def read(self, listings: pd.DataFrame, encoders: Encoders) -> Reading:
        """Other ads, as these were read."""
        return self.extractor.transform(listings.drop(columns=list(self.ignored), errors="ignore"), encoders)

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
            f"{source_of(listings)}: a model with {100 * config.score.level:g}% intervals needs "
            f"at least {needed} different homes with a price, and there are {count}"
        )


def _ignored_columns(ads: pd.DataFrame, config: Config) -> dict[str, str]:
    settings, source = config.model, source_of(ads)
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
    found = find_leaks(ads.drop(columns=list(ignored)), settings.keep)
    for name, why in found.items():
        log.info("left out the column %r: %s (`model.keep` keeps it)", name, why)
    return ignored | found


def with_appraised(homes: pd.DataFrame, ads: pd.DataFrame, reading: Reading, positions: np.ndarray) -> pd.DataFrame:
    """The inputs of training's merged homes, in which a correction of any one ad outranks all its reposts.

    `positions` gives each ad's row in `homes`, or -1.
    """
    homes = homes.copy()
    for row, word in carried(reading.listings).items():
        columns = homes.columns.intersection([*word, *(name + AS_WORDED for name in word)])
        for column in columns if positions[row] >= 0 else ():
            homes.loc[positions[row], column] = ads[column].iat[row]
    return homes
