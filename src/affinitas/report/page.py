"""Packing the content, the style and the script into one page."""

import base64
import gzip
import hashlib
import html
import json
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from affinitas.runtime.arrays import Array

#: In the order in which they run.
_SCRIPTS = ("dom.js", "data.js", "map.js", "panel.js", "main.js")


def render(title: str, content: dict[str, Any]) -> str:
    """Users' text travels as base64, and the page's policy lets only our own script run."""
    script = "\n".join(map(_asset, _SCRIPTS))
    text = json.dumps(content, separators=(",", ":"), allow_nan=False)
    return Template(_asset("page.html")).substitute(
        title=html.escape(title),
        style=_asset("page.css"),
        script=script,
        digest=_encoded(hashlib.sha256(script.encode()).digest()),
        content=_encoded(gzip.compress(text.encode(), 3, mtime=0)),
    )


def packed(values: Array, dtype: str) -> str:
    """Numbers for one of JavaScript's typed arrays."""
    with np.errstate(over="ignore"):
        return _encoded(values.astype(dtype).tobytes())


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()


def _asset(name: str) -> str:
    return files(__package__).joinpath("assets", name).read_text("utf-8")
