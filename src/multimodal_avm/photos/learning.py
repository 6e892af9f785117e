"""Teaches the heads: from the prompted model if the backbone has no prompts, and then from the ads' weak labels."""

import logging

import numpy as np
import pandas as pd

from multimodal_avm.encoders import Encoders
from multimodal_avm.photos.heads import CUES, OUTPUTS, SCENES, PhotoHeads, head_inputs, heads_of, probabilities
from multimodal_avm.photos.reading import PhotoResults
from multimodal_avm.photos.summary import ad_means, copy_shares, room_weights

# For each cue, the facts that speak to it, and the answer from 0 to 1 that each value suggests.
SUGGESTED: dict[str, dict[str, dict[str, float]]] = {
    "renovation": {
        "renovation": {"full": 0.9, "partial": 0.4, "none": 0.1},
        "condition": {"new": 1, "good": 0.6, "needs_work": 0, "unfinished": 0},
    },
    "damage": {"renovation": {"full": 0}, "condition": {"new": 0, "good": 0, "needs_work": 0.6, "unfinished": 0.6}},
    "modern_frames": {
        "windows": {"wood": 0, "pvc": 1, "aluminium": 1},
        "glazing": {"single": 0, "double": 1, "triple": 1},
    },
    "aluminium": {"windows": {"pvc": 0, "aluminium": 1}},
    "double_glazing": {"glazing": {"single": 0, "double": 1, "triple": 1}},
}
RECENT_YEARS = 8

MAX_EXAMPLES = 20_000
MIN_ADS = 30
MIN_MINORITY = 8
PENALTIES = np.geomspace(3e-3, 30, 9)
# A refined head must beat the one it replaces by this many standard errors, as the best of several penalties is taken.
MARGIN = 1.5

log = logging.getLogger(__name__)


def weak_labels(facts: pd.DataFrame) -> pd.DataFrame:
    """One row an ad and one column a cue; NaN where the ad says nothing."""
    labels = {}
    for cue, fields in SUGGESTED.items():
        votes = facts.reindex(columns=list(fields)).apply(lambda fact: fact.map(fields[fact.name])).astype(float)  # noqa: B023
        if cue == "renovation":
            renewed = facts.reindex(columns=["year_built", "renovation_year"]).astype(float).max(axis=1)
            # Recent beside the other ads, as the table may be years old; one mistyped year must not decide.
            votes["recent"] = np.where(renewed >= renewed.quantile(0.98) - RECENT_YEARS, 0.9, np.nan)
        labels[cue] = votes.mean(axis=1)
    return pd.DataFrame(labels)


def learn_photos(photo_results: PhotoResults, facts: pd.DataFrame, encoders: Encoders, seed: int) -> PhotoHeads | None:
    """`photo_results` is as read without heads. Gives None if it has no photos."""
    if photo_results.photos.empty:
        return None
    heads = heads_of(encoders.photo.spec) or distil(photo_results, seed)
    return refine(heads, photo_results, weak_labels(facts), seed)


def distil(photo_results: PhotoResults, seed: int) -> PhotoHeads:
    """Heads on the photos' embeddings that copy the verdicts it was given."""
    heads = PhotoHeads.untaught(photo_results.embeddings.shape[1])
    judged = _sample(
        np.flatnonzero(~np.isnan(photo_results.logits).any(axis=1) & ~photo_results.photos["digest"].duplicated()), seed
    )
    if len(judged) >= MIN_ADS:
        inputs = head_inputs(photo_results.embeddings[judged], photo_results.thumbnails[judged])[:, :-1]
        heads.weights = _ridge(inputs, photo_results.logits[judged])[0]
    elif len(judged):
        log.warning("%d photos are too few to teach this backbone's heads, so they will abstain", len(judged))
    return heads


def refine(heads: PhotoHeads, photo_results: PhotoResults, labels: pd.DataFrame, seed: int) -> PhotoHeads:
    """An ad is a bag of photos: its label is fitted by the weighted mean of those that can show the cue."""
    rows = photo_results.photos["row"].to_numpy()
    # Reposts would vouch for each other when one is left out, so a photo counts only in its first ad.
    says = weights_by_cue(photo_results) * ~photo_results.photos["digest"].duplicated().to_numpy()[:, None]
    weights, refined = heads.weights.copy(), dict(heads.refined)
    for cue, label in labels.items():
        head, say = OUTPUTS.index(cue), says[:, CUES.index(cue)]
        ads = _sample(np.unique(rows[(say > 0) & label.notna().to_numpy()[rows]]), seed)
        answers = label.to_numpy()[ads]
        if len(ads) < MIN_ADS or len(ads) - np.unique(answers, return_counts=True)[1].max() < MIN_MINORITY:
            continue
        used = np.flatnonzero((say > 0) & np.isin(rows, ads))
        inputs = head_inputs(photo_results.embeddings[used], photo_results.thumbnails[used])
        bags = ad_means(np.searchsorted(ads, rows[used]), say[used], inputs, len(ads))
        if (better := _better_head(weights[head], bags.astype(np.float64), answers)) is not None:
            weights[head], refined[cue] = better, len(ads)
            log.info("refined the photo head `%s` on %d ads", cue, len(ads))
    return PhotoHeads(weights, refined)


def weights_by_cue(photo_results: PhotoResults) -> np.ndarray:
    """(photos, cues): each photo's weight in its ad's label, which is nothing where it can't show the cue."""
    rows, chance = photo_results.photos["row"].to_numpy(), probabilities(photo_results.logits)
    shown = chance[list(CUES)].notna().to_numpy() | np.isnan(photo_results.logits[:, len(SCENES) :])
    return shown * room_weights(rows, copy_shares(rows, photo_results.embeddings), chance)[:, None]


def _better_head(head: np.ndarray, bags: np.ndarray, answers: np.ndarray) -> np.ndarray | None:
    """The head plus a ridge fit of what it gets wrong, if that predicts left-out ads better."""
    taught = not np.isnan(head).any()
    before = bags @ head if taught else np.zeros(len(bags))
    slope = max(np.polyfit(before, answers, 1)[0], 0) if before.std() > 1e-6 else 0
    residuals = answers - slope * before
    correction, squared_errors = _ridge(bags[:, :-1], residuals)
    gains = (residuals - residuals.mean()) ** 2 - squared_errors
    if gains.mean() <= MARGIN * gains.std() / np.sqrt(len(gains)):
        return None
    if not taught:
        return 4 * (correction - 0.5 * np.eye(1, len(head), len(head) - 1)[0])  # a logit, to first order
    # Sellers mention good news only, so labels may reorder the photos but not shift or stretch the scale.
    better = slope * head + correction
    better *= before.std() / (bags @ better).std()
    better[-1] += before.mean() - (bags @ better).mean()
    return better


def _ridge(inputs: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Weights, with the bias last, at the penalty that does best leaving one out; and its squared left-out errors."""
    from sklearn.linear_model import RidgeCV  # it takes a second to import, and only training needs it

    ridge = RidgeCV(PENALTIES, store_cv_results=True).fit(inputs.astype(np.float64), targets)
    weights = np.concatenate([ridge.coef_, np.asarray(ridge.intercept_)[..., None]], axis=-1)
    return weights, ridge.cv_results_[..., np.searchsorted(PENALTIES, ridge.alpha_)]


def _sample(positions: np.ndarray, seed: int) -> np.ndarray:
    return np.sort(np.random.default_rng(seed).permutation(positions)[:MAX_EXAMPLES])
