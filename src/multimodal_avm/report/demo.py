"""The page that `mavm demo` ends in."""

from pathlib import Path

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader

from multimodal_avm.files import atomic
from multimodal_avm.model.trained import Trained
from multimodal_avm.report import plots


def write_demo_page(
    ads: pd.DataFrame, evidence: pd.DataFrame, comparables: pd.DataFrame, trained: Trained, path: Path
) -> None:
    """`ads` holds the new ads' own columns beside their explained values."""
    valued = ads[ads["value"].notna()]
    effects = valued.filter(like="effect_").rename(columns=lambda name: name.removeprefix("effect_"))
    effects = effects.loc[:, effects.abs().max() > 0.002 * valued["value"].median()]
    row = valued["description"].str.len().idxmax()
    home = valued.loc[row]
    claims = evidence[(evidence["row"] == row) & evidence["words"].notna()].drop_duplicates("field")
    template = Environment(loader=PackageLoader("multimodal_avm.report"), autoescape=True).get_template("demo.html")
    page = template.render(
        trained_ads=trained.record.ads,
        trained_homes=len(trained.homes),
        new_ads=len(ads),
        seen=ads["seen_in_training"].sum(),
        error=np.abs(valued["value"] / valued["price"] - 1).median(),
        covered=valued["price"].between(valued["low"], valued["high"]).mean(),
        level=trained.score.level,
        values_plot=plots.values_against_prices(valued),
        map_plot=plots.price_map(trained.homes),
        effects_plot=plots.effect_bars(effects.abs().mean(), "Average size of the effect, €"),
        home=home,
        home_plot=plots.effect_bars(effects.loc[row], "Effect on the value, €"),
        claims=claims.to_dict("records"),
        comparables=comparables[comparables["subject_id"] == home["listing_id"]].to_dict("records"),
        money="€{:,.0f}".format,
    )
    with atomic(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
