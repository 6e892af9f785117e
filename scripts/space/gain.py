"""Measures what a city's features take off the mean absolute log error, at random and out of area."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans

from multimodal_avm import schema
from multimodal_avm.avm import AVM
from multimodal_avm.config import load_config
from multimodal_avm.explain.location_score import category_of
from multimodal_avm.ingest import read_listings
from multimodal_avm.space import load_city

AREAS = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ads", type=Path)
    parser.add_argument("city", type=Path)
    parser.add_argument("--deal", choices=["sale", "rent"])
    parser.add_argument("--rows", type=int, default=10**9, help="a sample of the covered ads")
    parser.add_argument("--folds", type=int, default=3)
    arguments = parser.parse_args()
    config = load_config(threads=1, read={"deal": arguments.deal})
    ads, city = read_listings(arguments.ads, config), load_city(arguments.city)
    described = city.describe(ads)
    is_kept = (described["geocode_level"] == "given") & (described["space_reason"] == "") & ads["price"].notna()
    ads = ads[is_kept & (ads["deal"] == arguments.deal if arguments.deal else True)]
    ads = ads.sample(min(arguments.rows, len(ads)), random_state=0)
    space = described.loc[ads.index, city.columns]
    points = city.plane.metres(ads[["lon", "lat"]].to_numpy())
    areas = KMeans(AREAS, n_init=3, random_state=0).fit_predict(points)
    # Ads at one spot may be one home, so they stay on one side.
    spots = np.random.default_rng(0).permutation(len(ads))[ads.groupby(["lat", "lon"]).ngroup()]
    ads = ads.drop(columns=[schema.REJECTED, schema.DOUBTS])
    ads = pd.DataFrame(ads)  # to be read afresh
    blind = ads.drop(columns=[name for name in ads if category_of(name)])
    print(f"{len(ads):,} ads; withheld: {[name for name in ads if name not in blind]}")
    for split, groups, frame, label in (
        ("random", spots, ads, "all columns"),
        ("out of area", areas, ads, "all columns"),
        ("out of area", areas, blind, "location withheld"),
    ):
        folds, errors = groups % arguments.folds, np.zeros((2, len(ads)))
        for error, table in zip(errors, (frame, frame.join(space)), strict=True):
            for fold in range(arguments.folds):
                test = table[folds == fold]
                values = AVM(config).fit(table[folds != fold]).value(test.drop(columns="price"))["value"]
                error[folds == fold] = np.abs(np.log(values.to_numpy() / test["price"].to_numpy()))
        is_valued = ~np.isnan(errors).any(axis=0)
        without, with_space = errors[:, is_valued].mean(axis=1)
        figures = f"{without:.2%} without, {with_space:.2%} with: gain {1 - with_space / without:.1%}"
        print(f"{split}, {label}, {is_valued.sum():,} valued: {figures}", flush=True)


if __name__ == "__main__":
    main()
