"""Opening a sentence-transformers model as data. A saved model can name any folder."""

from functools import lru_cache
from typing import Any
lazy from unittest import mock

lazy import torch
lazy from sentence_transformers import SentenceTransformer

from affinitas.runtime import extras

#: A model's own settings could otherwise have its weights unpickled, or kernels fetched and run.
_NO_CODE = {
    "weights_only": True,
    "attn_implementation": None,
    "allow_all_kernels": False,
    "use_kernels": False,
    "kernel_config": None,
}


@lru_cache(maxsize=1)
def load(name: str, device: Any) -> Any:
    """The model of this name or in this folder. With no device, on a GPU if there is one."""
    extras.require("sentence_transformers", "embeddings", "A text model")
    if device is not None:
        _check_device(device)
    # Some of its parts ignore `trust_remote_code`, and would ask on standard input instead.
    with mock.patch("transformers.dynamic_module_utils.TIME_OUT_REMOTE_CODE", 0):
        try:
            model = SentenceTransformer(
                name, device=device, trust_remote_code=False, model_kwargs=dict(_NO_CODE)
            )
        except MemoryError:
            raise
        except Exception as error:  # each format of a damaged file has its own kind of error
            raise ValueError(f"Cannot load the text model {name!r}: {_cause(error)}") from error
    if not callable(getattr(model, "tokenizer", None)):
        raise ValueError(f"The text model {name!r} is not a transformer, as all-MiniLM-L6-v2 is.")
    return model


def _check_device(device: Any) -> None:
    try:
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        raise ValueError(
            f"The text model cannot run on device={device!r}; use 'cpu'. {_first_line(error)}"
        ) from error


def _cause(error: Exception) -> str:
    """The libraries advise options that would run the code, and we offer none of them."""
    if "trust_remote_code" in str(error) or "weights_only" in str(error):
        return "it needs code of its own, which affinitas never runs. Choose another model."
    return _first_line(error)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__
