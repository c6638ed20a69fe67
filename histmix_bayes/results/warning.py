"""Warnings about a fit."""

import os
import warnings
from pathlib import Path

_PACKAGE = f"{Path(__file__).parents[1]}{os.sep}"


class FitWarning(UserWarning):
    """The fit has not converged, fails a check, or has shares that the data do not determine.

    Examples
    --------
    To silence them, and read `Fit.notes` instead:

    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=hb.FitWarning):
    ...     notes = hb.fit(data, k=2, random_seed=0).notes
    """


def warn(*messages: str) -> None:
    """Give each message as a `FitWarning` that points at the user's line of code."""
    for message in messages:
        warnings.warn(message, FitWarning, skip_file_prefixes=(_PACKAGE,))
