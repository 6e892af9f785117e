"""Measures the photo heads on the model-labelled photos, and against sellers' declared renovation.

python scripts/measure_photos.py DATA [--config FILE]

With a backbone that has no heads in the config, they are first learned from the Moscow training ads, as in training.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from multimodal_avm.config import load_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.facts import field_evidence, resolve
from multimodal_avm.ingest import read_listings
from multimodal_avm.photos import PhotoHeads, learn_photos, read_photos
from multimodal_avm.photos.heads import heads_of
from multimodal_avm.photos.reading import judge_photos
from multimodal_avm.text import read_prose

LABELS = Path(__file__).resolve().parents[1] / "tests" / "photos" / "model_labelled.csv"


def heads_for(market: Path, encoders: Encoders) -> PhotoHeads | None:
    if heads := heads_of(encoders.photo.spec):
        return heads
    ads = read_listings(market / "train.csv")
    facts = resolve(pd.concat([field_evidence(ads), read_prose(ads, encoders).evidence]), len(ads))
    return learn_photos(read_photos(ads, encoders), facts.table, encoders, encoders.config.seed)


def report(name: str, truth: pd.Series, chance: pd.Series) -> None:
    given = chance.notna()
    truth, chance = truth[given], chance[given]
    right = (chance > 0.5) == truth
    print(
        f"{name}: {len(given)} photos, abstained {1 - given.mean():.1%}, accuracy {right.mean():.3f}, balanced "
        f"{right.groupby(truth).mean().mean():.3f}, AUC {roc_auc_score(truth, chance):.3f}, "
        f"mean confidence {chance.where(chance > 0.5, 1 - chance).mean():.3f}, {truth.sum()} yes"
    )


def labelled(data: Path, encoders: Encoders, heads: PhotoHeads | None) -> None:
    labels = pd.read_csv(LABELS)
    found = judge_photos([str(data / path) for path in labels["path"]], encoders, heads)
    indoors, framed = labels["damage"].notna(), labels["window"].isin(["old", "modern"])
    modern = found["frames_confidence"].where(found["frames"] == "modern", 1 - found["frames_confidence"])
    right = found["room"] == labels["room"]
    print(f"room: accuracy {right.mean():.3f}, mean confidence {found['room_confidence'].mean():.3f}")
    report("window visible", labels["window"][indoors] != "none", found["window_visible_p"][indoors])
    report("modern frames", labels["window"][framed] == "modern", modern[framed])
    report("bright", labels["lighting"][indoors] == "bright", found["lighting_score"][indoors])
    report("damage", labels["damage"][indoors] == "yes", found["damage_score"][indoors])
    answered = found["windows"].notna().groupby(labels["window"] != "none").mean()
    print(f"window verdicts: on {answered[True]:.1%} of photos with a window, {answered[False]:.1%} of those without")
    judged = found["renovation_score"][~indoors]
    print(f"condition verdicts on {len(judged)} plans and outdoor photos: {judged.count()}")


def declared(folder: Path, encoders: Encoders, heads: PhotoHeads | None) -> None:
    """The rank correlation of an ad's mean score with the level that its seller declared."""
    ads = pd.read_csv(folder / "declared_renovation.csv")
    paths = ads["photos"].str.split("|").explode()
    scores = judge_photos([str(folder / path) for path in paths], encoders, heads)["renovation_score"]
    ads["score"] = scores.groupby(paths.index).mean().fillna(0.5)
    held_out = ads["listing_id"].isin(pd.read_csv(folder / "test.csv")["listing_id"])
    for name, part in (("all", ads), ("test", ads[held_out])):
        print(f"renovation, {name} {len(part)} ads: rho {part['score'].corr(part['level'], method='spearman'):.3f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--config", type=Path)
    options = parser.parse_args()
    chosen = Encoders(load_config(options.config))
    learned = heads_for(options.data / "markets" / "moscow", chosen)
    labelled(options.data, chosen, learned)
    declared(options.data / "markets" / "moscow", chosen, learned)
