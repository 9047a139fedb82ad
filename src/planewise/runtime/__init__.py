"""Running a model on a frame."""
