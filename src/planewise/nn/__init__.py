"""PyTorch networks and their losses."""
