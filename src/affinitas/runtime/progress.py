"""How long work says where it is."""

from collections.abc import Callable

#: Hears of a stage's name, and how much of it is done out of how much.
Progress = Callable[[str, float, float], None]


def silent(stage: str, done: float, total: float) -> None:
    """Progress that nobody watches."""
