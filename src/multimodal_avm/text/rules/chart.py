"""An ad's tokens with the terms and phrases found in them, and what the words around a phrase do to it."""

from collections.abc import Iterator
from itertools import takewhile

from multimodal_avm.text.rules.language import Language, Rule
from multimodal_avm.text.tokens import COMMA, COUNT, START, STOP, Tokens

# What an area, a renovation or a condition can be said of.
HOME, ROOM, OUTSIDE, PLOT, BUILDING = THINGS = ("@home", "@room", "@outside", "@plot", "@building")

_NEGATION_REACH, _POSSIBLE_REACH, _OPTIONAL_REACH, _ASIDE_REACH = 9, 9, 7, 120


class Chart:
    def __init__(self, tokens: Tokens, language: Language) -> None:
        self.tokens, self.words, self.language = tokens, tokens.words, language
        self._entries = list(map(language.word, tokens.words))
        self._edges = [*(entry.edges for entry in self._entries), ()]
        # The terms that each token is part of.
        self.terms = [*(entry.keys for entry in self._entries), frozenset()]
        self._rule_starts = {position for position, entry in enumerate(self._entries) if entry.opens_rule}
        starts = [position for position, entry in enumerate(self._entries) if entry.opens_term]
        for start, end, term in list(language.grammar.terms.find(self._edges, starts)):
            self._edges[start] = (*self._edges[start], (term, end - start))
            self._rule_starts.add(start)
            for position in range(start, end):
                # `living` is a room in `living room` and a size in `living area`; the longer phrase decides.
                kept = self.terms[position] - set(THINGS) if term in (*THINGS, "@idiom") else self.terms[position]
                self.terms[position] = kept | {term}
        self._asides = self._find_asides()

    def matches(self) -> Iterator[tuple[int, int, Rule]]:
        return self.language.grammar.rules.find(self._edges, sorted(self._rule_starts))

    def number(self, position: int) -> float | None:
        return self.tokens.values.get(position, self._entries[position].number)

    def having(self, term: str) -> list[int]:
        return [position for position, terms in enumerate(self.terms) if term in terms]

    def before(self, start: int, reach: int, commas: bool = False) -> Iterator[int]:
        """Positions back from a phrase, within its clause, or with `commas` its sentence."""
        return self._walk(range(start - 1, max(start - 1 - reach, 0), -1), commas)

    def after(self, end: int, reach: int, commas: bool = False) -> Iterator[int]:
        return self._walk(range(end, min(end + reach, len(self.words))), commas)

    def _walk(self, positions: range, commas: bool) -> Iterator[int]:
        for position in positions:
            if self.words[position] in ((STOP, START) if commas else (STOP, START, COMMA)):
                return
            yield position

    def thing(self, position: int) -> str | None:
        return next((thing for thing in THINGS[::-1] if thing in self.terms[position]), None)

    def is_counted(self, position: int) -> bool:
        """Whether this is the noun of `3 bedrooms`, which describes the home and is not a new subject."""
        numbers = (self.number(near) for near in self.before(position, 2) if COUNT in self.terms[near])
        return any(self.words[position - 1] == COUNT or (number or 0) > 1 for number in numbers)

    def is_denied(self, start: int, end: int) -> bool:
        listed = 0
        for position in self.before(start, _NEGATION_REACH):
            terms = self.terms[position]
            if "@negation" in terms and "@idiom" not in terms:
                return True
            if "@nor" in terms:
                listed = 3  # the item before, as in `no lift or parking`
            elif "@filler" not in terms:
                if not listed or "@turn" in terms or "@idiom" in terms:
                    break
                listed -= 1
        return "@denied" in self.terms[end] and "@denied" not in self.terms[end - 1]

    def is_unreal(self, start: int, reach: int = _POSSIBLE_REACH) -> bool:
        """Whether a phrase is only possible, planned, for sale apart or part of the agency's own advertising."""
        if start in self._asides:
            return True
        for position in self.before(start, reach):
            if "@possible" in self.terms[position]:
                return True
            if "@turn" in self.terms[position]:
                break
        return False

    def is_optional(self, end: int) -> bool:
        for position in self.after(end, _OPTIONAL_REACH):
            terms = self.terms[position]
            if "@optional" in terms:
                return True
            if "@and" in terms or "@turn" in terms or self.words[position] == "+":
                break
        return False

    def subject(self, start: int, end: int) -> str | None:
        """The thing that a phrase such as `renovated` is said of."""
        if inside := next(filter(None, map(self.thing, range(start, end))), None):
            return inside
        before = takewhile(lambda position: "@turn" not in self.terms[position], self.before(start, 8))
        near = [(float(start - position), position) for position in before]
        for position in self.after(end, 5):
            near.append((position - end + 2.5, position))
            if "@filler" not in self.terms[position] and position not in self.tokens.values:
                break
        for _, position in sorted(near):
            thing = self.thing(position)
            if thing in (HOME, BUILDING) or (thing == ROOM and not self.is_counted(position)):
                return thing
        return None

    def _find_asides(self) -> set[int]:
        asides: set[int] = set()
        for position in self.having("@aside"):
            if position not in asides:
                asides.update(self.after(position, _ASIDE_REACH, commas=True))
        return asides
