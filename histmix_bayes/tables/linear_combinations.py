"""The linear combinations of columns that a repair cut into bins."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import pandas as pd

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.projection import Projection
from histmix_bayes.tables.estimates import figures


@dataclass(frozen=True, eq=False, repr=False)
class LinearCombinations:
    """The linear combinations that replaced dependent measurements, and their bins.

    Attributes
    ----------
    loadings : pandas.DataFrame, shape (columns, combinations)
    transformations : pandas.DataFrame
        Each column's `low`, `high`, `bend`, `centre` and `scale`.
    edges : mapping
        Each combination's bin edges, with both ends.

    Notes
    -----
    Each combination is Σ loading × z, over the transformed columns z. A value x is clipped to
    [low, high], and u = (x − low) / (high − low), less 1 if bend < 0. Then
    z = (log(1 + bend × u) / bend − centre) / scale. A bend near 0 only standardises the column.
    A missing z is filled in by linear regression on the rest of its row.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(1).sample(500, random_seed=0)
    >>> data += np.random.default_rng(1).normal(0, 0.1, (500, 1))  # an error common to all columns
    >>> hb.fit(data, k=2).linear_combinations().loadings.index.tolist()
    ['x0', 'x1', 'x2']
    """

    loadings: pd.DataFrame
    transformations: pd.DataFrame
    edges: Mapping[Hashable, Floats]

    def __repr__(self) -> str:
        return "\n".join(
            [
                "Loadings on the standardised columns (see .transformations):",
                self.loadings.to_string(float_format="{:.3f}".format),
                "Bin edges:",
                *(f"{name}: {figures(edges)}" for name, edges in self.edges.items()),
            ]
        )


def linear_combinations(fit: Record) -> LinearCombinations:
    """Give the linear combinations that were cut into bins in place of dependent measurements.

    Returns
    -------
    LinearCombinations

    Raises
    ------
    ValueError
        If the fit has none.
    """
    found = [each for each in fit.setup.partition.members if isinstance(each, Projection)]
    if not found:
        raise ValueError(
            "This fit has no linear combinations: only a repair of dependent measurements "
            "makes them. Its bins are in `setup.partition`."
        )
    index = pd.Index(found[0].columns, name="column", tupleize_cols=False)
    names = ("low", "high", "bend", "centre", "scale")
    order = index.get_indexer([name for name in fit.setup.categories if name in found[0].columns])
    return LinearCombinations(
        pd.DataFrame({each.name: each.loadings for each in found}, index).take(order),
        pd.DataFrame({name: getattr(found[0].warp, name) for name in names}, index).take(order),
        {each.name: each.intervals.edges for each in found},
    )
