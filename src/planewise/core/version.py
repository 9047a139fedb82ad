"""The version of planewise."""

__version__ = "0.6.0"
