"""The appraisers' review app: pages over `review`."""
