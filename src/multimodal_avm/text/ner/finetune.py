"""Trains the whole text encoder with its head, and scores it beside a head on the frozen encoder."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from tokenizers import Tokenizer
from torch.nn import functional
from transformers import AutoTokenizer

from multimodal_avm.encoders import Encoders
from multimodal_avm.encoders.cache import digest_of
from multimodal_avm.encoders.finetuning import Schedule, checkpoint_path, finetune
from multimodal_avm.encoders.spec import EncoderSpec
from multimodal_avm.encoders.text import window_cuts
from multimodal_avm.encoders.text_network import TextNetwork
from multimodal_avm.errors import InputError
from multimodal_avm.files import atomic
from multimodal_avm.text.mentions import Value, best_mentions, same_value
from multimodal_avm.text.ner.examples import Example, Targets
from multimodal_avm.text.ner.head import (
    HEAD_FOLDER,
    LENGTH,
    OFFSETS,
    REACH,
    Head,
    pieces_of,
    save_head,
    starter_head,
    surface_features,
)
from multimodal_avm.text.ner.learning import MOST_WORDS, fit_head, labelled_weakly, sampled_ads
from multimodal_avm.text.ner.reader import model_mentions

ALL = "all"
FEWEST_ADS = 10

_HELD_OUT_SHARE, _MOST_HELD_OUT = 0.2, 1000

log = logging.getLogger(__name__)


class TaggingNetwork(torch.nn.Module):
    """Computes what `word_features` and `Head.logits` do, and returns the loss."""

    def __init__(self, folder: Path, head: Head) -> None:
        super().__init__()
        self.folder, self.labels = folder, head.labels
        # Eager attention, as the fused kernels' gradients differ from run to run.
        self.encoder = TextNetwork(folder, attention="eager")
        # The word table is most of the weights, and a market's ads touch little of it.
        self.encoder.model.get_input_embeddings().requires_grad_(False)
        self.head_weights = torch.nn.Parameter(torch.tensor(head.weights))
        self.head_bias = torch.nn.Parameter(torch.tensor(head.bias))

    def logits(
        self, ids: torch.Tensor, mask: torch.Tensor, pooling: torch.Tensor, surface: torch.Tensor
    ) -> torch.Tensor:
        states = LENGTH * functional.normalize((pooling @ self.encoder(ids, mask)).float(), dim=-1, eps=1e-6)
        features = functional.pad(torch.cat([states, surface], dim=-1), (0, 0, REACH, REACH))
        near = [features[:, REACH + offset : REACH + offset + surface.shape[1]] for offset in OFFSETS]
        return (torch.cat(near, dim=-1) @ self.head_weights.flatten(0, 1)).float() + self.head_bias

    def forward(self, targets: torch.Tensor, **inputs: torch.Tensor) -> torch.Tensor:
        losses = functional.binary_cross_entropy_with_logits(
            self.logits(**inputs), targets.nan_to_num(), reduction="none"
        )
        return (losses * ~targets.isnan()).sum() / len(targets)

    def save(self, folder: Path) -> None:
        self.encoder.model.save_pretrained(folder)
        AutoTokenizer.from_pretrained(self.folder).save_pretrained(folder)
        weights, bias = (parameter.detach().cpu().numpy() for parameter in (self.head_weights, self.head_bias))
        save_head(Head(self.labels, weights, bias), folder / HEAD_FOLDER)


class _Window(NamedTuple):
    example: Example
    ids: list[int]
    words: np.ndarray  # the positions of the words that lie wholly inside it
    first: np.ndarray  # for each of those, the range of its pieces in `ids`
    past: np.ndarray


class Windows:
    """The examples, cut into the same overlapping windows as the text pass uses."""

    def __init__(self, examples: Sequence[Example], targets: Targets, tokenizer: Tokenizer, size: int) -> None:
        self._targets = targets
        self._windows = []
        encodings = tokenizer.encode_batch([example.ad.masked.text for example in examples])
        for example, encoding in zip(examples, encodings, strict=True):
            ids = encoding.ids
            first, past = pieces_of(example.ad.tokens, np.array(encoding.offsets[1:-1]).reshape(-1, 2))
            for start, end in window_cuts(len(ids) - 2, size - 3):
                words = np.flatnonzero((first >= start) & (past <= end))
                framed = [ids[0], *ids[1 + start : 1 + end], ids[-1]]
                self._windows.append(_Window(example, framed, words, first[words] - start + 1, past[words] - start + 1))

    def __len__(self) -> int:
        return len(self._windows)

    def batch(self, positions: np.ndarray, _: np.random.Generator | None = None) -> dict[str, torch.Tensor]:
        rows = [self._arrays(self._windows[position]) for position in positions]
        return {name: _padded([row[name] for row in rows], np.nan if name == "targets" else 0) for name in rows[0]}

    def _arrays(self, window: _Window) -> dict[str, np.ndarray]:
        pieces = np.arange(len(window.ids))
        own = (pieces >= window.first[:, None]) & (pieces < window.past[:, None])
        # Each word's pieces, less as many times the mean of all but the two markers.
        inner = (pieces > 0) & (pieces < pieces[-1])
        pooling = own - own.sum(axis=1, keepdims=True) * inner / max(inner.sum(), 1)
        return {
            "ids": np.array(window.ids),
            "mask": np.ones_like(pieces),
            "pooling": pooling.astype(np.float32),
            "surface": surface_features(window.example.ad.tokens)[window.words],
            "targets": self._targets.of(window.example)[window.words],
        }


def _padded(arrays: list[np.ndarray], fill: float) -> torch.Tensor:
    padded = np.full((len(arrays), *np.max([array.shape for array in arrays], axis=0)), fill, arrays[0].dtype)
    for row, array in zip(padded, arrays, strict=True):
        row[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(padded)


def entity_scores(ads: Iterable[tuple[Mapping[str, Value], Mapping[str, Collection[Value | None]]]]) -> pd.DataFrame:
    """Scores from each ad's facts as read and its accepted values, among which None accepts an empty fact."""
    counts: Counter[tuple[str, str]] = Counter()
    for read, accepted in ads:
        for field in {*read, *accepted}:
            values = [value for value in accepted.get(field, ()) if value is not None]
            is_right = field in read and any(same_value(field, read[field], value) for value in values)
            is_stated = is_right or (bool(values) and None not in accepted[field])
            for entity in (field, ALL):
                counts.update({(entity, "right"): is_right, (entity, "read"): field in read})
                counts[entity, "labels"] += is_stated
    entities = [*sorted({entity for entity, _ in counts} - {ALL}), ALL]
    right, read_count, labels = (
        pd.Series([int(counts[entity, kind]) for entity in entities], entities) for kind in ("right", "read", "labels")
    )
    scores = {"precision": right / read_count, "recall": right / labels, "f1": 2 * right / (read_count + labels)}
    return pd.DataFrame({**scores, "labels": labels})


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
    network = TaggingNetwork(spec.folder(), frozen)
    windows = Windows(training, targets, encoders.text.tokenizer, spec.size)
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
