"""Reproducing the papers' tables, from a dataset to the printed figures."""
