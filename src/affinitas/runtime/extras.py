"""Optional dependencies."""

from importlib.util import find_spec


def require(module: str, extra: str, purpose: str) -> None:
    """Raise an `ImportError` that names the install command unless `module` is installed."""
    if find_spec(module) is None:
        raise ImportError(
            f'{purpose} needs {module}. In a clone of affinitas, run: pip install ".[{extra}]"'
        )
