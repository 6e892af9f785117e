"""The appraisers' review app: pages over `ops.review`."""
