"""The best columns of some rows: the `Similarity` protocol, and the searches behind it."""
