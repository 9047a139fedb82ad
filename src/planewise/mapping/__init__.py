"""Relating many views to each other."""
