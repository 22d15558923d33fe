"""Similarities or distances that the user computed: a matrix, or a list of pairs."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse
from numpy.typing import NDArray

from affinitas.runtime.pairs import ends_overlap, mirrored

from .arrays import Array
from .columns import is_text, words
from .layout import filled
from .numbers import is_number, matches, strict_numbers
from .reading import load
from .source import ReadOptions, Source, StrPath, blaming_damage
from .table import Table, as_text, from_array, some
from .triangles import read_uneven

_DISTANCES = {"dist", "distance", "dissimilarity"}
_SCORES = {"s", "sim", "similarity", "score", "weight", "value", *_DISTANCES}
_REVERSED = {"k i", "to from", "target source", "destination origin"}
_PLAIN = ("csv", "tsv", "lines", "spaced")
_INDEX = re.compile(r"column_1|Unnamed: 0")
_NO_NUMBER = "where a number should be; write -inf to rule a pair out, or inf among distances"


class Similarities(NamedTuple):
    matrix: Array  # [i, k] is how well k would serve as the exemplar of i
    points: Table | None  # one row for each point, where the file names them


def read_matrix(path: StrPath, options: ReadOptions | None = None) -> Similarities:
    """Read a square matrix, one triangle of it or a PHYLIP file, with or without labels."""
    options = options or ReadOptions()
    # The shape tells labels from numbers better than the look of the first row does.
    source = Source(path, replace(options, header=bool(options.header)))
    with blaming_damage(source.name):
        uneven = read_uneven(source) if source.format in _PLAIN else None
    if uneven:
        return Similarities(uneven.matrix, _points(uneven.labels, source))
    table = load(source, spaced=True)
    if not isinstance(table, Table):
        if table.shape[1] == 1 < table.shape[0] and not scipy.sparse.issparse(table):
            return Similarities(table[:, 0], None)
        _check_square(source.name, *table.shape)
        return Similarities(table, None)

    top = list(table.names) if table.has_header else None
    if top is None and options.header is None:
        table = _below_title(table)
        first = _first_row(table)
        numeric = is_number(pa.array(first))
        corner = not numeric[0] and len(table) == len(first)
        if corner or not numeric.any() or (len(table) == len(first) + 1 and _are_labels(first)):
            top, table = first, replace(table, cells=table.cells[1:])
    names, left = list(table.names), None
    edge = table.text(names[0]).to_pylist()
    if is_text(table, names[0]) or (len(names) == len(table) + 1 and (top or _are_labels(edge))):
        names, left, top = names[1:], edge, top and top[1:]
    if len(names) == 1 < len(table) and not left:
        return Similarities(_similarities(table, names[0]), None)
    _check_square(source.name, len(table), len(names))
    if top and left and top != left and sorted(top) == sorted(set(left)):
        by_label = dict(zip(top, names, strict=True))
        names = [by_label[label] for label in left]

    matrix = np.empty((len(table), len(names)))
    for position, name in enumerate(names):
        matrix[:, position] = strict_numbers(table, name)
    # A spreadsheet often fills in one side of the diagonal.
    gaps, above = np.isnan(matrix), ~np.tri(len(matrix), dtype=bool)
    if len(matrix) > 2 and (gaps[above].all() or gaps[above.T].all()):
        np.fill_diagonal(matrix, np.where(gaps.diagonal(), 0, matrix.diagonal()))
        matrix = np.where(gaps, matrix.T, matrix)
    for position, name in enumerate(names):
        table.reject(name, np.isnan(matrix[:, position]), _NO_NUMBER)
    return Similarities(matrix, _points(left or top, source))


def read_triplets(
    path: StrPath,
    options: ReadOptions | None = None,
    *,
    mirror: bool = False,
    refuse_distances: bool = False,
) -> Similarities:
    """Read `i k similarity` rows as a sparse matrix in which a stored zero is a similarity.

    The points are the ids that occur: whole numbers in ascending order, whatever they start
    from, and names in order of appearance. With `mirror`, a list that gives each pair once
    holds both ways, unless it leads from one set of points to another. `refuse_distances` goes by
    the name of the column.
    """
    source = Source(path, options)
    table = load(source, spaced=True)
    if isinstance(table, np.ndarray):
        table = from_array(table, source.name)
    if not isinstance(table, Table) or len(table.names) < 3:
        raise ValueError(f"{source.name} does not have the three columns i, k and similarity")
    table = _three_columns(table, source)
    ids, codes = _number_points(table)
    values = _similarities(table, table.names[2])

    pairs = codes[:, 0] * len(ids) + codes[:, 1]
    _, first, group = np.unique(pairs, return_index=True, return_inverse=True)
    conflict = values != values[first][group]
    if conflict.any():
        row = int(conflict.argmax())
        raise ValueError(
            f"{source.name}: rows {first[group[row]] + 1} and {row + 1} give the pair "
            f"{some(ids.take(codes[row]).to_pylist())} different similarities; keep one"
        )
    (i, k), values = codes[first].T, values[first]
    apart = i != k
    once = mirror and not np.isin(k[apart] * len(ids) + i[apart], pairs).any()
    listed = scipy.sparse.coo_array((values, (i, k)), shape=(len(ids),) * 2)
    if once and ends_overlap(listed):
        source.notes.append("no pair has its reverse, so each holds both ways; see --directed")
        matrix = mirrored(listed)
    else:
        matrix = listed.tocsr()
    if _DISTANCES.intersection(words(table.names[2])) and values.min() >= 0 and refuse_distances:
        raise ValueError(
            f"{source.name}: column {table.names[2]!r} seems to hold distances; pass --distances, "
            "or --similarities if higher does mean closer"
        )
    return Similarities(matrix, _points(ids, source))


def read_new_triplets(
    path: StrPath, known: Sequence[str], options: ReadOptions | None = None
) -> Similarities:
    """Read triplets as a row for each `i`, and a column for each of the `known` ids."""
    matrix, points = read_triplets(path, options)
    assert points is not None
    pairs = scipy.sparse.coo_array(matrix)
    places = pc.index_in(points.text("id"), _composed(known)).fill_null(-1).to_numpy()[pairs.col]
    if not (kept := places >= 0).any():
        raise ValueError(f"{points.source}: no `k` is one of the model's points, {some(known)}")
    new, rows = np.unique(pairs.row, return_inverse=True)
    entries = pairs.data[kept], (rows[kept], places[kept])
    matrix = scipy.sparse.csr_array(entries, shape=(len(new), len(known)))
    return Similarities(matrix, replace(points, cells=points.cells.take(new)))


def _first_row(table: Table) -> list[str]:
    return [as_text(column[:1])[0].as_py() for column in table.cells.columns]


def _below_title(table: Table) -> Table:
    """A matrix has no gaps, so a row that is mostly empty and has no number is not part of it."""
    while len(table) > 1:
        row = _first_row(table)
        if 2 * filled(row) > len(row) or is_number(pa.array(row)).any():
            break
        table = replace(table, cells=table.cells[1:])
    return table


def _points(ids: Any, source: Source) -> Table | None:
    if ids is None:
        return None
    # A note on the columns' names means nothing here, where the shape tells the labels.
    notes = tuple(dict.fromkeys(note for note in source.notes if "column_1, " not in note))
    table = Table(pa.table({"id": ids}), source.name, is_typed=source.format not in _PLAIN)
    return replace(table, notes=notes, guessed_encoding=source.guessed_encoding)


def _three_columns(table: Table, source: Source) -> Table:
    """The columns i, k and similarity. Telling names outrank the file's order."""
    names = list(table.names)
    if len(names) > 3 and table.has_header and _INDEX.fullmatch(names[0]):
        del names[0]
    if len(scores := [name for name in names if " ".join(words(name)) in _SCORES]) == 1:
        names = [name for name in names if name not in scores][:2] + scores
    if len(table.names) > 3:
        source.notes.append(f"took the pairs and their numbers from {some(names := names[:3])}")
    if " ".join(word for name in names[:2] for word in words(name)) in _REVERSED:
        names[:2] = names[1::-1]
    return replace(table, cells=table.cells.select(names))


def _composed(ids: Sequence[str]) -> pa.Array:
    """An accented letter as one character, however it was typed."""
    return pa.array([normalize("NFC", each) for each in ids], pa.large_string())


def _number_points(table: Table) -> tuple[pa.Array, NDArray[np.int64]]:
    """The distinct ids, and each row's (i, k) as positions among them."""
    ends = [pc.utf8_trim_whitespace(table.text(name)) for name in table.names[:2]]
    for name, end in zip(table.names, ends, strict=False):
        table.reject(name, np.asarray(pc.equal(end, "")), "where a point's id should be")
    interleaved = np.arange(2 * len(table)).reshape(2, -1).T.ravel()
    both = pa.chunked_array([chunk for end in ends for chunk in end.chunks]).take(interleaved)
    both = pc.replace_substring_regex(both, r"^(\d+)\.0+$", r"\1")
    spellings = pc.unique(both)
    if not pc.all(pc.string_is_ascii(spellings)).as_py():
        both = _composed(spellings.to_pylist()).take(pc.index_in(both, spellings))
    ids = pc.unique(both)
    if matches(ids, r"^-?\d+(\.\d+)?([eE]\+?\d+)?$").all():
        ids = ids.take(pc.sort_indices(pc.cast(ids, pa.float64())))
    return ids, np.asarray(pc.index_in(both, ids), dtype=np.int64).reshape(-1, 2)


def _similarities(table: Table, name: str) -> NDArray[np.float64]:
    values = strict_numbers(table, name)
    table.reject(name, np.isnan(values), _NO_NUMBER)
    return values


def _are_labels(cells: list[str]) -> bool:
    counts = ([str(start + n) for n in range(len(cells))] for start in (0, 1))
    return cells in counts or not is_number(pa.array(cells)).all()


def _check_square(name: str, rows: int, columns: int) -> None:
    if rows != columns:
        hint = "; for a list of pairs, pass --triplets" * (columns <= 3 < rows)
        raise ValueError(
            f"{name} has {rows:,} rows of {columns:,} values, so it is not square{hint}"
        )
