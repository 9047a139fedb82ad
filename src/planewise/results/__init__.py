"""What users hold: a `Segmentation` and its planes, and their files."""
