"""The work of `segment` and `label` on many frames: on threads, or on a Ray cluster."""
