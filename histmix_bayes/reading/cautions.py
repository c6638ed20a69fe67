"""Warnings about the user's table."""

import warnings
from pathlib import Path

_PACKAGE = str(Path(__file__).parent.parent)


class TableWarning(UserWarning):
    """A column was left out, or was read in a way that the user should know of.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> import warnings
    >>> with warnings.catch_warnings(action="error", category=hb.TableWarning):
    ...     hb.fit(data.assign(site="A"), k=2)  # doctest: +IGNORE_EXCEPTION_DETAIL
    Traceback (most recent call last):
    TableWarning: Column 'site' is left out: ...
    """


def caution(message: str) -> None:
    """Warn, pointing at the user's line of code."""
    warnings.warn(message, TableWarning, skip_file_prefixes=(_PACKAGE,))
