"""The HTTP service behind `mavm serve`."""
