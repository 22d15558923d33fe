"""Typed values as text and as JSON, a column at a time.

Nothing passes through Python's dates, which end at the year 9999 and at microseconds.
"""

import json
from collections.abc import Callable
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()  # plain strings overflow at 2 GB, as soon as chunks are joined
_DECIMALS = {"s": 0, "ms": 3, "us": 6, "ns": 9}
_FAR_DAYS = 10_000_000  # from 1970; Arrow's calendar ends at the year 32,767
_WHOLE = 1e16  # floats below this are written in full, as Python writes them


def as_text(column: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray:
    """Any column as strings, with "" for nulls. Lists and objects are JSON."""
    chunks = getattr(column, "chunks", [column])
    return pa.chunked_array([_text(chunk).fill_null("") for chunk in chunks], TEXT)


def as_json(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Each cell as JSON, which has no infinity: a cell that is one becomes a string."""
    cells = pa.chunked_array(map(_json, column.chunks), TEXT)
    if pa.types.is_floating(column.type) and pc.any(infinite := pc.is_inf(column)).as_py():
        return pc.if_else(infinite.fill_null(False), join('"', as_text(column), '"'), cells)
    return cells


def join(*pieces: pa.Array | str, between: str = "") -> pa.Array:
    """Columns of text and fixed strings, side by side."""
    return pc.binary_join_element_wise(
        *(pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*pieces, between))
    )


def json_objects(members: dict[str, pa.Array]) -> pa.Array:
    """An object for each row of these columns of JSON."""
    pieces: list[pa.Array | str] = []
    for name, values in members.items():
        pieces += [", " if pieces else "", f"{_quote(name)}: ", values]
    return join("{", *pieces, "}")


def spell_duration(ticks: int, unit: str) -> str:
    """Hours, minutes and seconds, as a spreadsheet shows a span."""
    seconds, nanoseconds = divmod(abs(ticks) * 10 ** (9 - _DECIMALS[unit]), 10**9)
    fraction = f".{nanoseconds:09}".removesuffix("000") if nanoseconds else ""
    return (
        f"{'-' * (ticks < 0)}{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}{fraction}"
    )


def is_list(kind: pa.DataType) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType
    return isinstance(kind, (*lists, pa.ListViewType, pa.LargeListViewType))


def _text(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _text(values.dictionary).take(values.indices)
    if isinstance(kind, pa.UuidType):
        return _each(str, values)
    if isinstance(kind, pa.BaseExtensionType):
        return _text(values.storage)
    if pa.types.is_nested(kind):
        return _nested(values)
    if pa.types.is_duration(kind):
        return _each(lambda ticks: spell_duration(ticks, kind.unit), values.cast(pa.int64()))
    if pa.types.is_temporal(kind):
        return _moments(values)
    if "binary" in str(kind):
        return _each(_spell_bytes, values)
    text = values.cast(TEXT)
    if pa.types.is_decimal(kind):  # Arrow gives an exponent to zero and to small numbers
        return _respell(text, pc.match_substring(text, "E"), values, _in_full)
    return text


def _moments(values: pa.Array) -> pa.Array:
    text = values.cast(TEXT)
    if not pa.types.is_time(values.type):
        days = values.to_numpy(zero_copy_only=False).astype("datetime64[D]").astype(np.int64)
        far = pc.and_(pa.array(np.abs(days) > _FAR_DAYS), values.is_valid())
        text = _respell(text, far, values, _far_moments)
    return pc.replace_substring_regex(text, r"\.0+($|[-+Z])", r"\1")


def _far_moments(values: pa.Array) -> pa.Array:
    zone: Literal["UTC", "naive"] = "UTC" if getattr(values.type, "tz", None) else "naive"
    spelled = np.datetime_as_string(values.to_numpy(zero_copy_only=False), timezone=zone)
    return pc.replace_substring(pa.array(spelled, TEXT), "T", " ")


def _in_full(decimals: pa.Array) -> pa.Array:
    return _each("{:f}".format, decimals)


def _spell_bytes(value: bytes) -> str:
    """Older programs store text as bytes. Anything else is hexadecimal."""
    text = value.decode(errors="replace")
    return value.hex() if "\ufffd" in text or "\0" in text else text


def _json(values: pa.Array) -> pa.Array:
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(kind, pa.UuidType):
        return _json(values.storage)
    if pa.types.is_dictionary(kind) and not pa.types.is_string(kind.value_type):
        return _json(values.dictionary_decode())
    text = _text(values)
    if pa.types.is_floating(kind):
        wide = values.cast(pa.float64())
        whole = pc.and_(pc.equal(pc.trunc(wide), wide), pc.less(pc.abs(wide), _WHOLE))
        text = _respell(text, whole, wide, lambda w: join(_text(w.cast(pa.int64())), ".0"))
        text = _respell(text, pc.invert(pc.is_finite(wide)), wide, lambda w: pa.nulls(len(w), TEXT))
    elif not (pa.types.is_nested(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        if getattr(kind, "tz", None):  # an offset as RFC 3339 has it
            text = pc.replace_substring(text, "Z", "+0000")
            text = pc.replace_substring_regex(text, r"(\d\d)$", r":\1")
        text = _each(_quote, text)
    return text.fill_null("null")


def _nested(values: pa.Array) -> pa.Array:
    kind = values.type
    if pa.types.is_struct(kind):
        members = dict(zip(kind.names, map(_json, values.flatten()), strict=True))
        return pc.if_else(values.is_valid(), json_objects(members), pa.scalar(None, TEXT))
    if pa.types.is_map(kind):  # a list of pairs, since its keys need not be strings
        values = values.cast(pa.list_(kind.field(0)))
        keys, items = map(_json, values.flatten().flatten())
        elements = join("[", keys, ", ", items, "]")
    else:
        elements = _json(values.flatten())
    ends = np.cumsum(values.value_lengths().fill_null(0).to_numpy(), dtype=np.int64)
    lists = pa.LargeListArray.from_arrays(np.append(0, ends), elements, mask=values.is_null())
    return join("[", pc.binary_join(lists, pa.scalar(", ", TEXT)), "]")


def _respell(
    text: pa.Array, where: pa.Array, values: pa.Array, spell: Callable[[pa.Array], pa.Array]
) -> pa.Array:
    """The text, with the marked values spelled another way."""
    if not where.true_count:
        return text
    return pc.replace_with_mask(text, where.fill_null(False), spell(values.filter(where)))


def _each(spell: Callable[..., str], values: pa.Array) -> pa.Array:
    return pa.array([None if v is None else spell(v) for v in values.to_pylist()], TEXT)


_quote = json.JSONEncoder(ensure_ascii=False).encode
