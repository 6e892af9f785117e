"""Jobs round the model: the store, nightly linking, erasure and the demo."""
