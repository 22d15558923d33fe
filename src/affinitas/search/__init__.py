"""Sources of similarities: one small protocol, and one module for each kind of input."""
