"""From a network's maps to planes. There is one module for each kind of input."""
