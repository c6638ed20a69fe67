"""Warnings about the user's table."""

import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parent.parent)


class TableWarning(UserWarning):
    """A column was left out, or was read in a way that the user should know of."""


def caution(message: str) -> None:
    """Warn, pointing at the user's line of code."""
    warnings.warn(message, TableWarning, skip_file_prefixes=(_PACKAGE,))
