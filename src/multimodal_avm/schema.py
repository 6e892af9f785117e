"""The listing table: its columns and the values they take."""

IDENTITY = ("listing_id", "source", "url")
PROSE = ("title", "description")
PLACE = ("lat", "lon", "address", "postcode", "district", "building_id")

NUMERIC_FACTS = ("area_m2", "lot_m2", "year_built", "renovation_year", "bedrooms", "bathrooms", "rooms", "floor")
CHOICE_FACTS = {
    "renovation": ("full", "partial", "none"),
    "condition": ("new", "good", "needs_work", "unfinished"),
    "heating": ("autonomous", "central", "none"),
    "heating_fuel": ("gas", "oil", "electric", "heat_pump", "other"),
    "windows": ("aluminium", "pvc", "wood"),
    "glazing": ("single", "double", "triple"),
    "view": ("sea", "mountain", "city", "park", "open"),
    "orientation": ("N", "NE", "E", "SE", "S", "SW", "W", "NW"),
}
BOOLEAN_FACTS = ("cooling", "parking", "storage", "lift", "insulation")
OPEN_FACTS = ("property_type", "energy_class")
# An ad with one of these does not ask an ordinary price for a whole home.
FLAGS = {
    "partial_ownership": "a share or bare ownership only",
    "auction": "sold at auction",
    "sitting_tenant": "has a sitting tenant",
    "unpermitted_works": "has unpermitted works",
    "price_on_request": "price on request",
}
YES_OR_NO = (*BOOLEAN_FACTS, *FLAGS)
# Under these headers a number is the portal's own scale, which only the model can learn.
GRADED = (*CHOICE_FACTS, "energy_class")
WORDED_FACTS = (*CHOICE_FACTS, *BOOLEAN_FACTS, *OPEN_FACTS, *FLAGS)
FACTS = (*NUMERIC_FACTS, *WORDED_FACTS)

# Best first.
GREEK_ENERGY_SCALE = ("Α+", "Α", "Β+", "Β", "Γ", "Δ", "Ε", "Ζ", "Η")
LATIN_ENERGY_SCALE = ("A+", "A", "B", "B-", "C", "D", "E", "F", "G")

NUMBERS = ("price", "lat", "lon", *NUMERIC_FACTS)
# What an appraiser says of a row, as a JSON object: a value for each field, and lists under the keys below.
CORRECTED = "_appraisers_word"
STRUCK, ADDED, SAME, APART = "_struck", "_added", "_same", "_apart"
COLUMNS = (*IDENTITY, "date", "price", "currency", "deal", *FACTS, *PLACE, *PROSE, "photos", CORRECTED)

# What reading found wrong with a row, as packed reasons. A rejected row gets no value; a doubted one is `review`.
REJECTED = "_rejected"
DOUBTS = "_doubts"

# Values outside these can't describe a home.
POSSIBLE = {
    "area_m2": (4, 20_000),
    "lot_m2": (1, 1e8),
    "year_built": (1000, 2100),
    "renovation_year": (1800, 2100),
    "bedrooms": (0, 50),
    "bathrooms": (0, 50),
    "rooms": (0, 100),
    "floor": (-5, 170),
}
