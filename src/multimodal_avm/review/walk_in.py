"""A home that has no ad: typed facts, pasted text and dropped photos, as a listing that lasts for one request."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.appraisal import Appraisal
from multimodal_avm.encoders.pixels import decode_photo
from multimodal_avm.errors import PhotoError
from multimodal_avm.explain.explanation import Signed
from multimodal_avm.ingest import parse_listings
from multimodal_avm.review.corrections import carrying
from multimodal_avm.review.forms import Refusal, check_place, check_years, date_in, money_in, reason_in, text_in
from multimodal_avm.review.journal import now
from multimodal_avm.review.session import ReviewSession
from multimodal_avm.text.masking import MAX_CHARACTERS
from multimodal_avm.text.masking.contacts import redact

MAX_PHOTOS = 30
FACT = "fact."  # before a field's name, as a file's own column may be called anything


@contextmanager
def typed_home(
    session: ReviewSession, typed: Mapping[str, str], photos: list[tuple[str, bytes]]
) -> Iterator[Appraisal]:
    """Every box that is wrong is named at once, in a group of refusals."""
    refused: list[Refusal] = []

    def tried(check: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return check(*arguments)
        except Refusal as refusal:
            refused.append(refusal)
            return None

    typed = {box: cell for box, cell in typed.items() if cell.strip()}
    boxes = {field: FACT + field for field in session.fields.names if FACT + field in typed}
    facts = {field: tried(session.fields.read, field, typed[box], box) for field, box in boxes.items()}
    tried(check_years, facts, FACT + "renovation_year")
    tried(check_place, typed, FACT)
    cells = {"listing_id": tried(text_in, typed.get("name", ""), "name") or "–"}
    if "date" in typed:
        cells["date"] = tried(date_in, typed["date"], "date")
    if tried(text_in, typed.get("description", ""), "description", MAX_CHARACTERS):
        cells["description"] = typed["description"]
    tried(_check_photos, photos)
    if not (refused or facts or photos or "description" in cells):
        refused.append(Refusal("nothing"))
    if refused:
        raise ExceptionGroup("the form was refused", refused)
    with tempfile.TemporaryDirectory(prefix="mavm-") as folder:
        paths = [Path(folder, str(number)) for number in range(1, len(photos) + 1)]
        for path, (_, content) in zip(paths, photos, strict=True):
            path.write_bytes(content)
        ad = parse_listings(pd.DataFrame([cells | {"photos": list(map(str, paths))}]))
        # As cells too, by which the model would know one of its training homes.
        ad = ad.assign(**{name: said for name, said in facts.items() if name not in schema.WORDED_FACTS})
        corrections = {name: said for name, said in facts.items() if name in schema.FACTS}
        yield session.model.appraise(carrying(ad, {0: corrections}), parsed=True)


def signature(typed: Mapping[str, str], who: str, worth: float) -> Signed | None:
    if not typed.get("value", "").strip():
        return None
    signed, why = money_in(typed["value"], worth, "value"), reason_in(typed.get("why", ""))
    if not who:
        raise Refusal("who")
    return Signed(signed, redact(why), who, now())


def _check_photos(photos: list[tuple[str, bytes]]) -> None:
    if len(photos) > MAX_PHOTOS:
        raise Refusal("too_many", "photos", most=MAX_PHOTOS)
    for name, content in photos:
        try:
            decode_photo(content, 1)
        except PhotoError as error:
            raise Refusal("photo", "photos", name=name[:80]) from error
