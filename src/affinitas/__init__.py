"""Affinity Propagation clustering."""
