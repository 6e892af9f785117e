"""Appraisers' reviews: what to look at, what they said, and what follows from it."""
