"""The data types. They depend on NumPy alone."""
