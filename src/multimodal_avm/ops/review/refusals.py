"""Why a review's step was not recorded. The key lets a page say it in its own language."""

from collections.abc import Iterator
from contextlib import contextmanager

from multimodal_avm.errors import InputError

MESSAGES = {
    "empty": "Enter a value.",
    "number": "Enter a number.",
    "whole": "Enter a whole number.",
    "ambiguous": "This could be thousands or decimals. Write it without separating the thousands.",
    "range": "It must be from {low} to {high}.",
    "choice": "It must be one of: {choices}.",
    "date": "Enter a date that is not in the future, as YYYY-MM-DD.",
    "long": "It can have up to {most} characters.",
    "field": "This can't be corrected.",
    "years": "A home can't be renovated before it is built.",
    "place": "Give both the latitude and the longitude.",
    "unread": "Nothing was read here to accept or reject.",
    "who": "Enter your name first.",
    "why": "Say why.",
    "stale": "{who} changed this at {at}, after you last saw it. Nothing was saved.",
    "moved": "This ad has changed, or is not among these ads. Nothing was saved.",
    "held_back": "Another cell of this row was refused, so this one waits too.",
    "no_ad": "No ad here has this id.",
    "several_ads": "Several ads here have this id.",
    "same_ad": "That is this very home.",
    "no_price": "That ad has no price. Enter one.",
    "no_comparable": "It is not among this home's comparables.",
    "comparable_already": "It is a comparable already.",
    "too_many": "There can be up to {most}.",
    "contradiction": "Other decisions on these ads contradict this. Undo one of them first.",
    "unlinked": "The ads are still being matched. Try again shortly.",
    "no_step": "That has been undone already.",
    "nothing": "Enter some facts, text or photos.",
    "photo": "{name} is not a photo that can be read.",
}


class Refusal(InputError):
    def __init__(self, key: str, box: str = "", **parts: object) -> None:
        """`box` names the input at fault, if one is."""
        super().__init__(MESSAGES[key].format(**parts))
        self.key, self.box, self.parts = key, box, parts


class Refusals(InputError):
    """Those of one form."""

    def __init__(self) -> None:
        self.found: list[Refusal] = []

    def __str__(self) -> str:
        return " ".join(f"{refusal.box}: {refusal}" for refusal in self.found)

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.found.append(refusal)
