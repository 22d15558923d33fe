"""The file: a zip archive of `model.json` and NumPy arrays.

Every later release must open every version written here. docs/saved-models.md has the format.
"""

import json
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
from scipy import sparse

from affinitas import __version__, inputs
from affinitas.estimator import AffinityPropagation
from affinitas.runtime.arrays import Array
from affinitas.saved.model import Model
from affinitas.similarity.metrics import METRICS, STRING_METRICS
from affinitas.tables import Preparation, atomic_write
from affinitas.tables.source import StrPath
lazy from affinitas.text import TextClusters, TextEncoder

FORMAT_VERSION = 1
_FORMAT, _HEADER = "affinitas model", "model.json"
_SPARSE = ("data", "indices", "indptr")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(AttributeError, LookupError, TypeError, ValueError),
)


def save_model(
    path: StrPath,
    model: AffinityPropagation | TextClusters | Model,
    X: Any = None,
    *,
    inputs: Iterable[StrPath] = (),
) -> None:
    """Write what `predict` needs to one file, whole or not at all.

    Parameters
    ----------
    path : str or path
    model : a fitted AffinityPropagation, a TextClusters, or a loaded model
    X : array, optional
        The training points. Only `affinity="minimax"` needs them.
    inputs : paths
        Files that must not be overwritten.
    """
    header, arrays = _pack(_as_model(model, X))
    with atomic_write(path, inputs) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # `ZipInfo` has a fixed date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header), zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            content = BytesIO()
            np.save(content, array, allow_pickle=False)
            # Deflating floats takes long and saves little.
            how = zipfile.ZIP_STORED if array.dtype.kind == "f" else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content.getvalue(), how)


def load_model(path: StrPath) -> Model:
    """Open a file from `save_model` or `affinitas cluster --save-model`. No code in it can run."""
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                header = json.loads(archive.read(_HEADER))
                _require(header["format"] == _FORMAT and header["version"] >= 1)
                if header["version"] <= FORMAT_VERSION:
                    return _unpack(header, _arrays(archive))
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not an affinitas model") from error
    raise ValueError(
        f"{path} is in format {header['version']}, and affinitas {__version__} reads formats up "
        f"to {FORMAT_VERSION}; upgrade affinitas"
    )


def _as_model(model: Any, X: Any) -> Model:
    if isinstance(model, Model):
        return model
    if isinstance(model, AffinityPropagation):
        return Model.of(model, X)
    if isinstance(model, TextClusters):
        return replace(Model.of(model.estimator, X), encoder=model.encoder)
    raise TypeError(f"Expected an AffinityPropagation or TextClusters; got {type(model).__name__}.")


def _pack(model: Model) -> tuple[dict[str, Any], dict[str, Array]]:
    header = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "affinity": model.affinity,
        "width": model.width,
        "columns": model.columns,
        "preparation": model.preparation and model.preparation.to_json(),
        "text_column": model.text_column,
        "strings": list(model.points) if model.affinity in STRING_METRICS else None,
    }
    arrays: dict[str, Array] = {"exemplars": model.exemplars, "exemplar_rows": model.exemplar_rows}
    if sparse.issparse(model.points):
        arrays |= {f"points/{part}": getattr(model.points, part) for part in _SPARSE}
    elif model.points is not None and model.affinity not in STRING_METRICS:
        arrays["points"] = model.points
    if model.encoder is not None:
        arrays |= {f"encoder/{name}": array for name, array in model.encoder.state().items()}
    return header, arrays


def _arrays(archive: zipfile.ZipFile) -> dict[str, Array]:
    # Reading a member whole is what checks its CRC.
    return {
        name.removesuffix(".npy"): np.load(BytesIO(archive.read(name)), allow_pickle=False)
        for name in archive.namelist()
        if name.endswith(".npy")
    }


def _unpack(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    """Compiled code trusts shapes and indices, so they are all checked here."""
    affinity, width, columns = header["affinity"], header["width"], header["columns"]
    exemplars = arrays["exemplars"].astype(np.intp, casting="same_kind")
    rows = arrays["exemplar_rows"].astype(np.intp, casting="same_kind")
    _require(affinity in METRICS and exemplars.ndim == 1 and exemplars.shape == rows.shape)
    _require(width is None if affinity in STRING_METRICS else isinstance(width, int))
    points = None if affinity == "precomputed" else _points(header, arrays)
    size = width if points is None else points.shape[0]
    indexed = affinity in ("precomputed", "minimax")
    _require(exemplars.min() >= 0 and (exemplars.max() < size if indexed else len(rows) == size))

    preparation = Preparation.from_json(header["preparation"]) if header["preparation"] else None
    for names in (columns, preparation.columns if preparation else None):
        _require(names is None or (len(names) == width and all(type(n) is str for n in names)))
    _require(isinstance(header["text_column"], str | None))
    encoder, prefix = None, "encoder/"
    if state := {k.removeprefix(prefix): v for k, v in arrays.items() if k.startswith(prefix)}:
        encoder = TextEncoder.from_state(state)
        _require(state["axes"].shape[1] == width)
    return Model(
        affinity=affinity,
        exemplars=exemplars,
        exemplar_rows=rows,
        points=points,
        width=width,
        columns=columns and tuple(columns),
        preparation=preparation,
        text_column=header["text_column"],
        encoder=encoder,
    )


def _points(header: dict[str, Any], arrays: dict[str, Array]) -> Any:
    affinity, width = header["affinity"], header["width"]
    if affinity in STRING_METRICS:
        return inputs.check_data(header["strings"], affinity)
    if (points := arrays.get("points")) is None:
        parts = tuple(arrays[f"points/{part}"] for part in _SPARSE)
        points = sparse.csr_array(parts, shape=(len(parts[2]) - 1, width))
        points.check_format()
    _require(points.shape[1] == width)
    return inputs.check_data(points, affinity)


def _require(sound: object) -> None:
    if not sound:
        raise ValueError("the parts of the model do not fit together")
