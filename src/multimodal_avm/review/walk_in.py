"""A home that has no ad: typed facts, pasted text and dropped photos, as a listing that lasts for one request."""

import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from multimodal_avm import schema
from multimodal_avm.appraisal import Appraisal
from multimodal_avm.encoders.pixels import decode_photo
from multimodal_avm.errors import PhotoError
from multimodal_avm.facts.corrections import Value
from multimodal_avm.ingest import parse_listings
from multimodal_avm.report.home import Signed
from multimodal_avm.review.corrections import with_words
from multimodal_avm.review.forms import MAX_REASON, Refusal, Refusals, check_years, date_in, money_in, text_in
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
    """Every box that is wrong is named at once."""
    refused, facts, cells = Refusals(), dict[str, Value](), dict[str, object]()
    for field in (field for field in session.fields.names if typed.get(FACT + field, "").strip()):
        with refused.noting():
            facts[field] = session.fields.read(field, typed[FACT + field], FACT + field)
    with refused.noting():
        check_years(facts, FACT + "renovation_year")
    with refused.noting():
        if len(given := [name for name in ("lat", "lon") if typed.get(FACT + name, "").strip()]) == 1:
            raise Refusal("place", FACT + ("lon" if given == ["lat"] else "lat"))
    with refused.noting():
        cells["listing_id"] = text_in(typed.get("name", ""), "name") or "–"
    with refused.noting():
        cells |= {"date": date_in(typed["date"], "date")} if typed.get("date", "").strip() else {}
    with refused.noting():
        if text_in(text := typed.get("description", ""), "description", MAX_CHARACTERS):
            cells["description"] = text
    with refused.noting():
        _check_photos(photos)
    if not (refused.found or facts or photos or "description" in cells):
        refused.found.append(Refusal("nothing"))
    if refused.found:
        raise refused
    with tempfile.TemporaryDirectory(prefix="mavm-") as folder:
        paths = [Path(folder, str(number)) for number in range(1, len(photos) + 1)]
        for path, (_, content) in zip(paths, photos, strict=True):
            path.write_bytes(content)
        ad = parse_listings(pd.DataFrame([cells | {"photos": list(map(str, paths))}]))
        # As cells too, by which the model would know one of its training homes.
        ad = ad.assign(**{name: said for name, said in facts.items() if name not in schema.WORDED_FACTS})
        yield session.model.appraise(
            with_words(ad, {0: {name: said for name, said in facts.items() if name in schema.FACTS}}), parsed=True
        )


def signature(typed: Mapping[str, str], who: str, worth: float) -> Signed | None:
    if not typed.get("value", "").strip():
        return None
    refused = Refusals()
    with refused.noting():
        signed = money_in(typed["value"], worth, "value")
        if not (why := text_in(typed.get("why", ""), "why", MAX_REASON)):
            raise Refusal("why", "why")
        if not who:
            raise Refusal("who")
        return Signed(signed, redact(why), who, now())
    raise refused


def _check_photos(photos: list[tuple[str, bytes]]) -> None:
    if len(photos) > MAX_PHOTOS:
        raise Refusal("too_many", "photos", most=MAX_PHOTOS)
    for name, content in photos:
        try:
            decode_photo(content, 1)
        except PhotoError as error:
            raise Refusal("photo", "photos", name=name[:80]) from error
