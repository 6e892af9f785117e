"""Folds away case, accents and look-alike letters, character for character, so that positions still hold."""

import re
import unicodedata

_GREEK, _CYRILLIC = "Ά-ώ", "Ѐ-ӿ"
_TO_GREEK = str.maketrans("ABEZHIKMNOPTYXaikopuvx", "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧαικορυνχ")
_TO_CYRILLIC = str.maketrans("ABCEHKMOPTXYacekopxy", "АВСЕНКМОРТХУасекорху")
_OTHER_SCRIPT = re.compile(f"[{_GREEK}{_CYRILLIC}]")
_MIXED = re.compile(f"[A-Za-z](?:(?=[{_GREEK}{_CYRILLIC}])|(?<=[{_GREEK}{_CYRILLIC}].))")
_WORD_WITH_LATIN = re.compile(r"(?<![^\W\d])(?=[^\W\dA-Za-z]*+[A-Za-z])[^\W\d]++")
_PLAIN = dict(zip("ςµ’‘`´ʼ΄–—−‐‑ºªᵉ²³ı٫٬，：", "σμ''''''-----°°e²³i.,,:", strict=True))


class _Folds(dict[int, str]):
    def __missing__(self, code: int) -> str:
        self[code] = folded = _fold_character(chr(code))
        return folded


def _fold_character(character: str) -> str:
    if character in _PLAIN:
        return _PLAIN[character]
    if character.isdecimal():
        return str(int(character))
    parts = unicodedata.normalize("NFKD", character)
    return (parts[0] if all(map(unicodedata.combining, parts[1:])) else character).lower()[0]


_FOLDS = _Folds()


def fold(text: str) -> str:
    if _OTHER_SCRIPT.search(text) and _MIXED.search(text):
        text = _WORD_WITH_LATIN.sub(_in_one_script, text)
    return text.translate(_FOLDS)


def _in_one_script(word: re.Match[str]) -> str:
    other = _OTHER_SCRIPT.search(word[0])
    if other is None:
        return word[0]
    return word[0].translate(_TO_GREEK if other[0] < "Ѐ" else _TO_CYRILLIC)
