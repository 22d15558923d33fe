"""The local search: add, drop and swap exemplars, on sorted rows or on a table of all pairs."""
