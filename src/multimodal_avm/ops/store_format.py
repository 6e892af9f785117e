"""The store's tables. Step N takes a store to format N, so a new store and an old one end up alike."""

_FORMAT_1 = (
    """CREATE TABLE ad (number INTEGER PRIMARY KEY, listing_id TEXT NOT NULL, source TEXT, date TEXT,
       listing REAL NOT NULL, version INTEGER NOT NULL, home INTEGER NOT NULL, probability REAL NOT NULL,
       digests TEXT NOT NULL)""",
    "CREATE INDEX ad_listing_id ON ad (listing_id)",
    "CREATE INDEX ad_home ON ad (home)",
    # What is compared, by column, as a night's run reads all of it. A batch holds the ads numbered `first` to `last`.
    "CREATE TABLE batch (first INTEGER PRIMARY KEY, last INTEGER NOT NULL, fields BLOB NOT NULL, arrays BLOB NOT NULL)",
    "CREATE TABLE weights (ads INTEGER NOT NULL, learned TEXT NOT NULL)",
    """CREATE TABLE decision (number INTEGER PRIMARY KEY AUTOINCREMENT, one REAL, other REAL, same INTEGER,
       UNIQUE (one, other))""",
    "CREATE TABLE erased (id_digest TEXT PRIMARY KEY)",
)
_FORMAT_2 = (
    # One version of an ad that an appraiser has spoken of: see review/identity.py.
    """CREATE TABLE reviewed (number INTEGER PRIMARY KEY AUTOINCREMENT, listing_id TEXT NOT NULL, source TEXT NOT NULL,
       marks TEXT NOT NULL, id_is TEXT NOT NULL, travels INTEGER NOT NULL, UNIQUE (listing_id, source, marks))""",
    # See review/journal.py. `value` and `was` are JSON; `ad` and `other` are numbers in `reviewed`.
    """CREATE TABLE correction (number INTEGER PRIMARY KEY AUTOINCREMENT, step INTEGER NOT NULL, ad INTEGER NOT NULL,
       action TEXT NOT NULL, field TEXT NOT NULL, value TEXT NOT NULL, was TEXT NOT NULL, origin TEXT NOT NULL,
       stated TEXT, other INTEGER, other_id TEXT, undoes INTEGER, who TEXT NOT NULL, at TEXT NOT NULL,
       why TEXT NOT NULL)""",
    "CREATE INDEX correction_pairs ON correction (other) WHERE other IS NOT NULL",
    """CREATE TRIGGER correction_stands BEFORE UPDATE ON correction
       BEGIN SELECT RAISE(ABORT, 'a correction is never changed; undo it'); END""",
    # The joins and splits among the corrections that have become decisions.
    "CREATE TABLE followed (correction INTEGER PRIMARY KEY, decision INTEGER)",
    """CREATE TABLE scoring (number INTEGER PRIMARY KEY, model_version TEXT NOT NULL, feature_version TEXT NOT NULL,
       snapshot_id TEXT NOT NULL, code_version TEXT NOT NULL, settings TEXT NOT NULL,
       UNIQUE (model_version, code_version, settings))""",
    """CREATE TABLE prediction (number INTEGER PRIMARY KEY, listing_id TEXT NOT NULL, key INTEGER NOT NULL,
       scoring INTEGER NOT NULL, first_valued_at TEXT NOT NULL, last_valued_at TEXT NOT NULL, property_id TEXT,
       status TEXT NOT NULL, reason TEXT, value REAL, low REAL, high REAL, fsd REAL, as_of TEXT, basis TEXT,
       inputs TEXT, embeddings BLOB, UNIQUE (listing_id, key))""",
)
STEPS = (_FORMAT_1, _FORMAT_2)
