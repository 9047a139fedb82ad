"""From depth and a network's maps to planes."""
