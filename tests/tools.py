"""Programs that some tests need. CI installs them, and there a missing one is a failure."""

import os

import pytest


def required(found, name):
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return found
