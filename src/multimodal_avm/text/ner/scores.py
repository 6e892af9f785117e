"""Precision, recall and F1 of the facts read from ads, for each entity."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

import pandas as pd

from multimodal_avm.text.mentions import Value, same_value

ALL = "all"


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
