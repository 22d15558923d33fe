"""Optional dependencies."""

from importlib.util import find_spec


def require(module: str, extra: str, purpose: str) -> None:
    """Raise an `ImportError` that names the install command unless `module` is installed."""
    if find_spec(module) is None:
        raise ImportError(
            f'{purpose} needs {module}. Run pip install ".[{extra}]" in a clone of affinitas, or '
            f"add [{extra}] to the wheel or URL that you installed."
        )
