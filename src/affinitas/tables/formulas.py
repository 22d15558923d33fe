"""Keeping text from becoming a formula when a spreadsheet opens our CSV."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from .spelling import as_text, join
from .table import Table

# Importers trim spaces, and East Asian Excel takes the full-width signs too.
_START = r"^[\s\p{Z}\x00-\x1f\x{feff}]*"
_SIGN, _OPERATOR = "[-+@－＋＠]", "[-+*/^&=<>:]"
_NUMBER = r"(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?"
_TERM = rf'[-+(\s]*({_NUMBER}|\$?[a-z]{{1,3}}\$?\d+|"[^"]*")[)%\s]*'
_CALL = rf"(.*[a-z][\w.]*|(.*({_OPERATOR}|[(,;]))?\s*[a-z][\w.]*\s+)\("
_LINK = r".*(\|.*!|![$a-z])"  # to another program, or to another sheet
_ARITHMETIC = rf"{_TERM}({_OPERATOR}+{_TERM})*$"
_FORMULA = rf"(?is){_START}([=＝].|{_SIGN}({_CALL}|{_LINK}|{_ARITHMETIC}))"
_NUMBER_OR_HANDLE = rf"(?i){_START}({_SIGN}\s*{_NUMBER}\s*%?|@\w+)\s*$"


def guard_formulas(table: Table) -> tuple[Table, int]:
    """Put an apostrophe before text that a spreadsheet would compute, and count those cells.

    What came from a file of plain text was never marked as text, and stays as it was written.
    """
    names, columns, count = list(table.names), table.cells.columns, 0
    for position, name in enumerate(table.names):
        if not (table.is_typed or name in table.copies) or not _holds_text(columns[position].type):
            continue
        text = as_text(columns[position])
        if not pc.any(pc.match_substring_regex(text, _FORMULA)).as_py():
            continue
        risky = _is_formula(text)
        if not table.is_typed:  # a copy may come from a saved model, and so from any file
            for own in set(table.names) - set(table.copies):
                risky = pc.and_not(risky, pc.is_in(text, table.text(own)))
        columns[position] = _guard(text, risky)
        count += pc.sum(risky).as_py()
    if table.is_typed:
        header = as_text(pa.array(names))
        risky = _is_formula(header)
        names, count = _guard(header, risky).to_pylist(), count + pc.sum(risky).as_py()
    return replace(table, cells=pa.table(columns, names=names)), count


def _holds_text(kind: pa.DataType) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return pa.types.is_dictionary(kind) or not (
        pa.types.is_primitive(kind) or pa.types.is_nested(kind)
    )


def _is_formula(text: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.and_not(*(pc.match_substring_regex(text, p) for p in (_FORMULA, _NUMBER_OR_HANDLE)))


def _guard(text: pa.ChunkedArray, risky: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(risky, join("'", text), text)
