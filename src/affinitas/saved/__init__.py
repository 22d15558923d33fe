"""Models in one file, with a format version and no pickle."""

from .archive import FORMAT_VERSION, load_model, save_model
from .model import Model

__all__ = ["FORMAT_VERSION", "Model", "load_model", "save_model"]
