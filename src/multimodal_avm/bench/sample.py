"""The ads that a study is of: screened, read once, and linked, so that splits can keep a home on one side."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import Config
from multimodal_avm.encoders import Encoders
from multimodal_avm.facts.extractor import FactExtractor
from multimodal_avm.features.encodings import Locator
from multimodal_avm.features.featurizer import MIN_ADS, days_of
from multimodal_avm.features.inputs import ENERGY, Inputs
from multimodal_avm.frames import vector_columns
from multimodal_avm.ingest import choose_market, mend_places
from multimodal_avm.link import link_listings
from multimodal_avm.model.pipeline import digest
from multimodal_avm.space import City, load_city

LARGE = 5000  # homes


@dataclass
class Sample:
    """Only splits and the report use what is learned here from all the ads. Each fold reads its own afresh."""

    ads: pd.DataFrame  # those with a believable price, earliest first
    rows: np.ndarray  # of each in the user's table
    left_out: dict[str, int]  # why, and how many
    deal: str | None
    currency: str | None
    table: pd.DataFrame  # each ad's facts and other inputs
    channels: list[str]  # those of `text`, `photos`, `space` and `energy` that the ads have
    homes: np.ndarray
    families: np.ndarray  # homes, joined with those that may be their reposts
    points: np.ndarray  # km east and north; NaN without coordinates
    days: np.ndarray
    city: City | None
    digest: str

    @classmethod
    def of(cls, listings: pd.DataFrame, encoders: Encoders) -> "Sample":
        config = encoders.config
        market = choose_market(listings, config)
        order = listings.reindex(columns=["date", "listing_id"]).sort_values(["date", "listing_id"]).index.to_numpy()
        rows = order[(market.left_out == "").to_numpy()[order]]
        ads = mend_places(listings).iloc[rows].reset_index(drop=True)

        reading = FactExtractor().transform(ads.drop(columns=switched_off(config), errors="ignore"), encoders)
        links = link_listings(reading.listings, reading.prose.texts, reading.photo_results, config)
        city = load_city(config.model.space) if config.model.space else None
        table = Inputs.of(reading).in_city(city, config.space).table
        locator = Locator.fit(table, {})
        has = {
            "text": sum(map(bool, reading.prose.texts)) >= MIN_ADS,
            "photos": reading.photo_results.photos["row"].nunique() >= MIN_ADS,
            "space": locator is not None,
            "energy": table[ENERGY].nunique() > 1,
        }
        cells = pd.util.hash_pandas_object(ads.select_dtypes(["number", "datetime", "str"])).to_numpy()
        photos = pd.util.hash_pandas_object(reading.photo_results.photos[["row", "digest"]]).to_numpy()
        return cls(
            ads=ads,
            rows=rows,
            left_out=market.left_out[market.left_out != ""].value_counts().to_dict(),
            deal=market.deal,
            currency=market.currency,
            table=table,
            channels=[name for name, present in has.items() if present],
            homes=links.homes,
            families=links.families,
            points=locator.project(table) if locator else np.full((len(ads), 2), np.nan),
            days=days_of(ads),
            city=city,
            digest=digest(
                list(ads), cells, photos, *vector_columns(ads).values(), encoders.text_spec, encoders.photo_spec
            ),
        )

    @property
    def prices(self) -> np.ndarray:
        return self.ads["price"].to_numpy()

    @property
    def is_large(self) -> bool:
        return bool(self.homes.max() >= LARGE)

    def first_ads(self, among: np.ndarray | None = None) -> np.ndarray:
        """One ad of each home, so that a home counts once: its earliest of these."""
        rows = np.arange(len(self.ads)) if among is None else np.flatnonzero(among)
        return np.sort(rows[np.unique(self.homes[rows], return_index=True)[1]])


def switched_off(config: Config) -> list[str]:
    """The columns of prose and photos that the settings leave unread."""
    switches = dict.fromkeys(schema.PROSE, config.model.text) | {"photos": config.model.photos}
    return [column for column, switch in switches.items() if switch == "off" or column in config.model.drop]
