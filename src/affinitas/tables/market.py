"""Matrix Market files.

SciPy's parser is fast but trusting: it reads `1,5` as 1, allocates whatever the header claims, and
crashes on a last line that runs on past its number. So it sees only text that has been checked.
"""

import io
import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
lazy from scipy.io import mmread

from .source import Source

_HEADER = re.compile(
    rb"%%MatrixMarket[ \t]+matrix[ \t]+(?P<layout>coordinate|array)[ \t]+"
    rb"(?P<field>real|double|integer|unsigned-integer|pattern)[ \t]+"
    rb"(?P<symmetry>general|symmetric|skew-symmetric|hermitian)[ \t]*\n(?:[ \t]*(?:%.*)?\n)*+"
    rb"[ \t]*(?P<rows>\d{1,18})[ \t]+(?P<columns>\d{1,18})(?:[ \t]+(?P<entries>\d{1,18}))?[ \t]*\n",
    re.IGNORECASE,
)
_INTEGER = r"-?\d+"
_REAL = r"-?((\d+\.?\d*|\.\d+)([eE][-+]?\d+)?|(?i:nan|inf|infinity))"


def read_market(source: Source) -> Any:
    data = source.data
    header = _HEADER.match(data)
    if not header or not _is_regular(data, header):
        data = _tidy(source)
        header = _HEADER.match(data)
        assert header is not None
    _check_size(source.name, header, data.count(b"\n", header.end()))
    try:
        matrix = mmread(io.BytesIO(data), spmatrix=False)
    except (ValueError, OverflowError) as error:
        raise ValueError(f"{source.name} is not a Matrix Market file: {error}") from error
    if header["entries"] and header["symmetry"].lower() != b"general":
        mirrored = matrix.nnz
        matrix.sum_duplicates()
        if matrix.nnz < mirrored:
            raise ValueError(
                f"{source.name} is declared symmetric but gives a pair twice; "
                "keep one triangle, or declare it general"
            )
    return matrix


def _entry(header: re.Match[bytes], number: str) -> str:
    """The pattern of one line below the header."""
    place = [r"\d+", r"\d+"] * (header["layout"].lower() == b"coordinate")
    value = [number] * (header["field"].lower() != b"pattern")
    return r"[ \t]*" + r"[ \t]+".join(place + value) + r"[ \t]*"


def _is_regular(data: bytes, header: re.Match[bytes]) -> bool:
    entry = _entry(header, _INTEGER if b"integer" in header["field"].lower() else _REAL)
    ends = pa.array([header.end(), len(data)]).buffers()[1]
    body = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, pa.py_buffer(data)])
    return bool(pc.match_substring_regex(body, rf"^({entry}\n)*$")[0].as_py())


def _tidy(source: Source) -> bytes:
    """The same file without what editors, Fortran and R add, or an error that names a line."""
    text = source.text().replace("\r\n", "\n").replace("\r", "\n").encode() + b"\n"
    if not (header := _HEADER.match(text, len(text) - len(text.lstrip()))):
        raise ValueError(
            f"{source.name} is not a Matrix Market file of real numbers, which starts with a line "
            "like '%%MatrixMarket matrix coordinate real general' and then one with its size"
        )
    written = pc.split_pattern(pa.array([text[header.end() :]], pa.large_string()), "\n").flatten()
    lines = pc.utf8_trim_whitespace(pc.replace_substring_regex(written, r"(^|\s)%.*", ""))
    lines = pc.replace_substring_regex(lines, r"(^|\s)\+", r"\1")
    lines = pc.replace_substring_regex(lines, r"([\d.])[dD]", r"\1e")
    wrong = pc.index(pc.match_substring_regex(lines, rf"^({_entry(header, _REAL)})?$"), False)
    if (index := wrong.as_py()) >= 0:
        number = text.count(b"\n", 0, header.end()) + index + 1
        raise ValueError(
            f"{source.name}: line {number} holds {written[index].as_py()[:60]!r}, which is not an "
            f"entry of a {header['layout'].decode()} matrix of the type {header['field'].decode()}"
        )
    # R writes 1e+05 among integers.
    field = b"pattern" if header["field"].lower() == b"pattern" else b"real"
    top = b" ".join([b"%%MatrixMarket matrix", header["layout"], field, header["symmetry"]])
    entries = lines.filter(pc.not_equal(lines, "")).cast(pa.large_binary()).to_pylist()
    return b"\n".join([top, text[header.start("rows") : header.end() - 1], *entries, b""])


def _check_size(name: str, header: re.Match[bytes], held: int) -> None:
    rows, columns = int(header["rows"]), int(header["columns"])
    symmetry = header["symmetry"].lower()
    if not (rows and columns) or (symmetry != b"general" and rows != columns):
        raise ValueError(f"{name}: a {symmetry.decode()} matrix cannot be {rows:,} by {columns:,}")
    if header["entries"]:
        claimed = int(header["entries"])
    elif symmetry == b"general":
        claimed = rows * columns
    else:
        claimed = rows * (rows - 1 if symmetry == b"skew-symmetric" else rows + 1) // 2
    if claimed != held:
        raise ValueError(
            f"{name} holds {held:,} entries where its header claims {claimed:,}; "
            "it is cut short, or the header is wrong"
        )
