"""Files in, features out, and the same rows back with their clusters."""

from .atomic import atomic_write, check_writable
from .columns import is_text, read_candidates, read_texts, read_weights
from .embeddings import find_embeddings, read_embedding
from .features import Features, Missing, Preparation, learn, prepare
from .folder import Folder
from .frames import from_columns, from_frame
from .matrices import Similarities, read_matrix, read_new_triplets, read_triplets
from .numbers import strict_numbers
from .reading import read
from .source import FORMATS, ReadOptions
from .table import Table
from .writing import check_destination, with_clusters, write_table

__all__ = [
    "FORMATS",
    "Features",
    "Folder",
    "Missing",
    "Preparation",
    "ReadOptions",
    "Similarities",
    "Table",
    "atomic_write",
    "check_destination",
    "check_writable",
    "find_embeddings",
    "from_columns",
    "from_frame",
    "is_text",
    "learn",
    "prepare",
    "read",
    "read_candidates",
    "read_embedding",
    "read_matrix",
    "read_new_triplets",
    "read_texts",
    "read_triplets",
    "read_weights",
    "strict_numbers",
    "with_clusters",
    "write_table",
]
