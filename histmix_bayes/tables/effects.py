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
from histmix_bayes.results.draws import N_STATES, Kind, spaced
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import Estimates, summarise

_POINTS, _MOST_POINTS = 41, 10_000


class SharesAt(Estimates):
    """Shares at given covariates: a table, indexed by the grid's columns and the population."""

    @property
    def _constructor(self) -> type["SharesAt"]:
        return SharesAt

    def plot(self, ax: Any = None) -> Any:
        """Draws each population's share along the grid's first column, and returns the axes."""
        from histmix_bayes.plots.covariates import plot_shares_at

        return plot_shares_at(self, ax)


def effects_table(
    fit: Record, baseline: Hashable, prob: float, kind: Kind | None, odds_ratios: bool
) -> pd.DataFrame:
    """See `Fit.effects`."""
    covariates, setup = _covariates(fit), fit.setup
    populations = setup.populations
    if baseline is not None and baseline not in populations:
        raise ValueError(f"There is no population {baseline!r}. They are {abridged(populations)}.")
    base = int(bool(setup.tests)) if baseline is None else populations.index(baseline)

    def log_odds(draws: Floats) -> Floats:
        intercepts, slopes = np.split(
            np.delete(draws - draws[..., [base]], base, 2), [len(setup.sizes)], 1
        )
        slopes = slopes / covariates.scale[:, None]
        return np.hstack([intercepts - (covariates.centre @ slopes)[:, None], slopes]).swapaxes(
            1, 2
        )

    intercepts = [f"Intercept[{name}]" for name in setup.samples] or ["Intercept"]
    others = setup.population_index.delete(base)
    index = pd.MultiIndex.from_product(
        [others, [*intercepts, *covariates.terms]], names=["population", "term"]
    )
    centre, drawn = map(log_odds, _coefficients(fit, kind))
    table = summarise(centre.mean(axis=0), drawn, prob, kind or fit.kind, index)
    if odds_ratios:
        table[["mean", "lower", "upper"]] = np.exp(table[["mean", "lower", "upper"]])
        table["sd"] *= table["mean"]
    return table


def shares_at(fit: Record, grid: Any, sample: Hashable, prob: float, kind: Kind | None) -> SharesAt:
    """See `Fit.shares_at`."""
    covariates, setup = _covariates(fit), fit.setup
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
    held = {name: own[0] for name, own in covariates.typical.items() if name not in names}
    rows = read_new_rows(frame.assign(**held), covariates.categories)
    terms = covariates.of(list(rows.columns), clip=False)
    if np.isnan(terms).any():
        raise ValueError(
            f"The grid's row at position {np.isnan(terms).any(axis=1).argmax()} has a gap."
        )
    parts = setup.with_overall(np.eye(len(setup.sizes)))[setup.position(sample)]

    def shares(draws: Floats) -> Any:
        intercepts, slopes = np.split(spaced(draws, N_STATES), [len(parts)], axis=1)
        logits = terms @ slopes
        return sum(
            p * softmax(intercepts[:, [s]] + logits, axis=2) for s, p in enumerate(parts) if p
        )

    points = frame.loc[frame.index.repeat(len(setup.populations))]
    index = pd.MultiIndex.from_frame(points.assign(population=[*setup.populations] * len(frame)))
    centre, drawn = map(shares, _coefficients(fit, kind))
    table = summarise(centre.mean(axis=0), drawn, prob, kind or fit.kind, index)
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


def _coefficients(fit: Record, kind: Kind | None) -> tuple[Any, Any]:
    """Those of the estimate, and those of the interval."""
    centre = fit.of_kind("posterior" if kind == "posterior" else "corrected")
    return centre.coefficients, fit.of_kind(kind).coefficients
