"""From a request's body to ads: JSON, or a form with the same JSON and photos."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from starlette.datastructures import FormData, UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request

from multimodal_avm.ingest.cells import quoted

MAX_JSON = 16 * 2**20  # parsed, it can take twenty times as much
MAX_PARTS = 5000


@dataclass
class Ad:
    fields: dict[str, Any]
    photos: list[tuple[str, bytes]] = field(default_factory=list)  # each one's file name, and its content


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def read_ads(request: Request, max_batch: int) -> tuple[list[Ad], bool]:
    """The ads, and whether they came as a list."""
    if not is_form(request):
        content = bytearray()
        async for chunk in request.stream():
            content += chunk
            _check_size(len(content))
        return _ads_in(content, max_batch)
    try:
        form = await request.form(max_files=MAX_PARTS, max_fields=MAX_PARTS, max_part_size=MAX_JSON)
    except HTTPException as error:
        too_large = error.status_code == 413 or "maximum size" in error.detail
        raise HTTPException(413 if too_large else 422, error.detail) from error
    except ValueError as error:
        raise HTTPException(422, "the form can't be read") from error
    try:
        return await _ads_in_form(form, max_batch)
    finally:
        await form.close()


async def _ads_in_form(form: FormData, max_batch: int) -> tuple[list[Ad], bool]:
    parts = [(name, part) for name, part in form.multi_items() if name in ("ad", "ads")]
    if len(parts) != 1:
        raise HTTPException(422, "a form needs one part of JSON: `ad`, or `ads` for a list")
    [(kind, part)] = parts
    content = part if isinstance(part, str) else await part.read()
    _check_size(len(content))
    ads, is_list = _ads_in(content, max_batch)
    if is_list != (kind == "ads"):
        raise HTTPException(422, "the part `ad` holds one ad, and `ads` a list")
    for name, part in form.multi_items():
        named = re.fullmatch(r"photos\.(\d{1,6})" if is_list else "photos", name)
        if name == kind or (isinstance(part, str) and not name.startswith("photos")):
            continue
        if not named or (position := int(named[1]) if is_list else 0) >= len(ads):
            expected = (
                f"`photos.0` to `photos.{len(ads) - 1}`, by the ad's place in the list" if is_list else "`photos`"
            )
            raise HTTPException(422, f"the part {quoted(name)} is no ad's photo; name photos' parts {expected}")
        if not isinstance(part, UploadFile):
            raise HTTPException(422, f"the part `{name}` must be a file: the service opens no path or URL")
        photos = ads[position].photos
        photos.append((part.filename or f"photo {len(photos) + 1}", await part.read()))
    return ads, is_list


def _ads_in(content: str | bytes | bytearray, max_batch: int) -> tuple[list[Ad], bool]:
    try:
        document = json.loads(content)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise HTTPException(422, f"not JSON: {error}") from error
    except (RecursionError, ValueError) as error:
        raise HTTPException(422, "the JSON is nested too deeply, or has a number of thousands of digits") from error
    items = document if (is_list := isinstance(document, list)) else [document]
    if len(items) > max_batch:
        raise HTTPException(422, f"{len(items):,} ads are more than the {max_batch:,} that a request may hold")
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise HTTPException(
                422, f"{f'item {number}' if is_list else 'the JSON'} is not an object, as an ad must be"
            )
    return [Ad(item) for item in items], is_list


def _check_size(size: int) -> None:
    if size > MAX_JSON:
        raise HTTPException(413, f"the JSON is larger than {MAX_JSON:,} bytes")
