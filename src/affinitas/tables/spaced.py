"""Tables whose cells are parted by spaces or runs of tabs, and how they differ from texts."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .delimited import ragged_line, read_delimited
from .layout import FOOTNOTE, TITLE_LINES, classify_cells, find_numeric_columns, usual_width
from .limits import MAX_COLUMNS, check_columns
from .source import Source, lines
from .table import Table

type Splitter = Callable[[str], list[str]]

_QUOTED = r'"(?:[^"\\]|\\.|"")*+"(?![^ \t])'  # R writes a quote inside a cell as \"
_WORD = r"(?![-+−(]?[$€£]?\.?\d[\d.,eE+-]*%?\)?(?![^ \t])|(?:NA|NaN|nan|[-?.]+)(?![^ \t]))[^ \t]+"
_ANY_GAP = re.compile(rf"{_QUOTED}|[^ \t]+")
_WIDE_GAP = re.compile(rf"{_QUOTED}|[^ \t]+(?: [^ \t]+)*")
# A whole number belongs to a name if more of the name follows, or the gap that ends its column.
_NAME = re.compile(rf"{_QUOTED}|{_WORD}(?: (?:{_WORD}|\d+(?= {_WORD}|  |\t)))*|[^ \t]+")
_COMMENT = re.compile(r"[#%]+ *")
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
    return max(
        (_try_splitter(head, split) for split in splitters),
        key=lambda s: (len(s.rows) * s.numeric.sum(), s.width > 1, -s.misfits, bool(s.header)),
    )


def _try_splitter(head: Sequence[str], split: Splitter) -> Spacing:
    rows = [[] if _is_comment(line) else split(line.strip()) for line in head]
    width = usual_width([row for row in rows if row] or [[""]])
    even = [position for position, row in enumerate(rows) if len(row) == width]
    number, missing = classify_cells([rows[position] for position in even], width)
    numeric = find_numeric_columns(number, missing)
    fitting = np.compress((number | missing)[:, numeric].all(axis=1), even).tolist()
    top = fitting[0] if fitting else 0
    # A faulty row at the top is no title: it has nearly as many numbers as the others.
    while top and _count_numbers(rows[top - 1]) >= max(1, numeric.sum() - 1):
        if len(rows[top - 1]) == 1 and rows[top - 1][0].isdecimal() and width > 2:
            break  # the count of the rows
        top -= 1
    misfits = sum(
        position not in fitting and bool(rows[position]) and not FOOTNOTE.match(head[position])
        for position in range(top, len(head))
    )
    above = [line for line in head[:top] if line.strip("-=+| \t")]  # a rule may underline it
    header = _split_header(above[-1], numeric, split) if above else None
    return Spacing(split, width, numeric, [rows[n] for n in fitting], top, header, misfits)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("# ", "% ", "#\t", "##")) or line.strip() == "#"


def _count_numbers(row: list[str]) -> int:
    return int(classify_cells([row], len(row))[0].sum())


def _split_header(line: str, numeric: NDArray[np.bool_], split: Splitter) -> list[str] | None:
    """A name for each column, except perhaps the row names, which R and pandas leave without."""
    line = line.strip()
    bare = line[mark.end() :] if (mark := _COMMENT.match(line)) else line  # as NumPy writes it
    ways = [each(text) for text in (bare, line) for each in (split, *_SPLITTERS)]
    if names := next((way for way in ways if len(way) == len(numeric)), None):
        return names
    return next((["", *way] for way in ways if len(way) + 1 == len(numeric) and not mark), None)


def is_table(spacing: Spacing, head: Sequence[str]) -> bool:
    """Whether the lines are rows. Sentences, names and addresses have spaces and numbers too."""
    split, width, numeric, rows, top, header, misfits = spacing
    body = [line.strip() for line in head[top:] if not _is_comment(line)]
    titles = sum(not _is_comment(line) for line in head[:top])
    if width < 2 or len(rows) < 2 or titles > TITLE_LINES + 1:
        return False
    columns = list(zip(*rows, strict=True))
    figures = [column for column, kind in zip(columns, numeric, strict=True) if kind]
    texts = [column for column, kind in zip(columns, numeric, strict=True) if not kind]
    decimals = sum(any(re.search(r"[.,]\d", cell) for cell in column) for column in figures)
    if not decimals and all(re.fullmatch(r"(\+|\(?0\d)[\d ()]+", line) for line in body):
        return not texts and all(map(_is_amount, figures[1:]))  # or else phone numbers
    if not texts:
        return True
    if misfits >= len(rows):
        return False
    if all(cell[0] == '"' or cell == "NA" for column in texts for cell in column):
        return True
    if not figures:
        return not misfits and 2 * sum("   " in line for line in body) > len(body)
    if len(figures) == 1 and numeric[0] and not decimals:
        return False  # an address, or an item of a numbered list
    if 2 * sum("  " in line or "\t" in line for line in body) > len(body):
        return True
    loose = split is not split_at_any_gap  # and so any sentence with as many numbers fits
    if header and header[0] and not loose:
        return True
    if len(figures) > len(texts) and not loose:
        return True
    # Sentences from one pattern have the same words between their numbers.
    if sum(_is_one_word(column) for column in texts) >= 2:
        return False
    amounts = np.array([kind and _is_amount(c) for c, kind in zip(columns, numeric, strict=True)])
    if loose:
        return bool((amounts[1:] & amounts[:-1]).any()) and len(figures) >= len(texts)
    few_words = decimals and len(figures) >= len(texts)
    return bool(
        few_words or decimals >= 2 or (amounts[1:] & amounts[:-1]).any() or amounts.sum() > 3
    )


def _is_amount(column: Sequence[str]) -> bool:
    """Unlike years, postal codes and parts of phone numbers, which are long or padded."""
    if not all(cell.lstrip("+").isdecimal() for cell in column):
        return True
    widths = set(map(len, column))
    return all(map(_AMOUNT.fullmatch, column)) and (len(widths) > 1 or max(widths) < 4)


def _is_one_word(column: Sequence[str]) -> bool:
    word, count = Counter(column).most_common(1)[0]
    return count == len(column) and len(word) > 1 and word.replace(" ", "").isalpha()


def read_spaced(text: str, spacing: Spacing, source: Source) -> Table:
    return read_delimited("\n".join(_with_tabs(text, spacing, source)), "\t", source)


def _with_tabs(text: str, spacing: Spacing, source: Source) -> Iterator[str]:
    """Each line with one tab between cells. No cell can be empty, so no line may lack one."""
    numbered = enumerate(map(str.strip, lines(text)), 1)
    above: list[str] = []
    while sum(map(bool, above)) < spacing.top:
        above.append(next(numbered)[1])
    above = [" ".join(line.split()) if line.strip("-=+| \t") else "" for line in above]
    if spacing.header:
        above[max(n for n, line in enumerate(above) if line)] = "\t".join(spacing.header)
    yield from above
    split, width = spacing.split, spacing.width
    for number, line in numbered:
        if len(line) > MAX_COLUMNS:
            check_columns(len(line.split(maxsplit=MAX_COLUMNS)), source.name)
        cells = split(line)
        if len(cells) == width and cells[0] != "#":
            yield "\t".join(cells).replace('\\"', '""')
        elif not line or _is_comment(line):
            yield ""
        elif FOOTNOTE.match(line):
            yield " ".join(cells)
        else:
            remedy = "write NA for a missing value"
            if len(cells) > width:
                remedy = "put quotes around a cell that contains spaces"
            raise ragged_line(source, number, len(cells), width, remedy)
