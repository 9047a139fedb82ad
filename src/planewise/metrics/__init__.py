"""Measures of a result's quality."""
