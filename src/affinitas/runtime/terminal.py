"""Text that a terminal shows rather than obeys."""

import re

# Control codes other than tab and line feed, and the marks that reorder the text after them.
_OBEYED = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def escape_controls(text: str) -> str:
    return _OBEYED.sub(lambda match: repr(match[0])[1:-1], text)
