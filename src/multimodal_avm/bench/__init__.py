"""The research bench: an honest study of a market, beside rival models."""
