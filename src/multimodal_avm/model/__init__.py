"""The value model: a market index, a Gaussian process, comparables and LightGBM, with conformal intervals."""
