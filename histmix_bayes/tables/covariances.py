"""The conditional covariances of yes/no tests that are in one block."""

from collections.abc import Hashable
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.partition import Block
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import kind_of_estimate, summarise


def covariances(fit: Record, prob: float = 0.95, kind: Kind | None = None) -> pd.DataFrame:
    """Tabulate the covariance, within each population, of each two yes/no tests in a block.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.

    Returns
    -------
    pandas.DataFrame
        Indexed by (first, second, population).

    Notes
    -----
    It is P(both are positive) − P(the first is) P(the second is), and 0 for independent tests.
    Outside `prevalence`, a column with two values counts its second as positive.

    Examples
    --------
    >>> tests = pd.DataFrame({"a": [1, 1, 0, 0], "b": [1, 0, 1, 0], "n": [38, 2, 87, 35]})
    >>> priors = {"sensitivity": {"b": (22, 5.5)}, "specificity": {"b": (14, 6)}}
    >>> fit = hb.prevalence(tests, counts="n", blocks=[("a", "b")], progressbar=False, **priors)
    >>> fit.covariances().index.tolist()
    [('a', 'b', 'positive'), ('a', 'b', 'negative')]
    """
    kind = fit.resolve_kind(kind)
    if not (drawn := covariance_draws(fit, kind)):
        raise ValueError(
            "This fit has no block with two yes/no tests. Name the tests that may depend on each "
            "other, as in `blocks=[('a', 'b')]`."
        )
    centres = covariance_draws(fit, kind_of_estimate(kind)).values()
    rows = [(*pair, population) for pair in drawn for population in fit.setup.populations]
    index = pd.MultiIndex.from_tuples(rows, names=["first", "second", "population"])
    means = np.hstack([*centres]).mean(axis=0)
    return summarise(means, np.hstack([*drawn.values()]), prob, kind, index)


def covariance_draws(fit: Record, kind: Kind) -> dict[tuple[Hashable, Hashable], Floats]:
    """The (m, k) covariances of each two yes/no tests in one of the model's blocks."""
    setup, states, found = fit.setup, fit.of_kind(kind).states, {}
    states = fit.states() if states is None else states
    for block, first in zip(setup.partition.coordinates, setup.layout.column_rows, strict=True):
        if isinstance(block, Block):
            cells, tables = block.completed(states[:, first : first + block.n_bins])
            results = {
                part.name: is_positive[bins]
                for part, bins in zip(block.parts, cells.T, strict=True)
                if (is_positive := _is_positive(part, setup.tests.get(part.name))) is not None
            }
            for (one, x), (other, y) in combinations(results.items(), 2):
                found[one, other] = (x * y) @ tables - (x @ tables) * (y @ tables)
    return found


def _is_positive(column: Any, positive: Any) -> Floats | None:
    """1 for each of a yes/no test's bins that is positive, and 0 for the rest; or else None."""
    if isinstance(positive, tuple):
        return np.array([level in positive for level in column.levels], float)
    return np.arange(2.0) if column.n_bins == 2 and getattr(column, "discrete", True) else None
