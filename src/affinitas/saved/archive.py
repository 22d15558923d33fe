"""The file: a zip archive of `model.json` and NumPy arrays.

Every later release must open every version written here. docs/saved-models.md has the format.
"""

import json
import os
import zipfile
import zlib
from collections.abc import Iterable
from io import BytesIO
from typing import Any

import numpy as np
from scipy import sparse

from affinitas import __version__, metrics
from affinitas.metrics.base import Metric
from affinitas.model import Model
from affinitas.runtime import memory
from affinitas.runtime.arrays import Array
from affinitas.saved.fitted import model_of
from affinitas.tables import Preparation, atomic_write
from affinitas.tables.source import StrPath, local_path
lazy from affinitas.text import TextEncoder

FORMAT_VERSION = 2
_FORMAT, _HEADER = "affinitas model", "model.json"
#: A file may unpack to this many bytes, or to `_EXPANSION` times its size if that is more.
_UNPACKED, _EXPANSION = 1 << 30, 20
#: Larger arrays are stored as they are, which is quick and keeps every file within that limit.
_DEFLATED = 1 << 26
#: The most memory that a byte of JSON takes once it is parsed.
_JSON_BYTES = 30
_SPARSE = ("data", "indices", "indptr")
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(AttributeError, LookupError, OverflowError, TypeError, ValueError),
)


def save_model(
    path: StrPath,
    model: Any,
    X: Any = None,
    *,
    inputs: Iterable[StrPath] = (),
) -> None:
    """Write what `predict` needs to one file, whole or not at all.

    Parameters
    ----------
    path : str or path
    model : a fitted AffinityPropagation, a Pipeline of scalers or a TextEncoder and one, a
        TextClusters, or a loaded model
    X : array, optional
        The training points. Only `affinity="minimax"` needs them.
    inputs : paths
        Files that must not be overwritten.
    """
    header, arrays = _pack(model_of(model, X))
    with atomic_write(path, inputs) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        # `ZipInfo` has a fixed date, so that equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header), zipfile.ZIP_DEFLATED)
        for name, array in arrays.items():
            content = BytesIO()
            np.save(content, array, allow_pickle=False)
            # Deflating floats takes long and saves little.
            plain = array.dtype.kind == "f" or array.nbytes > _DEFLATED
            how = zipfile.ZIP_STORED if plain else zipfile.ZIP_DEFLATED
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content.getvalue(), how)


def load_model(path: StrPath) -> Model:
    """Open a file from `save_model` or `affinitas cluster --save-model`. No code in it can run."""
    with local_path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                _check_size(archive, os.fstat(file.fileno()).st_size)
                header = json.loads(_member(archive, _HEADER))
                _require(header["format"] == _FORMAT and header["version"] >= 1)
                if header["version"] <= FORMAT_VERSION:
                    arrays = _arrays(archive)
                    if header["version"] == 1:
                        _migrate_version_1(header, arrays)
                    return _unpack(header, arrays)
        except _TooLargeError as error:
            raise ValueError(f"{path} {error}") from None
        except _DAMAGE as error:
            raise ValueError(f"{path} is damaged, or is not an affinitas model") from error
    raise ValueError(
        f"{path} is in format {header['version']}, and affinitas {__version__} reads formats up "
        f"to {FORMAT_VERSION}; upgrade affinitas"
    )


class _TooLargeError(Exception):
    pass


def _check_size(archive: zipfile.ZipFile, size: int) -> None:
    unpacked, limit = (
        sum(m.file_size for m in archive.infolist()),
        max(_UNPACKED, _EXPANSION * size),
    )
    if unpacked > limit:
        raise _TooLargeError(
            f"claims {unpacked / 1e9:,.1f} GB, over the limit of {limit / 1e9:,.1f} GB for a model "
            "file of its size, so it is damaged or is not an affinitas model"
        )
    needed = 2 * unpacked + _JSON_BYTES * archive.getinfo(_HEADER).file_size
    memory.require(needed, "Opening the model", "Open it where there is more.")


def _pack(model: Model) -> tuple[dict[str, Any], dict[str, Array]]:
    strings = model.metric.takes == "strings"
    header = {
        "format": _FORMAT,
        "version": FORMAT_VERSION,
        "written_by": __version__,
        "affinity": model.affinity,
        "distances": bool(model.metric.distances),
        "width": model.width,
        "columns": model.columns,
        "preparation": model.preparation and model.preparation.to_json(),
        "text_column": model.text_column,
        "embedding_column": model.embedding_column,
        "strings": list(model.points) if strings else None,
    }
    arrays: dict[str, Array] = {"exemplars": model.exemplars, "exemplar_rows": model.exemplar_rows}
    if sparse.issparse(model.points):
        arrays |= {f"points/{part}": getattr(model.points, part) for part in _SPARSE}
    elif model.points is not None and not strings:
        arrays["points"] = model.points
    if model.scaling is not None:
        arrays["scaling"] = model.scaling
    for folder, part in (("metric", model.metric), ("encoder", model.encoder)):
        arrays |= {
            f"{folder}/{name}": array for name, array in (part.state() if part else {}).items()
        }
    return header, arrays


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Whole, which checks its CRC, but never more than the directory says that it holds."""
    entry = archive.getinfo(name)
    _require(entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED))
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)


def _arrays(archive: zipfile.ZipFile) -> dict[str, Array]:
    arrays = {}
    for name in (name for name in archive.namelist() if name.endswith(".npy")):
        content = BytesIO(_member(archive, name))
        try:
            arrays[name.removesuffix(".npy")] = np.load(content, allow_pickle=False)
        except MemoryError:  # there is room for what the archive holds, so this claims more
            _require(False)
    return arrays


def _migrate_version_1(header: dict[str, Any], arrays: dict[str, Array]) -> None:
    header |= {"distances": False, "embedding_column": None}
    if header["affinity"] == "minimax":  # whose `points` were all the training points
        training = _numbers(header, arrays)
        arrays["metric/training"], arrays["points"] = training, training[arrays["exemplars"]]


def _unpack(header: dict[str, Any], arrays: dict[str, Array]) -> Model:
    """Compiled code trusts shapes and indices, so they are all checked here."""
    width, columns = header["width"], header["columns"]
    metric = metrics.resolve(header["affinity"], bool(header["distances"]))
    metric = metric.restored(_folder(arrays, "metric"), width)
    exemplars = arrays["exemplars"].astype(np.intp, casting="same_kind")
    rows = arrays["exemplar_rows"].astype(np.intp, casting="same_kind")
    _require(exemplars.ndim == 1 and exemplars.shape == rows.shape and exemplars.min() >= 0)
    _require(width is None if metric.takes == "strings" else isinstance(width, int))
    points = _points(metric, header, arrays)
    _require(exemplars.max() < width if points is None else points.shape[0] == len(exemplars))

    preparation = Preparation.from_json(header["preparation"]) if header["preparation"] else None
    for names in (columns, preparation.columns if preparation else None):
        _require(names is None or (len(names) == width and all(type(n) is str for n in names)))
    _require(all(isinstance(header[f"{k}_column"], str | None) for k in ("text", "embedding")))
    if (scaling := arrays.get("scaling")) is not None:
        _require(scaling.shape[1:] == (4, width) and np.isfinite(scaling[:, :2]).all())
        _require((scaling[:, 1] > 0).all() and (scaling[:, 2] < scaling[:, 3]).all())
    encoder = None
    if state := _folder(arrays, "encoder"):
        encoder = TextEncoder.from_state(state)
        _require(state["axes"].shape[1] == width)
    return Model(
        metric=metric,
        exemplars=exemplars,
        exemplar_rows=rows,
        points=points,
        width=width,
        columns=columns and tuple(columns),
        scaling=scaling,
        preparation=preparation,
        text_column=header["text_column"],
        embedding_column=header["embedding_column"],
        encoder=encoder,
    )


def _folder(arrays: dict[str, Array], folder: str) -> dict[str, Array]:
    prefix = f"{folder}/"
    return {name.removeprefix(prefix): a for name, a in arrays.items() if name.startswith(prefix)}


def _points(metric: Metric, header: dict[str, Any], arrays: dict[str, Array]) -> Any:
    if metric.takes == "pairs":
        return None
    return metric.validate(
        header["strings"] if metric.takes == "strings" else _numbers(header, arrays)
    )


def _numbers(header: dict[str, Any], arrays: dict[str, Array]) -> Any:
    if (points := arrays.get("points")) is None:
        parts = tuple(arrays[f"points/{part}"] for part in _SPARSE)
        points = sparse.csr_array(parts, shape=(len(parts[2]) - 1, header["width"]))
        points.check_format()
    _require(points.shape[1] == header["width"])
    return points


def _require(sound: object) -> None:
    if not sound:
        raise ValueError("the parts of the model do not fit together")
