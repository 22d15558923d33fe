"""The words that a model expects before each text."""

import re
from pathlib import Path
from typing import Any

#: Names under which models declare a prompt for comparing texts with each other, the best first.
_SYMMETRIC = ("clustering", "sts", "sentence-similarity", "similarity")
#: Names of the prompt for the texts that are searched, as opposed to the questions.
_DOCUMENT = ("document", "passage", "corpus")
#: The e5 family declares no prompt, but was trained with this one on both sides of such tasks.
_E5_PROMPT = "query: "
_E5_NAME = re.compile(r"(?<![a-z0-9])e5[-_](small|base|large)(?![-_]instruct)", re.IGNORECASE)


def choose_prompt(model: Any, name: str) -> str:
    """What the model declares for clustering or by default, or else what its family needs."""
    declared = {key.casefold(): prompt for key, prompt in model.prompts.items() if prompt}
    choices = [
        *map(declared.get, _SYMMETRIC),
        model.prompts.get(model.default_prompt_name),
        _E5_PROMPT if declared.get("query") == _E5_PROMPT or _is_e5(name) else None,
        *map(declared.get, _DOCUMENT),
    ]
    return next(filter(None, choices), "")


def _is_e5(name: str) -> bool:
    """By its name or, as a folder can have any name, by the card that was saved with it."""
    card = Path(name, "README.md")
    words = card.read_text("utf-8", "replace") if card.is_file() else ""
    return bool(_E5_NAME.search(Path(name).name)) or f'should start with "{_E5_PROMPT}"' in words
