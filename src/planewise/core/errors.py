"""The error that bad input raises."""


class PlanewiseError(ValueError):
    """Input that cannot be used. The message is one line: the file, the cause and the remedy."""
