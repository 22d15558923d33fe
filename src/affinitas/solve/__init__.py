"""The solver. It sees the similarity protocol and arrays, and returns one frozen result."""
