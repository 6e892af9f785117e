"""Floors as portals write them: `3rd`, `1 ος`, `ΙΣ`, `bajo`, `RDC`, `5/9`."""

import math
import re

from multimodal_avm.ingest.cells import fold
from multimodal_avm.ingest.numbers import BARE

# The first that matches wins, so `semi-basement` comes before `basement`.
_NAMED = (
    (-0.5, r"semi.?basement|lower ground|ημι.?υπ\w*|ημ.?υπ|semi.?sotano|ss|sub.?cave alta|semi.?cave|souplex|цокол\w*"),
    (-1.0, r"basement|cellar|υπ|υπογει\w*|sous.?sol|sotano|st|cave|sub.?solo|подвал\w*|seminterrato"),
    (0.5, r"mezzanin[eo]|ημ|ημι.?[οω]ροφ\w*|entresol|entreplanta|entresuelo|en|sobreloja|hochparterre"),
    (0.0, r"ground|gf?|ισ|ισογει\w*|rdc|rdj|rez|baj[oa]s?|bj|pb|r.?c|res.?do.?chao|terre[oa]|terra|eg|erdgeschoss"),
    (1.0, r"first|πρωτ\w+|premier|primer[oa]?|primeiro|перв\w+"),
    (2.0, r"second|δευτερ\w+|deuxieme|segund[oa]|втор\w+"),
    (3.0, r"third|τριτ\w+|troisieme|tercer[oa]?|terceiro|трет\w+"),
    (4.0, r"fourth|τεταρτ\w+|quatrieme|cuart[oa]|quarto|четверт\w+"),
    (5.0, r"fifth|πεμπτ\w+|cinquieme|quint[oa]|пят\w+"),
    (6.0, r"sixth|εκτ\w+|sixieme|sext[oa]|шест\w+"),
    (7.0, r"seventh|εβδομ\w+|septieme|septim[oa]|setimo|седьм\w+"),
    (8.0, r"eighth|ογδο\w+|huitieme|octav[oa]|oitavo|восьм\w+"),
    (9.0, r"ninth|ενατ\w+|neuvieme|noven[oa]|nono|девят\w+"),
    (10.0, r"tenth|δεκατ\w+|dixieme|decim[oa]|десят\w+"),
)
# `st` and `en` are floors only as a whole cell: they are also in `1st` and `en étage`.
_PATTERNS = [(floor, re.compile(rf"\b(?!(?:st|en|ss|g)\b.)(?<![#\d])(?<!# )(?:{words})\b")) for floor, words in _NAMED]
_LETTERED = re.compile(r"([αβγδε])['΄ʹ]? ?(?:οροφ\w*)?")
_BELOW = re.compile(r"^b#$|#\w* (?:υπογει|sous.?sol|sotano|basement)|(?:basement|sotano|cave) #")
_UNNUMBERED = re.compile(r"\b(?:top|penthouse|atti?co?|ρετιρε|δωμα|dernier|ultimo|мансарда|последнии)\b")


def floor_of(number: float, words: str) -> float:
    """The floor that a figure names, or NaN. Of several levels, the first."""
    if words == BARE:
        return number
    if _BELOW.search(words):
        return -abs(number)
    before = words.partition(BARE)[0].strip()
    for floor, pattern in _PATTERNS:
        if pattern.search(before):
            return floor
    if lettered := _LETTERED.fullmatch(fold(words).strip()):
        return "αβγδε".index(lettered[1]) + 1.0
    return math.nan if re.search(r"#[.,]?\d", words) else number


def names_no_number(words: str) -> bool:
    """`Top floor` is no mistake, though it gives no number."""
    return bool(_UNNUMBERED.search(words))
