"""A path or standard input: its format, its bytes and its text."""

import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import chardet
import pyarrow as pa
from python_calamine import CalamineError

StrPath = str | os.PathLike[str]

_EXTENSIONS = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson"),
    "lines": (".txt", ".text"),
    "npy": (".npy",),
    "npz": (".npz",),
    "mtx": (".mtx",),
}
_SIGNATURES = {
    "parquet": rb"PAR1",
    "npy": rb"\x93NUMPY",
    "npz": rb"(?s)PK\x03\x04.{26}[^\0/]{1,99}\.npy",  # the name of the archive's first member
    "mtx": rb"%%MatrixMarket",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "jsonl": rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"',
}
_DAMAGE = (
    *(gzip.BadGzipFile, EOFError, UnicodeError, zipfile.BadZipFile, zlib.error),
    *(CalamineError, pa.ArrowException),
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FENCED = re.compile(r"(?s)(?P<above>\s*)```\w* *(?P<inside>\r?\n.*\n)```\s*")
# Not cp1250, cp1251 and their like, which chardet prefers to cp1252 in a table of £ prices.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1254", "cp1256", "gb18030", "big5", "cp932", "cp949"),
)
# chardet scores the first 16 kB, where a table's digits would outvote its few letters.
_DIGIT, _SCORED = re.compile(rb"\d(?<![\x80-\xff]\d)"), 1 << 14
FORMATS = tuple(_EXTENSIONS)


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The user's answers to what a file may leave open. `None` leaves it to the reader."""

    format: str | None = None
    header: bool | None = None
    decimal: str | None = None
    sheet: str | None = None
    array: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.format not in (None, *FORMATS):
            raise ValueError(f"the format is one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"the decimal mark is '.' or ',', not {self.decimal!r}")


def format_of(path: Path) -> str | None:
    """The format that an extension names, looking past `.gz`."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return next((name for name, suffixes in _EXTENSIONS.items() if suffix in suffixes), None)


def lines(text: str) -> Iterator[str]:
    """Lines with their ends, lazily. `str.splitlines` would also split at form feeds."""
    return (match.group() for match in _LINE.finditer(text))


@contextmanager
def blaming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name} is damaged or in another format: {cause!r}") from error


class Source:
    """One input, read at most once, since it may be a pipe."""

    def __init__(self, path: StrPath, options: ReadOptions | None) -> None:
        self.path = None if os.fspath(path) == "-" else Path(path)
        self.name = "standard input" if self.path is None else str(path)
        self.options = options or ReadOptions()
        self.notes: list[str] = []  # what the readers assumed or passed over

    @cached_property
    def format(self) -> str:
        if named := self.options.format or (self.path and format_of(self.path)):
            return named
        if self.path and self.path.is_dir():
            return "parquet"
        return next((f for f, start in _SIGNATURES.items() if re.match(start, self.data)), "csv")

    @cached_property
    def data(self) -> bytes:
        data = self.path.read_bytes() if self.path else sys.stdin.buffer.read()
        return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data

    def file(self) -> Path | io.BytesIO:
        """The path where a library can open it directly, and the bytes otherwise."""
        path = self.path
        if path and (path.is_dir() or (path.is_file() and path.suffix.lower() != ".gz")):
            return path
        return io.BytesIO(self.data)

    def text(self) -> str:
        # Every byte is examined, because the first accent may be in the last row.
        encoding = (
            self.options.encoding
            or chardet.detect(
                _DIGIT.sub(b"#", self.data, _SCORED),
                max_bytes=len(self.data) + 1,
                include_encodings=_ENCODINGS,
            )["encoding"]
        )
        if encoding is None:
            raise ValueError(f"{self.name} is not text; check that its extension names its format")
        try:
            text = self.data.decode(encoding)
        except LookupError:
            raise ValueError(f"no encoding is called {encoding!r}; try cp1252 or utf-8") from None
        except UnicodeError:
            raise ValueError(f"{self.name} is not in {encoding}; pass its --encoding") from None
        if not (self.options.encoding or text.isascii() or encoding.lower().startswith("utf")):
            self.notes.append(f"read as {encoding}; if letters look wrong, pass --encoding")
        text = text.removeprefix("\ufeff")
        if fenced := _FENCED.fullmatch(text):
            self.notes.append("passed over a Markdown fence around the table")
            return fenced["above"] + fenced["inside"]  # with the line ends, for line numbers
        return text
