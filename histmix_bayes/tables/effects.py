"""What covariates do to the shares: log-odds, and shares at given values."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reading.formula import Covariates
from histmix_bayes.reading.frames import read_new_rows
from histmix_bayes.reading.sources import Source
from histmix_bayes.results.constants import N_STATES
from histmix_bayes.results.draws import Kind, spaced
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import Estimates, kind_of_estimate, summarise

_POINTS = 41  # along a covariate's range
_MOST_POINTS = 10_000


class SharesAt(Estimates):
    """A data frame of the shares at given covariates, indexed by those and the population.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> data["age"] = np.arange(500) % 60
    >>> hb.fit(data, k=2, bins=4, covariates="age").shares_at({"age": [20, 40]}).shape
    (4, 4)
    """

    @property
    def _constructor(self) -> type["SharesAt"]:
        return SharesAt

    def plot(self, ax: Any = None) -> Any:
        """Draw each population's share along the grid's first column.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional

        Returns
        -------
        matplotlib.axes.Axes
        """
        from histmix_bayes.plots.covariates import plot_shares_at

        return plot_shares_at(self, ax)


def effects(
    fit: Record,
    prob: float = 0.95,
    kind: Kind | None = None,
    *,
    baseline: Hashable = None,
    odds_ratios: bool = False,
) -> pd.DataFrame:
    """Tabulate the covariates' effects on the log-odds of each population against a baseline.

    Parameters
    ----------
    prob, kind : optional
        As in `summary`.
    baseline : hashable, optional
        By default the first population, or after `prevalence` the negative one.
    odds_ratios : bool
        Whether to exponentiate `mean`, `lower` and `upper`. `sd` is then the delta method's.

    Returns
    -------
    pandas.DataFrame
        Indexed by (population, term), and on the covariates' original scales.

    Notes
    -----
    The table has α and β in log(P(population j | w) / P(baseline | w)) = αⱼ + w′βⱼ.
    """
    covariates, setup, kind = _covariates(fit), fit.setup, fit.resolve_kind(kind)
    populations = setup.populations
    if baseline is not None and baseline not in populations:
        raise ValueError(f"There is no population {baseline!r}. They are {abridged(populations)}.")
    base = int(bool(setup.tests)) if baseline is None else populations.index(baseline)

    def log_odds(draws: Floats) -> Floats:
        contrasts = np.delete(draws - draws[..., [base]], base, axis=2)
        intercepts, slopes = np.split(contrasts, [len(setup.sizes)], axis=1)
        slopes = slopes / covariates.scale[:, None]
        intercepts = intercepts - (covariates.centre @ slopes)[:, None]
        return np.hstack([intercepts, slopes]).swapaxes(1, 2)

    intercepts = [f"Intercept[{name}]" for name in setup.samples] or ["Intercept"]
    others = setup.population_index.delete(base)
    index = pd.MultiIndex.from_product(
        [others, [*intercepts, *covariates.terms]], names=["population", "term"]
    )
    centre, drawn = map(log_odds, _coefficients(fit, kind))
    table = summarise(centre.mean(axis=0), drawn, prob, kind, index)
    if odds_ratios:
        table[["mean", "lower", "upper"]] = np.exp(table[["mean", "lower", "upper"]])
        table["sd"] *= table["mean"]
    return table


def shares_at(
    fit: Record, grid: Any, prob: float = 0.95, kind: Kind | None = None, *, sample: Hashable = None
) -> SharesAt:
    """Tabulate the shares at given values of the covariates.

    Parameters
    ----------
    grid : data frame, mapping, or a covariate's name
        A row for each point; a name stands for that covariate's range. Covariates that it lacks
        are held at their median, or their commonest category.
    prob, kind : optional
        As in `summary`.
    sample : hashable, optional
        By default the shares are averaged over the samples.

    Returns
    -------
    SharesAt
        A data frame whose `plot` draws the shares along the grid.
    """
    covariates, setup, kind = _covariates(fit), fit.setup, fit.resolve_kind(kind)
    if isinstance(grid, str) and grid in covariates.categories:
        _, least, most = covariates.typical[grid]
        levels = covariates.categories[grid] or covariates.levels.get(f"C({grid})")
        grid = {grid: list(levels or np.linspace(least, most, _POINTS))}
    source, known = Source({} if isinstance(grid, str) else grid), list(covariates.categories)
    names = [name for name in source.names if name in known]
    if not names or len(names) < min(len(known), len(source.names)):  # a name may be misspelt
        raise ValueError(
            f"`grid` must be one of the covariates {abridged(known)}, or a table of them."
        )
    if source.n_rows > _MOST_POINTS:
        raise ValueError(
            f"The grid has {source.n_rows:,} rows, past the limit of {_MOST_POINTS:,}."
        )
    frame = pd.DataFrame({name: source[name].values for name in names})
    held = {name: value for name, (value, *_) in covariates.typical.items() if name not in names}
    rows = read_new_rows(frame.assign(**held), covariates.categories)
    terms = covariates.of(list(rows.columns), clip=False)
    if (missing := np.isnan(terms).any(axis=1)).any():
        raise ValueError(f"The grid's row at position {missing.argmax()} has a missing value.")
    parts = setup.sample_weights(sample)

    def shares(draws: Floats) -> Any:
        intercepts, slopes = np.split(spaced(draws, N_STATES), [len(parts)], axis=1)
        logits = terms @ slopes
        return sum(
            p * softmax(intercepts[:, [s]] + logits, axis=2) for s, p in enumerate(parts) if p
        )

    points = frame.loc[frame.index.repeat(len(setup.populations))]
    index = pd.MultiIndex.from_frame(points.assign(population=[*setup.populations] * len(frame)))
    centre, drawn = map(shares, _coefficients(fit, kind))
    table = summarise(centre.mean(axis=0), drawn, prob, kind, index)
    result = SharesAt(table)
    result.attrs = table.attrs | {
        "held": held,
        "factors": [n for n in names if f"C({n})" in covariates.levels],
    }
    return result


def _covariates(fit: Record) -> Covariates:
    if fit.setup.covariates is None:
        raise ValueError("This fit has no covariates. Pass `covariates=` to `fit`.")
    return fit.setup.covariates


def _coefficients(fit: Record, kind: Kind) -> tuple[Any, Any]:
    """The draws whose mean is the estimate, and those whose quantiles are the interval."""
    return fit.kinds[kind_of_estimate(kind)].coefficients, fit.kinds[kind].coefficients
