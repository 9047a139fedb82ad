"""One training loop, and one recipe for each model."""
