"""Models in one file, with a format version and no pickle."""

from affinitas.saved.archive import FORMAT_VERSION, load_model, save_model
from affinitas.saved.model import Model

__all__ = ["FORMAT_VERSION", "Model", "load_model", "save_model"]
