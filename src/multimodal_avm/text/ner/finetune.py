"""Trains the whole text encoder with its head, and scores it beside a head on the frozen encoder."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.encoders.finetuning import Schedule, checkpoint_path, finetune
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.text.mentions import Value, best_mentions
from multimodal_avm.text.ner.examples import Example, Targets
from multimodal_avm.text.ner.fitting import fit_head
from multimodal_avm.text.ner.head import Head
from multimodal_avm.text.ner.learning import MOST_WORDS, labelled_weakly, sampled_ads
from multimodal_avm.text.ner.network import TaggingNetwork, Windows
from multimodal_avm.text.ner.reader import model_mentions
from multimodal_avm.text.ner.scores import entity_scores
from multimodal_avm.text.ner.starters import HEAD_FOLDER, starter_head

FEWEST_ADS = 10
_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 1000

log = logging.getLogger(__name__)


def weakly_labelled(listings: pd.DataFrame, fields: pd.DataFrame, encoders: Encoders, most_ads: int) -> list[Example]:
    ads, stated = sampled_ads(listings, fields, encoders.config.seed, most_ads, np.inf)
    if not ads:
        return []
    encoded = encoders.text.encode([ad.masked.text for ad in ads])
    return labelled_weakly(ads, stated, encoded, starter_head(encoders.text.spec))


def check_target(out: Path, encoders: Encoders) -> None:
    """Writing replaces the whole folder, so it must hold nothing else, and not be the encoder that we start from."""
    if out.exists() and not (out / HEAD_FOLDER).is_dir() and (out.is_file() or any(out.iterdir())):
        raise InputError(f"{out}: it exists, and is not an encoder written by `finetune text`")
    if encoders.config.text.encoder and Path(encoders.config.text.encoder).resolve() == out.resolve():
        raise InputError(
            f"{out}: it is the encoder being fine-tuned, which trained models may need; choose a new folder"
        )


def finetune_text(
    weak: Sequence[Example], annotated: Sequence[Example], encoders: Encoders, schedule: Schedule, out: Path
) -> pd.DataFrame | None:
    """Write the encoder to `out`, and return its held-out scores; None in all but one of several processes."""
    training, held_out = _split(weak, annotated, schedule.seed)
    spec, starter = encoders.text.spec, starter_head(encoders.text.spec)
    targets = Targets(training, starter.labels if starter else ())
    if not targets.counts or not targets.labels:
        raise InputError("nothing to learn: no rule, field or label marks a fact often enough in these ads")
    log.info("training on %d ads, with %d held out", len(training), len(held_out))
    words = accumulate(len(example.ad.tokens.words) for example in training)
    sample = training[: 1 + sum(count <= MOST_WORDS for count in words)]
    frozen = fit_head(sample, encoders.text.encode(_texts(sample)), targets, starter, schedule.seed)

    torch.manual_seed(schedule.seed)
    network, windows = (
        TaggingNetwork(spec.folder(), frozen),
        Windows(training, targets, encoders.text.tokenizer, spec.size),
    )
    inputs = digest_of(repr((spec.key, _texts(training), [_labels(example) for example in training])).encode())
    if not finetune(network, len(windows), windows.batch, schedule, encoders.runtime, checkpoint_path(out), inputs):
        return None
    with atomic(out) as scratch:
        network.save(scratch)
    checkpoint_path(out).unlink(missing_ok=True)

    # The scores come by the path that `train` and `extract` will take, from the folder as written.
    tuned = Encoders(encoders.config, text_spec=EncoderSpec.find(str(out), spec.size))
    scores = _scores(starter_head(tuned.text.spec) or frozen, tuned, held_out)
    return scores.assign(frozen_f1=_scores(frozen, encoders, held_out)["f1"])


def _split(weak: Sequence[Example], annotated: Sequence[Example], seed: int) -> tuple[list[Example], list[Example]]:
    """Labels by a person, where there are any, replace the weak ones on their ads and are what is held out."""
    by_person = {example.ad.masked.text: example for example in annotated}
    judged = list(by_person.values() or weak)
    if len(judged) < FEWEST_ADS:
        kind = "labelled ads" if by_person else "ads with a title or description"
        raise InputError(f"fine-tuning needs at least {FEWEST_ADS} different {kind}, and there are {len(judged)}")
    judged = [judged[position] for position in np.random.default_rng(seed).permutation(len(judged))]
    count = min(round(_HELD_OUT_SHARE * len(judged)), _MOST_HELD_OUT)
    others = [example for example in weak if by_person and example.ad.masked.text not in by_person]
    return [*judged[count:], *others], judged[:count]


def _texts(examples: Sequence[Example]) -> list[str]:
    return [example.ad.masked.text for example in examples]


def _labels(example: Example) -> list[tuple]:
    return [mention[:4] for mention in example.mentions]


def _scores(head: Head, encoders: Encoders, examples: Sequence[Example]) -> pd.DataFrame:
    pairs = []
    for example, encoded in zip(examples, encoders.text.encode(_texts(examples)), strict=True):
        accepted: dict[str, list[Value | None]] = defaultdict(list)
        for mention in example.mentions:
            accepted[mention.field].append(mention.value)
        # A weak label that the portal's field contradicts may be read, or not.
        for field in accepted.keys() - {mention.field for mention in example.mentions if mention.confidence > 0.5}:
            accepted[field].append(None)
        read = best_mentions(model_mentions(head, example.ad, encoded)).values()
        pairs.append(({m.field: m.value for m in read if m.field in example.fields and m.value is not None}, accepted))
    return entity_scores(pairs)
