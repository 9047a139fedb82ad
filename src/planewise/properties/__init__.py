"""What follows from a view's planes: their sizes, outlines and classes, and gravity."""
