"""`bvm_convergence`: the Bernstein–von Mises comparison on growing parts of one table."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from histmix_bayes.api.fit import fit
from histmix_bayes.api.result import Fit
from histmix_bayes.kernels.layout import Ints
from histmix_bayes.limits import read_integer
from histmix_bayes.reading.columns import read_numbers
from histmix_bayes.reading.dataset import HYPERGEOMETRIC_LIMIT, draw_counts
from histmix_bayes.reading.sources import Source
from histmix_bayes.results.warning import FitWarning
from histmix_bayes.seeds import streams

_PER_ROW = ("labels", "survey_weights", "clusters", "strata")
_FEWEST, _MOST_SIZES = 10, 50


@dataclass(frozen=True, eq=False, repr=False)
class BvmConvergence:
    """How the posterior approaches its Gaussian as rows are added.

    Attributes
    ----------
    table : pandas.DataFrame
        Indexed by n: the most `bins` in a column; `tv_distance` and `tv_noise_floor`; and the
        exact posterior's `shift` and `spread_ratio`, as in `Fit.bvm`.
    fits : tuple of Fit
        One for each row of the table.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> result = hb.bvm_convergence(data, k=2, sizes=[250, 500], bins=4, random_seed=0)
    >>> distances = result.table["tv_distance"]
    >>> axes = result.plot()
    """

    table: pd.DataFrame
    fits: tuple[Fit, ...]

    def __repr__(self) -> str:
        return (
            f"{self.table.round(3).to_string()}\nAt the largest size: {self.fits[-1].bvm().verdict}"
        )

    def plot(self, ax: Any = None) -> Any:
        """Draws the distance against n, over its noise floor, and returns the matplotlib axes."""
        from histmix_bayes.plots.bvm import plot_convergence

        return plot_convergence(self.table, ax)


def bvm_convergence(
    data: Any,
    k: int | None = None,
    sizes: Iterable[int] | None = None,
    *,
    random_seed: Any = None,
    **options: Any,
) -> BvmConvergence:
    """Fit nested random subsamples, and compare each posterior with its Gaussian.

    By the paper's Theorem 1, the total variation distance tends to 0 if the bins grow slowly enough
    with n. Each subsample chooses its own, unless you give `bins`.

    Parameters
    ----------
    data, k, random_seed
        As in `fit`.
    sizes : iterable of int, optional
        Numbers of individuals. By default four, up to all of them, each about three times the last.
    **options
        Any other arguments of `fit`. A `labelled` reference is used whole.

    Returns
    -------
    BvmConvergence

    Warns
    -----
    FitWarning
        As `fit` does, for the largest size. The other fits' warnings are in their `notes`.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> hb.bvm_convergence(data, k=2, sizes=[250, 500], random_seed=0).table.index.tolist()
    [250, 500]
    """
    source, counts = Source(data), options.get("counts")
    source.require_cells()
    each = np.ones(source.n_rows, np.int64) if counts is None else _read_counts(source, counts)
    sizes = _read_sizes(sizes, int(each.sum()))
    drawing, *seeds = streams(random_seed, 1 + len(sizes))
    fits, rows = [], []
    for drawn, seed in zip(_nested(each, sizes, drawing), seeds, strict=True):
        part, arguments = _subsample(source, drawn, options)
        with warnings.catch_warnings(action="ignore", category=FitWarning):
            fits.append(fit(part, k, random_seed=seed, **arguments))
        limit = fits[-1].bvm()
        rows.append(
            {
                "bins": max(fits[-1].setup.layout.levels),
                "tv_distance": limit.tv_distance,
                "tv_noise_floor": limit.tv_noise_floor,
                **limit.table.loc["posterior"],
            }
        )
    for note in fits[-1].notes:
        warnings.warn(note, FitWarning, stacklevel=2)
    return BvmConvergence(pd.DataFrame(rows, pd.Index(sizes, name="n")), tuple(fits))


def _read_counts(source: Source, counts: Any) -> Ints:
    raw = source.column_for(counts, "counts")
    values = read_numbers(raw)
    if not ((values >= 0) & (values % 1 == 0)).all() or values.sum() >= HYPERGEOMETRIC_LIMIT:
        raise ValueError(
            f"The counts {raw.name!r} must be whole numbers, zero or more, and sum to at most "
            f"{HYPERGEOMETRIC_LIMIT - 1:,}."
        )
    return values.astype(np.int64)


def _read_sizes(sizes: Iterable[int] | None, n: int) -> list[int]:
    if sizes is None:
        return sorted({max(round(n / part), min(100, n // 2)) for part in (30, 10, 3, 1)})
    listed = list(sizes) if isinstance(sizes, Iterable) else []
    if not 1 <= len(listed) <= _MOST_SIZES:
        raise ValueError(
            f"sizes must list 1 to {_MOST_SIZES} numbers of rows, such as [200, 2000]."
        )
    found = sorted(
        {read_integer(size, "Each of sizes", _FEWEST, HYPERGEOMETRIC_LIMIT - 1) for size in listed}
    )
    if found[-1] > n:
        raise ValueError(f"sizes asks for {found[-1]:,} individuals, but the table has {n:,}.")
    return found


def _nested(counts: Ints, sizes: list[int], rng: np.random.Generator) -> Iterator[Ints]:
    """For each size, how many of each row's individuals are drawn. Each draw holds the last."""
    drawn = np.zeros_like(counts)
    for size in sizes:
        drawn = drawn + draw_counts(counts - drawn, size - int(drawn.sum()), rng)
        yield drawn


def _subsample(source: Source, drawn: Ints, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The user's table with `drawn` individuals of each row, and `fit`'s arguments for it."""
    rows, options = np.flatnonzero(drawn), dict(options)
    part = source.rows(rows)
    for role in _PER_ROW:
        given = options.get(role)
        if not (given is None or given in source or isinstance(given, str | int)):
            if role == "labels" and options.get("labelled") is not None:
                continue  # they are the reference's
            options[role] = source.column_for(given, role).values[rows]
    if (counts := options.get("counts")) is None:
        return part, options
    if counts not in source:
        return part, options | {"counts": drawn[rows]}
    if source.is_array:
        part[:, counts] = drawn[rows]
        return part, options
    frame = nw.from_native(part, eager_only=True)
    column = nw.new_series(counts, drawn[rows], backend=frame.implementation)
    return frame.with_columns(column).to_native(), options
