"""Units of area, and currencies, as they are spelled in headers and cells (folded)."""

import re

SQUARE_METRES = {"m2": 1.0, "sqft": 0.09290304, "sqyd": 0.83612736, "acre": 4046.8564224, "ha": 1e4, "stremma": 1e3}
SQUARE_METRES["sotka"] = 100.0
_AREA_SPELLINGS = {
    "sqft": r"sq\W*f(?:ee)?t|square\W*f(?:ee|oo)?t(?:age)?|ft\^?2|sf|ftk",
    "sqyd": r"sq\W*y(?:ar)?ds?|square\W*yards?",
    "m2": r"[mμм]\W?2|mts?2|sq\W*m(?:t|eters?|etres?)?|square\W*m(?:eters?|etres?)?|τ\W*μ|τετραγωνικα(?: μετρα)?"
    r"|m[eè]tres? carres?|metros?(?: [cq]uadrados?)?|кв\W*м|mq|qm|mtk",
    "acre": r"acres?|ac",
    "ha": r"ha|hectare[as]*|га",
    "stremma": r"στρ(?:εμμα(?:τα)?)?",
    "sotka": r"сот(?:ок|ки|ка)?",
}
AREA_UNIT = re.compile(
    r"(?<![^\W\d])(?:" + "|".join(f"(?P<{unit}>{words})" for unit, words in _AREA_SPELLINGS.items()) + r")(?![^\W_])"
)

DOLLAR = "$"
_CURRENCY_SPELLINGS = {
    "EUR": "€ euro euros ευρω евро",
    "GBP": "£ pounds",
    "USD": "us$ u$s u$d",
    "BRL": "r$ reais",
    "AUD": "a$ au$",
    "CAD": "c$ ca$",
    "NZD": "nz$",
    "SGD": "s$",
    "HKD": "hk$",
    "MXN": "mx$",
    "RUB": "₽ руб рублеи rur",
    "UAH": "₴ грн",
    "INR": "₹",
    "TRY": "₺ tl",
    "PLN": "zł",
    "CZK": "kc",
    "HUF": "",
    "ILS": "₪",
    "KRW": "₩",
    "VND": "₫",
    "THB": "฿",
    "PHP": "₱",
    "NGN": "₦",
    "KZT": "₸",
    "JPY": "円",
    "CNY": "元 rmb",
    "IDR": "rp",
    "MYR": "rm",
    "RON": "lei",
    "BGN": "лв",
    DOLLAR: "dollars",
}
_CODES = "AED ARS CHF CLP COP DKK EGP KES KWD MAD NOK PKR QAR RSD SAR SEK TND TWD UYU ZAR"
CURRENCIES = {
    word: code
    for code, words in (dict.fromkeys(_CODES.split(), "") | _CURRENCY_SPELLINGS).items()
    for word in (code.lower(), *words.split())
}
CURRENCY = re.compile(
    "|".join(
        ("(?<![^\\W\\d])" if word[0].isalpha() else "")
        + re.escape(word)
        + ("(?![^\\W\\d])" if word[-1].isalpha() else "")
        for word in sorted(CURRENCIES, key=len, reverse=True)
    )
)


def area_unit_in(words: str) -> str | None:
    return found.lastgroup if (found := AREA_UNIT.search(words)) else None


def currency_in(words: str) -> str | None:
    """An ISO code, or `$`, which many countries use."""
    codes = [CURRENCIES[word] for word in CURRENCY.findall(words)]
    return next((code for code in codes[:2] if code != DOLLAR), codes[0] if codes else None)
