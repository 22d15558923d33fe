"""Clustering texts and names: vectors for texts, words for clusters, and canonical spellings."""

from affinitas.text.canonical import canonical_forms
from affinitas.text.clusters import TextClusters, cluster_texts
from affinitas.text.encoder import TextEncoder
from affinitas.text.terms import distinctive_terms

__all__ = ["TextClusters", "TextEncoder", "canonical_forms", "cluster_texts", "distinctive_terms"]
