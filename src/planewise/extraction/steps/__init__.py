"""The steps that the modules of `extraction` put together."""
