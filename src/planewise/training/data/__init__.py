"""The streams of samples that each model trains on."""
