"""The tables of a study, from the values that its jobs gave."""
