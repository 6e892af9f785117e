"""A folder of numbered models, with the record of which one is in production, since when and why."""
