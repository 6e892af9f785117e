"""Sums up an ad's photos: numbers for the value model, and claims for the evidence table.

Photos arrive distinct and in the order of their content, so neither a repeat nor the ad's own order can move a sum.
"""

import numpy as np
import pandas as pd
from scipy import sparse

from multimodal_avm.evidence import Claim, evidence_table
from multimodal_avm.photos.heads import ROOMS, PhotoHeads, window_material

# Kitchens and bathrooms cost the most to renew, so they say the most about a home's condition.
ROOM_WEIGHTS = {"kitchen": 1.25, "bathroom": 1.25, "bedroom": 1, "living": 1, "exterior": 1, "other": 0.5}
SAME_SHOT = 0.98  # a cosine: above it, one photo is another saved again or stamped
AVERAGED = ("renovation", "modern_frames", "aluminium", "double_glazing", "lighting", "damage", "quality")

CLAIM_FROM = 0.7
# The heads weigh old and modern frames evenly, but ads show about six modern windows for each old one.
MODERN_ODDS = 6


def copy_shares(rows: np.ndarray, embeddings: np.ndarray) -> np.ndarray:
    """Each photo's share of its shot: 1, or a half if its ad has a near copy of it. `rows` is sorted."""
    ads = np.split(embeddings, np.flatnonzero(np.diff(rows)) + 1)
    return np.concatenate([1 / np.maximum((ad @ ad.T > SAME_SHOT).sum(axis=1), 1) for ad in ads])


def embedding_weights(rows: np.ndarray, shares: np.ndarray, chance: pd.DataFrame) -> np.ndarray:
    """Each photo's part in its ad's embedding. A plan or a logo counts only when there is little else."""
    weights = shares * (0.05 + chance["place"].fillna(1).to_numpy())
    return weights / np.bincount(rows, weights)[rows]


def room_weights(rows: np.ndarray, shares: np.ndarray, chance: pd.DataFrame) -> np.ndarray:
    """Each photo's say in its ad's condition. Four photos of one kind of room count as two."""
    weights = np.zeros(len(rows))
    for room, weight in ROOM_WEIGHTS.items():
        part = shares * chance[room].fillna(1 / len(ROOMS)).to_numpy()
        weights += weight * part / np.sqrt(np.maximum(np.bincount(rows, part)[rows], 1))
    return weights


def ad_means(rows: np.ndarray, weights: np.ndarray, values: np.ndarray, ads: int) -> np.ndarray:
    """The weighted mean of each ad's rows of `values`; NaN for an ad with no weight."""
    spread = sparse.csr_array((weights.astype(values.dtype), (rows, np.arange(len(rows)))), shape=(ads, len(rows)))
    totals = np.bincount(rows, weights, ads)
    means = spread @ values
    means /= np.where(totals > 0, totals, np.nan)[:, None].astype(values.dtype)
    return means


def summarise(rows: np.ndarray, shares: np.ndarray, chance: pd.DataFrame, ads: int) -> pd.DataFrame:
    def mean(values: pd.Series, weights: np.ndarray) -> np.ndarray:
        return ad_means(rows, weights * values.notna().to_numpy(), values.fillna(0).to_numpy()[:, None], ads)[:, 0]

    say = room_weights(rows, shares, chance)
    summary = pd.DataFrame({cue: mean(chance[cue], say) for cue in AVERAGED})
    for room in ("kitchen", "bathroom"):
        summary[f"{room}_renovation"] = mean(chance["renovation"], shares * (chance[room] > 0.5).to_numpy())
    by_ad = chance.groupby(rows)
    summary["worst_renovation"] = by_ad["renovation"].min()
    summary["best_renovation"] = by_ad["renovation"].max()
    summary["worst_damage"] = by_ad["damage"].max()
    for kind in ("exterior", "floor_plan", "render"):
        summary[f"{kind}_share"] = mean(chance[kind], shares)
    summary["count"] = pd.Series(shares).groupby(rows).sum()
    return summary.round(4).add_prefix("photo_")


def photo_evidence(summary: pd.DataFrame, photos: pd.DataFrame, heads: PhotoHeads) -> pd.DataFrame:
    """What each ad's photos together make likely, each claim with the photo that shows it best."""
    modern = summary["photo_modern_frames"]
    modern = MODERN_ODDS * modern / (MODERN_ODDS * modern + 1 - modern)
    material, material_confidence = window_material(modern, summary["photo_aluminium"])
    renovated, damaged = summary["photo_renovation"], summary["photo_damage"]
    shown = {name: photos["windows_confidence"].where(photos["windows"] == name) for name in material.dropna().unique()}
    # The field, its value, each ad's confidence in it, and how well each photo shows it.
    candidates = [
        ("condition", "good", renovated * (1 - damaged), photos["renovation_score"]),
        ("condition", "needs_work", (1 - renovated) * damaged, photos["damage_score"]),
        *(("windows", name, material_confidence.where(material == name), shown[name]) for name in sorted(shown)),
    ]
    if "double_glazing" in heads.refined:  # panes are too thin to see: only ads' labels can show what goes with them
        double = summary["photo_double_glazing"]
        for name, confidence in (("double", double), ("single", 1 - double)):
            candidates.append(
                ("glazing", name, confidence, photos["glazing_confidence"].where(photos["glazing"] == name))
            )
    claims = []
    for field, value, confidence, clarity in candidates:
        clearest = photos.loc[clarity.dropna().groupby(photos["row"]).idxmax(), ["row", "path"]]
        sure = confidence.to_numpy()
        claims += [
            Claim(row, field, value, round(sure[row], 4), "photo", photo=path)
            for row, path in clearest.itertuples(index=False)
            if sure[row] >= CLAIM_FROM
        ]
    return evidence_table(sorted(claims, key=lambda claim: claim.row))
