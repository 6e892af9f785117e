"""Matches many phrases at once, in time linear in the text. docs/extending.md describes how a phrase is written."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence

# For each position, and one past the last, the keys that start there and how many tokens each covers.
Edges = Sequence[Sequence[tuple[str, int]]]

WORD, WORD_OR_COMMA = "~", "~~"

_GAP = re.compile(r"(~~?)([1-9])")


class _State[Label: Hashable]:
    __slots__ = ("following", "labels")

    def __init__(self) -> None:
        self.following: dict[str, list[_State[Label]]] = {}
        self.labels: list[Label] = []

    def lead(self, key: str, state: "_State[Label]") -> None:
        self.following.setdefault(key, []).append(state)


def split_phrases(listed: str) -> list[str]:
    return [phrase.strip() for phrase in re.split("[;\n]", listed) if phrase.strip()]


class Phrases[Label: Hashable]:
    """`keys_of` turns one alternative of an element into the keys of its tokens, as `a/c` is three."""

    def __init__(self, keys_of: Callable[[str], list[str]]) -> None:
        self._keys_of = keys_of
        self._root: _State[Label] = _State()
        self._reached: dict[tuple[str, ...], list[_State[Label]]] = {}

    def add(self, phrase: str, label: Label) -> None:
        states = [self._root]
        elements = phrase.split()
        for done, element in enumerate(elements, 1):
            # Phrases that open alike share their states, so that matching tries that opening once.
            opening = tuple(elements[:done])
            if opening not in self._reached:
                self._reached[opening] = self._step(states, element)
            states = self._reached[opening]
        for state in states:
            state.labels.append(label)

    def _step(self, states: list[_State[Label]], element: str) -> list[_State[Label]]:
        if gap := _GAP.fullmatch(element):
            last = states
            for _ in range(int(gap[2])):
                last = self._extend(last, [[gap[1]]])
                states = states + last
            return states
        extended = self._extend(states, [self._keys_of(option) for option in element.rstrip("?").split("|")])
        return states + extended if element.endswith("?") else extended

    @staticmethod
    def _extend(states: list[_State[Label]], options: list[list[str]]) -> list[_State[Label]]:
        reached: _State[Label] = _State()
        for first, *rest in options:
            target = reached
            for key in reversed(rest):
                between: _State[Label] = _State()
                between.lead(key, target)
                target = between
            for state in states:
                state.lead(first, target)
        return [reached]

    def opens(self, key: str) -> bool:
        return key in self._root.following

    def find(self, edges: Edges, starts: Sequence[int]) -> Iterator[tuple[int, int, Label]]:
        """Every match that begins at one of `starts`."""
        for start in starts:
            waiting = [(self._root, start)]
            seen = set()
            while waiting:
                state, position = waiting.pop()
                following = state.following
                for key, length in edges[position]:
                    for target in following.get(key, ()):
                        if (step := (target, position + length)) not in seen:
                            seen.add(step)
                            waiting.append(step)
                            for label in target.labels:
                                yield start, position + length, label
