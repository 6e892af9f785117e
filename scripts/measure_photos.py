"""Measures the photo heads on the model-labelled photos, and against sellers' declared renovation.

python scripts/measure_photos.py DATA [--config FILE]
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.metrics import roc_auc_score

from multimodal_avm.config import load_config
from multimodal_avm.encoders import Encoders
from multimodal_avm.photos.folders import judge_photos

LABELS = Path(__file__).resolve().parents[1] / "tests" / "photos" / "model_labelled.csv"


def report(name: str, truth: pd.Series, chance: pd.Series) -> None:
    given = chance.notna()
    truth, chance = truth[given], chance[given]
    right = (chance > 0.5) == truth
    print(
        f"{name}: {len(given)} photos, abstained {1 - given.mean():.1%}, accuracy {right.mean():.3f}, balanced "
        f"{right.groupby(truth).mean().mean():.3f}, AUC {roc_auc_score(truth, chance):.3f}, "
        f"mean confidence {chance.where(chance > 0.5, 1 - chance).mean():.3f}, {truth.sum()} yes"
    )


def labelled(data: Path, encoders: Encoders) -> None:
    labels = pd.read_csv(LABELS)
    found = judge_photos([str(data / path) for path in labels["path"]], encoders)
    indoors, framed = labels["damage"].notna(), labels["window"].isin(["old", "modern"])
    modern = found["frames_confidence"].where(found["frames"] == "modern", 1 - found["frames_confidence"])
    print(
        f"room: accuracy {(found['room'] == labels['room']).mean():.3f}, confidence {found['room_confidence'].mean():.3f}"
    )
    report("window visible", labels["window"][indoors] != "none", found["window_visible_p"][indoors])
    report("modern frames", labels["window"][framed] == "modern", modern[framed])
    report("bright", labels["lighting"][indoors] == "bright", found["lighting_score"][indoors])
    report("damage", labels["damage"][indoors] == "yes", found["damage_score"][indoors])
    answered = found["windows"].notna().groupby(labels["window"] != "none").mean()
    print(f"window verdicts: on {answered[True]:.1%} of photos with a window, {answered[False]:.1%} of those without")
    print(
        f"condition verdicts on {(~indoors).sum()} plans and outdoor photos: {found['renovation_score'][~indoors].count()}"
    )


def declared(folder: Path, encoders: Encoders) -> None:
    """The rank correlation of an ad's mean score with the level that its seller declared."""
    ads = pd.read_csv(folder / "declared_renovation.csv")
    paths = ads["photos"].str.split("|").explode()
    scores = judge_photos([str(folder / path) for path in paths], encoders)["renovation_score"]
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
    labelled(options.data, chosen)
    declared(options.data / "markets" / "moscow", chosen)
