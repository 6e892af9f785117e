"""The entity model: a linear head on the text encoder's token states, and the ways to train it."""
