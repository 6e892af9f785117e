"""The store: one SQLite file that remembers ads, homes, decisions, corrections and predictions between runs."""
