"""Models in one file, with a format version and no pickle."""

from affinitas.model import Model
from affinitas.saved.archive import FORMAT_VERSION, load_model, save_model

__all__ = ["FORMAT_VERSION", "Model", "load_model", "save_model"]
