"""The version of planewise."""

__version__ = "0.7.0"
