"""Tables whose cells are parted by spaces or runs of tabs, and how they differ from texts."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .delimited import ragged_line, read_delimited
from .layout import (
    FIGURE,
    FOOTNOTE,
    TITLE_LINES,
    Rows,
    classify_cells,
    find_numeric_columns,
    usual_width,
)
from .limits import check_width
from .source import Source, lines
from .table import Table

type Splitter = Callable[[str], list[str]]

_QUOTED = r'"(?:[^"\\]|\\.|"")*+"(?![^ \t])'  # R writes a quote inside a cell as \"
_NUMBER = r"[-+−(]?[$€£]?\.?\d[\d.,]*(?:[eE][-+]?\d+)?%?\)?|NA|NaN|nan|[-?.]+"  # or a gap
_WORD = rf"(?!(?:{_NUMBER})(?![^ \t]))[^ \t]+"
_ANY_GAP = re.compile(rf"{_QUOTED}|[^ \t]+")
_WIDE_GAP = re.compile(rf"{_QUOTED}|[^ \t]+(?: [^ \t]+)*")
# A whole number belongs to a name if more of the name follows, or the gap that ends its column.
_NAME = re.compile(rf"{_QUOTED}|{_WORD}(?: (?:{_WORD}|\d+(?= {_WORD}|  |\t)))*|[^ \t]+")
_COMMENT = re.compile(r"[#%]+ *")
_DECIMAL = re.compile(r"[.,]\d")
_PHONE = re.compile(r"(\+|\(?0\d)[\d ()]+")
_RULE = "-=+| \t"  # the characters of a line that underlines a header
_MANY_AMOUNTS = 4  # more than an address or a product's name holds
_AMOUNT = re.compile(r"[-−]?(0|[1-9]\d*)")


def split_at_any_gap(line: str) -> list[str]:
    return line.split() if line.isascii() and '"' not in line else _ANY_GAP.findall(line)


def split_at_tabs(line: str) -> list[str]:
    if "\t" not in line:
        return split_at_any_gap(line)
    return [cell for cell in (cell.strip(" ") for cell in line.split("\t")) if cell]


# In order of precedence. The last two keep names of several words whole.
_SPLITTERS: tuple[Splitter, ...] = (split_at_any_gap, _WIDE_GAP.findall, _NAME.findall)


class Spacing(NamedTuple):
    """One way to split the first lines of a file, and what comes of it."""

    split: Splitter
    width: int
    numeric: NDArray[np.bool_]  # for each column
    rows: list[list[str]]  # those of the usual width, with numbers in the numeric columns
    top: int  # lines above the table's body
    header: list[str] | None  # from the last of those
    misfits: int  # other lines from there on, except footnotes


def find_spacing(head: Sequence[str], splitters: Sequence[Splitter] = _SPLITTERS) -> Spacing:
    """The way of splitting that puts the most numbers in columns."""
    return max((_try_splitter(head, split) for split in splitters), key=_merit)


def _merit(spacing: Spacing) -> tuple[int, ...]:
    header = spacing.header
    # A name for every column beats row names, if wide gaps show where the names end.
    complete = bool(header and header[0]) and spacing.split != _NAME.findall
    numbers = len(spacing.rows) * int(spacing.numeric.sum())
    return numbers, spacing.width > 1, -spacing.misfits, bool(header), complete


def _try_splitter(head: Sequence[str], split: Splitter) -> Spacing:
    rows = [[] if _is_comment(line) else split(line.strip()) for line in head]
    width = usual_width([row for row in rows if row] or [[""]])
    even = [position for position, row in enumerate(rows) if len(row) == width]
    number, missing = classify_cells([rows[position] for position in even], width)
    below = slice(len(even) > 1, None)  # what may be the header
    numeric = find_numeric_columns(number[below], missing[below])
    fitting = np.compress((number | missing)[:, numeric].all(axis=1), even).tolist()
    top = fitting[0] if fitting else 0
    while top and _is_faulty_row(head, rows, top - 1, numeric):
        top -= 1
    misfits = sum(
        position not in fitting and bool(rows[position]) and not FOOTNOTE.match(head[position])
        for position in range(top, len(head))
    )
    above = [line for line in head[:top] if line.strip(_RULE)]
    body = [rows[position] for position in fitting]
    header = _split_header(above[-1], body, split) if above and body else None
    if body and len(above) > 1 and above[-2].startswith(" " * len(index := above[-1].rstrip())):
        # pandas prints the name of the index on a line of its own, below and clear of the others.
        header = _split_header(f"{index}  {above[-2].strip()}", body, split) or header
    return Spacing(split, width, numeric, body, top, header, misfits)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("# ", "% ", "#\t", "##")) or line.strip() == "#"


def _is_faulty_row(head: Sequence[str], rows: Rows, at: int, numeric: NDArray[np.bool_]) -> bool:
    """Whether a line above the first good row belongs to the body, and so is no title."""
    row, width = rows[at], len(numeric)
    sizes = len(row) == 1 or (not numeric[0] and row[1:] == [str(width - 1)])
    if at == 0 and width > 2 and sizes and row[0].isdecimal():
        return False  # the count of the rows, and of word2vec's dimensions
    if len(row) == width - 1 and head[at].startswith("  ") and head[at + 1][0] != " ":
        return False  # numbers that name the columns, clear of the row names
    number = classify_cells([row], len(row))[0][0]
    starts_alike = np.array_equal(number, numeric[: len(row)])
    return bool(number.any() and (starts_alike or number.sum() >= numeric.sum() - 1))


def _split_header(line: str, body: Rows, split: Splitter) -> list[str] | None:
    """A name for each column, except perhaps the row names, which R and pandas leave without."""
    width, whole = len(body[0]), line.strip()
    bare = whole[mark.end() :] if (mark := _COMMENT.match(whole)) else whole  # as NumPy writes it
    ways = [each(text) for text in (bare, whole) for each in (split, *_SPLITTERS)]
    if names := next((way for way in ways if len(way) == width), None):
        return names
    first = [row[0] for row in body]
    counter = first == [str(n) for n in range(1, len(first) + 1)]
    if not mark and (line[0] in ' "' or counter or not any(map(FIGURE.match, first))):
        return next((["", *way] for way in ways if len(way) + 1 == width), None)
    return None  # a title, though it may have as many words


def has_delimiting_comma(line: str) -> bool:
    """Whether a comma is outside quotes, numbers such as 1,5 and names such as Lee, Ann."""
    cells = _ANY_GAP.findall(re.sub(r", (?=[^\W\d])", " ", line))
    marked = [cell for cell in cells if "," in cell and not re.fullmatch(_QUOTED, cell)]
    return bool(marked) and not classify_cells([marked], len(marked))[0].all()


def is_table(spacing: Spacing, head: Sequence[str]) -> bool:
    """Whether the lines are rows. Sentences, names and addresses have spaces and numbers too."""
    titles = sum(not _is_comment(line) for line in head[: spacing.top]) - bool(spacing.header)
    room = max(TITLE_LINES, len(spacing.rows)) if spacing.numeric.all() else TITLE_LINES
    if spacing.width < 2 or not spacing.rows or titles > room:
        return False
    body = [line.strip() for line in head[spacing.top :] if not _is_comment(line)]
    columns = list(zip(*spacing.rows, strict=True))
    figures, texts = ([*compress(columns, kind)] for kind in (spacing.numeric, ~spacing.numeric))
    decimals = sum(any(map(_DECIMAL.search, column)) for column in figures)
    if not texts:
        phones = all(map(_PHONE.fullmatch, body)) and not all(map(_is_amount, figures[1:]))
        return not phones
    if len(spacing.rows) <= spacing.misfits or (len(spacing.rows) < 2 and not decimals):
        return False
    if all(cell[0] == '"' or cell == "NA" for column in texts for cell in column):
        return True
    if not figures:
        return not spacing.misfits and 2 * sum("   " in line for line in body) > len(body)
    if len(figures) == 1 and spacing.numeric[0] and not decimals:
        return False  # addresses, or a numbered list
    aligned = 2 * sum("  " in line or "\t" in line for line in body) > len(body)
    return aligned or _is_unlike_prose(spacing, columns, decimals)


def _is_unlike_prose(spacing: Spacing, columns: Rows, decimals: int) -> bool:
    """The evidence that is left where single spaces part both words and numbers."""
    numeric = spacing.numeric
    surplus = numeric.sum() - (~numeric).sum()
    amounts = numeric & [_is_amount(column) for column in columns]
    # Sentences from one pattern have the same words around their numbers.
    patterned = surplus <= 0 and sum(map(_is_one_word, compress(columns, ~numeric))) >= 2
    if spacing.split is not split_at_any_gap:  # which any sentence with as many numbers fits
        return bool(not patterned and surplus >= 0 and _has_neighbours(amounts))
    if spacing.header and spacing.header[0]:
        return True
    return not patterned and bool(
        _has_neighbours(amounts)
        or (surplus > 0 and (_has_neighbours(numeric) or amounts.sum() >= 2))
        or decimals >= (1 if surplus >= 0 else 2)
        or amounts.sum() >= _MANY_AMOUNTS
    )


def _has_neighbours(marked: NDArray[np.bool_]) -> bool:
    return bool((marked[1:] & marked[:-1]).any())


def _is_amount(column: Sequence[str]) -> bool:
    """Unlike years, postal codes and parts of phone numbers, which are long or padded."""
    if not all(cell.lstrip("+").isdecimal() for cell in column):
        return True
    widths = set(map(len, column))
    return all(map(_AMOUNT.fullmatch, column)) and (len(widths) > 1 or max(widths) < 4)


def _is_one_word(column: Sequence[str]) -> bool:
    word = column[0]
    return len(set(column)) == 1 and len(word) > 1 and word.replace(" ", "").isalpha()


def _fits(row: list[str], spacing: Spacing) -> bool:
    number, _ = classify_cells([row], spacing.width)
    return len(row) == spacing.width and bool(number[0, spacing.numeric].all())


def read_spaced(text: str, spacing: Spacing, source: Source) -> Table:
    return read_delimited("\n".join(_with_tabs(text, spacing, source)), "\t", source)


def _with_tabs(text: str, spacing: Spacing, source: Source) -> Iterator[str]:
    """Each line with one tab between cells. No cell can be empty, so no line may lack one."""
    numbered = enumerate(map(str.strip, lines(text)), 1)
    above: list[str] = []
    while sum(map(bool, above)) < spacing.top:
        above.append(next(numbered)[1])
    above = [" ".join(line.split()) if line.strip(_RULE) else "" for line in above]
    if spacing.header:
        last = max(n for n, line in enumerate(above) if line)
        above = ["" if line == " ".join(spacing.header[1:]) else line for line in above]
        above[last] = "\t".join(spacing.header)
    yield from above
    split, width = spacing.split, spacing.width
    for number, line in numbered:
        check_width(line, source.name)
        cells = split(line)
        # Where the rows start with names, such as the words of a vocabulary, one may be "#".
        comment = line.startswith(("#", "% ")) and (
            spacing.numeric[0] or (_is_comment(line) and not _fits(cells, spacing))
        )
        if len(cells) == width and not comment:
            yield "\t".join(cells).replace('\\"', '""')
        elif comment or not line:
            yield ""
        elif FOOTNOTE.match(line):
            yield " ".join(cells)
        else:
            remedy = "write NA for a missing value"
            if len(cells) > width:
                remedy = "put quotes around a cell that contains spaces"
            raise ragged_line(source, number, len(cells), width, remedy)
