"""A path or standard input: its format, its bytes and its text."""

import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Iterator
from compression import zstd
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError
lazy import chardet

from .limits import check_lines, check_size, read_within_limits

StrPath = str | os.PathLike[str]

_EXTENSIONS = {
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "excel": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "parquet": (".parquet", ".pq"),
    "jsonl": (".jsonl", ".ndjson"),
    "lines": (".txt", ".text"),
    "spaced": (),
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
_PACKED_EXTENSIONS = (".gz", ".zst")
_GZIP = b"\x1f\x8b"
_ZSTD = rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"  # or a skippable frame, as pzstd writes first
_DAMAGE = (
    *(gzip.BadGzipFile, EOFError, UnicodeError, zipfile.BadZipFile, zlib.error, zstd.ZstdError),
    *(CalamineError, pa.ArrowException),
)
_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_FILLED_LINE = re.compile(r"(?<![^\r\n])[^\S\r\n]*+[^\r\n]+")
# Characters that a sample takes, and that its first three lines may take.
_SAMPLED, _SEARCHED = 1 << 20, 1 << 26
_FENCED = re.compile(r"(?s)(?P<above>\s*)```\w* *(?P<inside>\r?\n.*\n)```\s*")
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")  # `Path` makes one slash of the two
_ACCENTED_WORD = re.compile(r"[A-Za-z]{0,12}[^\0-\x7f][^\0-@]{0,12}")
_WORDS_SEARCHED, _WORDS_SHOWN = 1000, 5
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
    """The format that an extension names, looking past `.gz` and `.zst`."""
    suffix = (Path(path.stem) if _is_packed(path) else path).suffix.lower()
    return next((name for name, suffixes in _EXTENSIONS.items() if suffix in suffixes), None)


def _is_packed(path: Path) -> bool:
    return path.suffix.lower() in _PACKED_EXTENSIONS


def local_path(path: StrPath) -> Path:
    """The path, unless it is a URL."""
    if (url := _URL.match(os.fspath(path))) and not os.path.exists(path):
        raise ValueError(
            f"only local files are read, not {url[1]}:// addresses; copy the data to this machine "
            "or mount it, or pipe one file to standard input and give - as its name"
        )
    return Path(path)


def lines(text: str) -> Iterator[str]:
    """Lines with their ends, lazily. `str.splitlines` would also split at form feeds."""
    return (match.group() for match in _LINE.finditer(text))


def first_lines(text: str, count: int, start: int = 0) -> list[str]:
    """A sample of the lines that hold something, without their ends."""
    sample: list[str] = []
    for match in islice(_FILLED_LINE.finditer(text, start, start + _SEARCHED), count):
        sample.append(match[0])
        if match.end() - start > _SAMPLED and len(sample) > 2:
            break
    return sample


@contextmanager
def blaming_damage(name: str) -> Iterator[None]:
    try:
        yield
    except MemoryError:  # Arrow's is also an ArrowException
        raise
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"{name} is damaged or in another format: {cause!r}") from error


class Source:
    """One input, read at most once, since it may be a pipe."""

    def __init__(self, path: StrPath, options: ReadOptions | None) -> None:
        self.path = None if os.fspath(path) == "-" else local_path(path)
        self.name = "standard input" if self.path is None else str(path)
        self.options = options or ReadOptions()
        self.notes: list[str] = []  # what the readers assumed or passed over
        self.guessed_encoding: str | None = None  # a legacy one, once `text` has guessed it

    @cached_property
    def format(self) -> str:
        if named := self.options.format or (self.path and format_of(self.path)):
            return named
        if self.path and self.path.is_dir():
            return "parquet"
        return next((f for f, start in _SIGNATURES.items() if re.match(start, self.data)), "csv")

    @cached_property
    def data(self) -> bytes:
        if self.path:
            with self.path.open("rb") as file:
                check_size(os.fstat(file.fileno()).st_size, self.name)
                data = read_within_limits(file, self.name)
        else:
            data = read_within_limits(sys.stdin.buffer, self.name)
        if data.startswith(_GZIP):
            return read_within_limits(gzip.GzipFile(fileobj=io.BytesIO(data)), self.name)
        if re.match(_ZSTD, data):
            return read_within_limits(zstd.ZstdFile(io.BytesIO(data)), self.name)
        return data

    def file(self) -> Path | io.BytesIO:
        """The path where a library can open it directly, and the bytes otherwise."""
        path = self.path
        if path and (path.is_dir() or (path.is_file() and not _is_packed(path))):
            return path
        return io.BytesIO(self.data)

    def text(self) -> str:
        check_lines(self.data, self.name)
        encoding = (
            self.options.encoding
            or chardet.detect(
                self.data,
                max_bytes=len(self.data) + 1,  # the first accent may be in the last row
                exclude_encodings=("utf-7", "hz"),  # which would rewrite plain ASCII
                prefer_superset=True,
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
            self._note_guess(encoding, text)
        text = text.removeprefix("\ufeff")
        if fenced := _FENCED.fullmatch(text):
            self.notes.append("passed over a Markdown fence around the table")
            return fenced["above"] + fenced["inside"]  # with the line ends, for line numbers
        return text

    def _note_guess(self, encoding: str, text: str) -> None:
        """With words from the file, since only a person can tell whether the guess is right.
        Encodings differ in only some letters, so each word has one that the others lack."""
        words: list[str] = []
        for word in islice(_ACCENTED_WORD.finditer(text), _WORDS_SEARCHED):
            if not "".join(set(word[0]).difference(*words)).isascii():
                words.append(word[0])
        if self.guessed_encoding is None and words:
            self.guessed_encoding, shown = encoding, " ".join(words[:_WORDS_SHOWN])
            self.notes.append(f"read as {encoding}; if {shown!r} looks wrong, pass --encoding")
