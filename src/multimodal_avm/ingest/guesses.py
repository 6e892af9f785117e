"""Gives roles to unknown headers, by adding up their parts, their meaning, their cells and arithmetic."""

import re
from dataclasses import dataclass, field

import numpy as np

from multimodal_avm.ingest.cells import fold, sole
from multimodal_avm.ingest.headers import (
    UNNAMED,
    basis_named,
    candidates,
    named_in_part,
    names_a_rent,
    spaced,
    terms_of,
)
from multimodal_avm.ingest.meanings import Meaning, meanings_of
from multimodal_avm.ingest.measures import EITHER_UNIT, area_within, floor_of
from multimodal_avm.ingest.numbers import parse_number
from multimodal_avm.ingest.prices import header_terms
from multimodal_avm.ingest.samples import ColumnSample, products
from multimodal_avm.ingest.words import area_unit_in, currency_in

# Only these are worth loading the encoder for, or stopping to ask about.
_VITAL = ("price", "area_m2", "date")
# Their cells are so telling that they are looked for in every file.
_PLAIN = ("lat", "lon", "description")
_MINOR: tuple[str, ...] = ("lot_m2", "year_built", "floor", "rooms", "bedrooms", "bathrooms", "postcode", "listing_id")
_MINOR += ("property_type", "condition", "district", "address", "title", "deal")
# Weights of evidence, on the scale of a difference between two cosines.
_MEANING, _PART, _CELLS, _PRODUCT = 0.15, 0.15, 0.1, 0.5
_ENOUGH, _CLOSE = 0.03, 0.04
_TRANSLATES_FROM = 0.78
_ALIKE_DAYS = 90
_RISES_FROM = 0.2  # The rank correlation with the price at which a column may well be the area.
_LIKE_A_DATE = r"\d{6,8}(?<!00)$|\D{0,2}\d+\D\d\d?\D\d+\D?$|.{0,20}\d\D.{0,20}\b(?:19|20)\d\d\b"


@dataclass
class RoleGuesser:
    samples: dict[str, ColumnSample]
    """Of every column that may be given a role, or has one."""
    roles: dict[str, str]
    """Role -> header. Guessing adds to it."""
    is_on_offer: bool
    """Whether the file shows that its homes are not sold yet."""
    unit_prices: list[str] = field(default_factory=list)
    questions: dict[str, str] = field(default_factory=dict)
    _meanings: dict[str, list[Meaning]] = field(default_factory=dict)
    _by_product: dict[str, str] = field(default_factory=dict)

    def guess(self) -> None:
        self._reopen_rent()
        self._multiply()
        is_foreign = not {"price", "area_m2"} <= self.roles.keys()
        named = set(self.roles)
        for role in _VITAL:
            # A date and one column of numbers is a series, and no table of homes.
            if role not in self.roles and (role == "date" or sum(s.middle > 0 for s in self.samples.values()) > 1):
                self._choose(role)
        is_foreign = is_foreign and bool(self.roles.keys() - named - {"date"})
        if is_foreign:
            self._understand()
        if "date" not in self.questions and (
            "date" not in self.roles or self.samples[self.roles["date"]].could_be("year")
        ):
            self._join_date()
        ownership = () if "partial_ownership" in self.roles else ("share", "right")
        self._assign((*_PLAIN, *ownership, *(_MINOR if is_foreign else ())))
        if (lone := sole(self.roles.keys() & {"lat", "lon"})) and lone not in named:
            del self.roles[lone]

    def basis_named(self, role: str) -> str | None:
        """What the header of the price or the date says of the prices, in its own words or in their English."""
        return basis_named(self.roles.get(role, "")) or basis_named(self.in_english(role))

    def in_english(self, role: str) -> str:
        """The header that has this role, if its meaning was looked up and is plain."""
        nearness, english = self._meanings.get(self.roles.get(role, ""), [{}])[0].get(role, (0, ""))
        return english if nearness > _TRANSLATES_FROM else ""

    def _free(self) -> list[str]:
        taken = {*self.roles.values(), *self.unit_prices}
        return [header for header in self.samples if header not in taken]

    def _reopen_rent(self) -> None:
        """A rent beside a price that is far larger is an estimate of what the home would earn."""
        if (rent := self.roles.get("price")) and names_a_rent(rent):
            prices = [h for h in self._free() if "price" in named_in_part(h) and not basis_named(h)]
            if any(self.samples[header].middle > 30 * self.samples[rent].middle for header in prices):
                del self.roles["price"]

    def _multiply(self) -> None:
        """Where one column times another gives a third, they are the unit price, the area and the price."""
        price, area = self.roles.get("price"), self.roles.get("area_m2")
        amounts = {header: self.samples[header] for header in (price, area, *self._free()) if header}
        for total, *factors in products(amounts, [price] if price else []):
            sized = [header for header in factors if header != price and self.samples[header].could_be("area_m2")]
            # A price times a rate is a tax or a loan.
            if not sized or total == area or (area and area not in factors and total != price):
                continue
            if len(sized) > 1 and area not in sized:
                self._understand()
            size = area if area in factors else max(sized, key=self._as_an_area)
            # Beside `Area`, an `M2` that is larger than any market's homes is the price of one.
            if size == area and area_unit_in(terms_of(size)) == "m2" and self.samples[size].middle > EITHER_UNIT[1]:
                size = next((header for header in sized if header != area and "area_m2" in candidates(header)), size)
            self.unit_prices += [header for header in factors if header != size]
            self._by_product = {"price": total, "area_m2": size} | self._by_product
            if price in self.unit_prices:
                self.roles["price"] = total
            if area in self.unit_prices:
                self.roles["area_m2"] = size

    def _as_an_area(self, header: str) -> float:
        """Of two factors. The one that was worked out takes more values, and is the larger in most markets."""
        sample = self.samples[header]
        return self._score(header, "area_m2") - _CELLS * (sample.variety + np.log10(sample.middle) / 4)

    def _choose(self, role: str) -> None:
        fitting = [header for header in self._free() if self.samples[header].could_be(role)]
        if role == "date" and not fitting:  # Those of a calendar that we lack are then reported as unreadable.
            fitting = [header for header in self._free() if self.samples[header].most(_LIKE_A_DATE)]
        if sum(self._score(header, role) >= _PART for header in fitting) != 1 and self._may_be_any(fitting, role):
            self._understand()
        scores = {header: self._score(header, role) for header in fitting}
        ranked = sorted(fitting, key=lambda header: -scores[header])
        if ranked and scores[ranked[0]] > _ENOUGH:
            best, *others = (header for header in ranked if scores[header] >= 0)
            rivals = [h for h in others if self._rivals(role, best, h, scores[best] - scores[h], scores[h] > _ENOUGH)]
            if not rivals:
                self.roles[role] = best
                return
            self._ask(role, f"it is not plain which column is the {role}:", [best, *rivals])
        elif ranked and role == "price":
            self._ask(role, "no price column is known; it could be", ranked)
        elif role == "area_m2" and (lines := [h for h in self._free() if self.samples[h].most(area_within)]):
            self.roles[role] = lines[0]
        elif role == "area_m2" and (sizes := self._may_be_the_area(ranked)):
            self._ask(role, "no area column is known; it could be", sizes)
            self.questions[role] += ", or if none is, list them in `read.ignore`"

    def _may_be_the_area(self, headers: list[str]) -> list[str]:
        """Those that rise with the price, and that neither their parts nor their meaning show to be something else."""
        price = self.samples.get(self.roles.get("price", ""))
        rising = [h for h in headers if price and self.samples[h].agreement(price) > _RISES_FROM]
        unnamed = [h for h in rising if self.samples[h].filled > 0.5 and "area_m2" in (named_in_part(h) or {"area_m2"})]
        if unnamed:
            self._understand()
        return [header for header in unnamed if self._score(header, "area_m2") > -_MEANING / 2]

    def _may_be_any(self, headers: list[str], role: str) -> bool:
        """Whether some header is worth the encoder's time: it has words, and its cells don't speak against it."""
        worded = [header for header in headers if re.search(r"[a-z]{3}|[^ -~]", fold(spaced(header)))]
        return any(self._score(header, role) >= (0 if role == "price" else _ENOUGH) for header in worded)

    def _rivals(self, role: str, best: str, other: str, lead: float, is_likely: bool) -> bool:
        """Whether the choice is close, and matters. A gross area serves as well as a net one, and so do near dates."""
        first, second = self.samples[best], self.samples[other]
        is_close = is_likely and lead < _CLOSE
        if role == "price":  # Beside a sum a hundred times as large, it may be a fee.
            is_dwarfed = second.middle > 100 * first.middle and (is_likely or first.agreement(second) > 0.3)
            return (is_close and not second.is_part_of(first)) or (is_dwarfed and lead < _PRODUCT / 2)
        if role == "date" and is_close and first.days_from(second) <= _ALIKE_DAYS:
            return False
        return is_close and abs(first.filled - second.filled) < 0.2 and first.agreement(second) < 0.7

    def _ask(self, role: str, opening: str, headers: list[str]) -> None:
        shown = " or ".join(f"{header!r} ({self.samples[header].examples()})" for header in headers[:4])
        self.questions[role] = f'{opening} {shown}; name it under [read.columns], as "{headers[0]}" = "{role}"'

    def _join_date(self) -> None:
        """A year is a date only with its month, or as the year of the sale."""
        self._assign(("month", "day") if "date" in self.roles else ("year", "month", "day"))
        if "year" in self.roles and ("month" in self.roles or self.basis_named("year")):
            self.roles["date"] = self.roles["year"]
        self.roles.pop("year", None)
        if "date" not in self.roles or "month" not in self.roles:
            self.roles.pop("month", None)
            self.roles.pop("day", None)

    def _assign(self, roles: tuple[str, ...]) -> None:
        offers = [(self._score(header, role), role, header) for header in self._free() for role in roles]
        for score, role, header in sorted(offers, key=lambda offer: -offer[0]):
            is_open = score > _ENOUGH and role not in self.roles and header not in self.roles.values()
            if is_open and self.samples[header].could_be(role):
                self.roles[role] = header

    def _understand(self) -> None:
        """The meaning of each free header, and for a column of labels that of its commonest cells too."""
        guessed = [header for header in self.roles.values() if not named_in_part(header)]
        if self._meanings or not (headers := [*self._free(), *guessed]):
            return
        texts = [(header, spaced(header).lower()) for header in headers]
        for header in (header for header in headers if self.samples[header].could_be("condition")):
            texts.append((header, ", ".join(cell for cell, _ in self.samples[header].counts.most_common(5))))
        texts = [(header, text) for header, text in texts if not UNNAMED.fullmatch(header)]
        for (header, _), meaning in zip(texts, meanings_of([text for _, text in texts]), strict=True):
            self._meanings.setdefault(header, []).append(meaning)

    def _score(self, header: str, role: str) -> float:
        parts, sample = named_in_part(header), self.samples[header]
        if UNNAMED.fullmatch(header) and role != "area_m2":
            return -1
        is_another = "other" in parts or (role == "area_m2" and "lot_m2" in parts)
        score = _PART * (1 if role in parts else -is_another)
        for of_cells, meaning in enumerate(self._meanings.get(header, ())):
            if role in meaning and (not of_cells or role in ("condition", "property_type")):
                # A vital role need only beat those that the cells allow: a column of numbers is no district.
                rivals = [one for one in meaning if role not in _VITAL or one == "other" or sample.could_be(one)]
                lead = meaning[role][0] - max(meaning[one][0] for one in rivals if one != role)
                score += float(np.clip(lead, -_MEANING, _MEANING))
        if role == "date" and self.is_on_offer and basis_named(header) == "sales":
            return -1
        score += _PRODUCT * (self._by_product.get(role) == header) + _CELLS * self._shown_by_cells(header, role)
        # Of two that are named alike, the fuller.
        return score + _CELLS * (sample.filled - 1) if score > 0 else score

    def _shown_by_cells(self, header: str, role: str) -> float:
        sample = self.samples[header]
        if role == "price":
            is_round = sample.middle >= 10_000 and sample.most(r".*00(?:[.,]0+)?\D*$", 0.6)
            areas = [one for one in self.samples.values() if is_round and one is not sample and one.could_be("area_m2")]
            said = header_terms(header, None)
            signs = bool(said.currency or said.word) + 2 * sample.most(lambda cell: currency_in(fold(cell)))
            return is_round + max(map(sample.agreement, areas[:10]), default=0) + signs / 4
        if role == "area_m2":
            has_unit = sample.most(lambda cell: area_unit_in(fold(cell))) or bool(area_unit_in(terms_of(header)))
            rise = sample.agreement(self.samples[self.roles["price"]]) if "price" in self.roles else 0
            return has_unit / 2 + (rise if rise > 0.4 else 0)
        if role == "floor":
            return sample.most(lambda cell: not np.isnan(floor_of(np.nan, parse_number(cell).words)), 0.05)
        if role == "date":  # A spreadsheet's days or Unix time could be any number.
            is_spelled = r"(?:19|2[05]|1)\d\d[01]\d[0-3]\d$|(?:19|20)\d\d[01]\d$|(?!\d+(?:[.,]\d+)?$)"
            return sample.could_be(role) and sample.most(is_spelled, 0.9)
        # Cells that could be these are nothing else, whatever the header says.
        return 5 * (role in ("right", "description", "deal") and sample.could_be(role))
