"""Decides what each column of a table is: as the config says, as training had it, by its name, or else by a guess."""

import numpy as np
import pandas as pd

from multimodal_avm import schema
from multimodal_avm.config import ReadConfig
from multimodal_avm.errors import InputError
from multimodal_avm.ingest.cells import fold
from multimodal_avm.ingest.conventions import Conventions
from multimodal_avm.ingest.dates import read_dates
from multimodal_avm.ingest.extras import MAX_VECTOR, vector_length
from multimodal_avm.ingest.guesses import RoleGuesser
from multimodal_avm.ingest.headers import (
    UNNAMED,
    basis_named,
    candidates,
    key_of,
    named_in_part,
    names_a_rent,
    unusable,
    words_of,
)
from multimodal_avm.ingest.prices import qualifies_a_price
from multimodal_avm.ingest.registers import state_of
from multimodal_avm.ingest.samples import ColumnSample
from multimodal_avm.ingest.words import AREA_UNIT

_CONTACT = r"(?:[^@\s]{1,64}@[^@\s]{1,64}\.\w+|(?:\+|\(\d+\) ?)\d[\d ()-]{6,20}\d)$"
# What a header names depends on its cells for these, so they choose first.
_CHOOSY = ("coordinates", "deal", "area_m2", "bedrooms")
_OF_ADS = (*schema.PROSE, "photos")
_LEAK = "gives the price away"


class ColumnChooser:
    """Fills `columns`, `parts`, `dropped`, `vectors`, `basis` and `questions` of `found`."""

    def __init__(self, table: pd.DataFrame, config: ReadConfig, known: Conventions | None) -> None:
        self.config, self.known, self.found = config, known, Conventions()
        self.samples = {h: ColumnSample(table, h) for h in table if h not in (schema.REJECTED, schema.DOUBTS)}
        self.guessed: dict[str, str] = {}
        self.unit_prices: list[str] = []
        self.is_rent = False  # by the meaning of the price's header

    def choose(self) -> Conventions:
        found, known = self.found, self.known
        ignored = {key_of(header) for header in self.config.ignore}
        found.dropped = {header: "`read.ignore` names it" for header in self.samples if key_of(header) in ignored}
        self._take(self.config.columns)
        if known:
            found.basis, found.widths, found.patchy = known.basis, known.widths, known.patchy
            self._take({name: name for name in known.columns.values() if name not in known.columns})
            self._take(known.columns)
            parts, reasons = ({key_of(h): value for h, value in one.items()} for one in (known.parts, known.dropped))
            found.parts = {header: parts[key_of(header)] for header in self.samples if key_of(header) in parts}
            found.dropped |= {h: reasons[key_of(h)] for h in self._free() if key_of(h) in reasons and not candidates(h)}
        else:
            self._check_named()
        lengths = self._vector_lengths()
        for header, length in lengths.items():
            self.samples[header].cells = []  # Vectors are no evidence, and slow to spell out.
            if length > MAX_VECTOR:
                found.columns.pop(header, None)
                found.dropped[header] = f"its vectors have more than {MAX_VECTOR:,} numbers"
        state = None if known else self._state()
        self._take_named([header for header in self._free() if header not in lengths], state)
        if not known:
            guesser = self._guesser(state)
            # If the config's price is not there, the file is one to be valued.
            if self.config.guess and set(self.config.columns.values()) <= guesser.roles.keys():
                self._take_guessed(guesser)
            found.basis = self._basis(state, guesser)
        self._take_units()
        for header in self._free():
            if why := self._why_unusable(header, state):
                found.dropped[header] = why
            else:
                taken = header in schema.COLUMNS or header in found.columns.values()
                found.columns[header] = f"{header}_other" if taken else header
        found.columns = {header: found.columns[header] for header in self.samples if header in found.columns}
        found.vectors = {name: lengths[header] for header, name in found.columns.items() if header in lengths}
        return found

    def _free(self) -> list[str]:
        found = self.found
        return [h for h in self.samples if h not in found.columns and h not in found.dropped and h not in found.parts]

    def _take(self, names: dict[str, str]) -> None:
        by_key = {key_of(header): name for header, name in names.items()}
        for header in sorted(self._free(), key=lambda header: header not in names):
            name = names.get(header) or by_key.get(key_of(header))
            if name and name not in self.found.columns.values():
                self.found.columns[header] = name

    def _check_named(self) -> None:
        keys = {key_of(header) for header in self.samples}
        for header, name in self.config.columns.items():
            # A file to be valued has no price.
            if key_of(header) not in keys and name != "price" and name not in self.samples:
                raise InputError(f"`read.columns` names the header {header!r}, which is not there")

    def _vector_lengths(self) -> dict[str, int]:
        """By header. A column of the schema, or one that training read another way, holds no vectors."""
        found, known = self.found, self.known or Conventions()
        lengths = {header: known.vectors[name] for header, name in found.columns.items() if name in known.vectors}
        settled = {*schema.COLUMNS, "coordinates", *known.columns.values()}
        for header, sample in self.samples.items():
            if header not in found.dropped and found.columns.get(header, header) not in settled:
                length, names = vector_length(sample.column), candidates(header)
                if length and 0 not in names.values() and not (length == 2 and "coordinates" in names):
                    lengths[header] = length
        return lengths

    def _state(self) -> str | None:
        """`asking` if the homes are on offer and `sales` if they are sold: by a status, or by a sale before the ad."""
        dates = {}
        for header, sample in self.samples.items():
            for state in ("asking", "sales") if "deal" in named_in_part(header) else ():
                if sample.most(lambda cell, state=state: state_of(cell) == state, 0.7):  # type: ignore[misc]
                    return state
            if "date" in named_in_part(header) and (basis := basis_named(header)):
                dates[basis] = sample.column.iloc[:1000]
        if len(dates) < 2:
            return None
        listed, sold = (read_dates(dates[basis], True).values for basis in ("asking", "sales"))
        return "asking" if np.sum(sold < listed) > 2 * np.sum(sold >= listed) else None

    def _take_named(self, headers: list[str], state: str | None) -> None:
        def order(offer: tuple[int, str, str]) -> tuple[bool, bool, bool, bool, int, str]:
            rank, name, header = offer
            is_stale = state is not None and basis_named(header) not in (None, state)
            return rank > 0, name not in _CHOOSY, is_stale, rank > 0 and not self.samples[header].cells, rank, header

        offers = [(rank, name, header) for header in headers for name, rank in self._names(header).items()]
        for rank, name, header in sorted(offers, key=order):
            sample, is_past = self.samples[header], (name, state, basis_named(header)) == ("date", "asking", "sales")
            if header not in self.found.columns and name not in self.found.columns.values() and not is_past:
                if name in schema.GRADED and _is_a_scale(name, sample):
                    self._take({header: f"{name}_score"})
                elif (rank == 0 and name != "coordinates") or sample.bears_out(name):
                    self.found.columns[header] = name

    def _names(self, header: str) -> dict[str, int]:
        """A `size` of `2 BHK` is what its cells call it."""
        names, sample = candidates(header), self.samples[header]
        for name in ("bedrooms", "rooms") if names.get("area_m2") else ():
            if sample.most(lambda cell, name=name: name in candidates(cell.lstrip("0123456789 "))):  # type: ignore[misc]
                return {name: names["area_m2"]}
        return names

    def _guesser(self, state: str | None) -> RoleGuesser:
        columns = self.found.columns
        free = [header for header in self._free() if self.samples[header].cells and not self._is_contact(header)]
        roles = {name: header for header, name in columns.items()}
        return RoleGuesser({h: self.samples[h] for h in (*columns, *free)}, roles, state == "asking")

    def _take_guessed(self, guesser: RoleGuesser) -> None:
        found = self.found
        given = {role: guesser.roles[role] for role in guesser.roles.keys() & self.config.columns.values()}
        guesser.guess()
        roles = guesser.roles | given
        self.unit_prices = [header for header in guesser.unit_prices if header not in given.values()]
        found.dropped |= dict.fromkeys(self.unit_prices, "times the area, it gives the price away")
        found.columns = {header: name for header, name in found.columns.items() if roles.get(name) == header}
        self.guessed = {header: role for role, header in roles.items() if header in self._free()}
        for header, role in self.guessed.items():
            (found.columns if role in schema.COLUMNS else found.parts)[header] = role
        found.questions, self.is_rent = guesser.questions, names_a_rent(guesser.in_english("price"))

    def _take_units(self) -> None:
        """A column of units or periods belongs to the column that is named like it, or else to one just before it."""
        found, headers = self.found, list(self.samples)
        deals = [] if self.known else [header for header, name in found.columns.items() if name == "deal"]
        for header in (*self._free(), *deals):
            if self.samples[header].most(lambda cell: AREA_UNIT.fullmatch(fold(cell).rstrip(".")), 0.8):
                usual: tuple[str, ...] = ("lot_m2", "area_m2")
            elif self.samples[header].most(qualifies_a_price, 0 if header in deals else 0.8):
                usual = ("price",)
            else:
                continue
            words, at = set(words_of(header).split()), headers.index(header)
            claims = [
                (
                    len(words & set(words_of(other).split())),
                    other == headers[at - 1] and at > 0 and found.columns.get(other) in (None, *usual),
                    found.columns.get(other) == usual[-1],
                    found.columns.get(other, ""),
                )
                for other in headers
                if self.samples[other].middle > 0
            ]
            *signs, owner = max(claims, default=("",))
            if any(signs) and owner in ("price", *usual) and f"{owner} unit" not in found.parts.values():
                found.parts[header] = f"{owner} unit"

    def _basis(self, state: str | None, guesser: RoleGuesser) -> str | None:
        """By the first that speaks: the price's header, the status, the date's header, then prose or photos."""
        filled = {name: self.samples[h].filled for name, h in guesser.roles.items() if name in ("date", *_OF_ADS)}
        return (
            guesser.basis_named("price")
            or state
            or (guesser.basis_named("date") if filled.get("date", 0) > 0.5 else None)
            or ("asking" if any(map(filled.get, _OF_ADS)) else None)
            or basis_named(guesser.roles.get("price", ""), vaguely=True)
        )

    def _is_contact(self, header: str) -> bool:
        return unusable(header) == "a contact" or self.samples[header].most(_CONTACT)

    def _why_unusable(self, header: str, state: str | None) -> str | None:
        if UNNAMED.fullmatch(header):
            return "it has no header"
        why = unusable(header)
        if why == _LEAK and "price" not in self.found.columns.values():
            return "it looks like a price, but not the one to learn; if it is, name it in `read.columns`"
        if why == _LEAK and (state, basis_named(header)) == ("asking", "sales"):
            return "an earlier price, as the homes are on offer now"
        return why or ("a contact" if self._is_contact(header) else None)


def _is_a_scale(name: str, sample: ColumnSample) -> bool:
    yes_or_no = name in ("renovation", "heating") and set(sample.cells) <= {"0", "1"}
    return sample.most(r"\d+(?:[.,]\d+)?$") and not yes_or_no
