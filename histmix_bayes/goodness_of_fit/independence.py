"""The check of independence within populations, calibrated by simulation from the fit."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.identification import free_cells
from histmix_bayes.goodness_of_fit.chance import chance_limits
from histmix_bayes.goodness_of_fit.constants import MOST_TESTED_CELLS, NARROW_FAILURE, SMOOTHING
from histmix_bayes.goodness_of_fit.labelled import within_classes
from histmix_bayes.goodness_of_fit.residuals import Residuals, views_of
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Layout
from histmix_bayes.kernels.search import find_modes

_PAIRS_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Check:
    """Whether the columns look independent within each population.

    Attributes
    ----------
    columns : tuple
        The names of the d columns.
    strength : ndarray, shape (d, d)
        Each pair's dependence, as a multiple of the most that chance gave in the simulations.
        It grows with the square root of the number of rows. It is zero within a block.
    excess : float
        The largest such multiple, over the pairs and their total. Above 1, the check fails.
    n_simulations : int
        How many tables were simulated before the outcome was settled.
    testable : bool
        False if the model can fit any table of these columns, so that the check cannot fail.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> data["x3"] = data["x0"] + np.random.default_rng(0).normal(0, 0.1, 500)
    >>> check = hb.fit(data, k=2, bins=4, random_seed=0).check()
    >>> check.ok
    False
    """

    columns: tuple[Hashable, ...]
    strength: Floats
    excess: float
    n_simulations: int
    testable: bool = True

    @property
    def ok(self) -> bool:
        """True if no dependence was found."""
        return self.excess <= 1

    @property
    def table(self) -> pd.DataFrame:
        """The dependent pairs, strongest first. If only their total stands out, the strongest."""
        first, second = np.triu_indices(len(self.columns), 1)
        strength = self.strength[first, second]
        count = 0 if self.excess <= 1 else max(1, int((strength > 1).sum()))
        order = np.argsort(-strength, kind="stable")[:count]
        names = pd.Series(self.columns, dtype=object).to_numpy()
        return pd.DataFrame(
            {"first": names[first[order]], "second": names[second[order]]}, dtype=object
        ).assign(strength=strength[order])

    @property
    def dependent(self) -> list[tuple[Hashable, Hashable]]:
        """The names in each dependent pair, strongest first."""
        table = self.table
        return list(zip(table["first"], table["second"], strict=True))

    @property
    def caution(self) -> str:
        """What to say of a fit that failed the check and was not repaired."""
        first, second = self.dependent[0]
        return (
            f"Columns such as {first!r} and {second!r} depend on each other within the "
            "populations, so the shares may be biased and their intervals too narrow. See "
            "`check()`. Join such columns with `blocks=`, leave one out, or let `fit` choose "
            "the bins and repair the fit."
        )

    def __repr__(self) -> str:
        if self.excess <= 1 and not self.testable:
            return "Independence could not be checked: so few columns and levels fit any table."
        if self.excess <= 1:
            return "No dependence was found between columns within the populations."
        table = self.table
        lines = ["Columns depend on each other within the populations (1 is the most by chance):"]
        for first, second, strength in table.head(_PAIRS_SHOWN).itertuples(index=False):
            lines.append(f"  {strength:5.1f}  {first} and {second}")
        if len(table) > _PAIRS_SHOWN:
            lines.append(f"  and {len(table) - _PAIRS_SHOWN:,} more pairs")
        if table["strength"].iloc[0] <= 1:
            lines.append("No single pair stands out, but all pairs together do.")
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draws the strength of each pair, and returns the matplotlib axes."""
        from histmix_bayes.plots.dependence import plot_pairs

        return plot_pairs(self.columns, self.strength, ax)


@dataclass(frozen=True, eq=False, repr=False)
class NotChecked(Check):
    """The check of a fit in which nothing could be tested. `reason` says why."""

    reason: str = ""

    @classmethod
    def of(cls, columns: Collection[Hashable], scored: bool) -> "NotChecked":
        """For a fit of these columns as one coordinate, which is a score if `scored`."""
        model = "one column or block, so there is no pair whose independence could be tested"
        if scored:
            model = "a classifier's score, which does not take the columns to be independent"
        reason = (
            f"Nothing could be checked. The fit rests on {model}. That the priors or labelled "
            "rows hold for the other rows is assumed."
        )
        return cls(tuple(columns), np.zeros((len(columns), len(columns))), 0.0, 0, False, reason)

    def __repr__(self) -> str:
        return self.reason


def check_fit(binned: Binned, state: Floats, rng: np.random.Generator) -> Check:
    """Checks the model of these rows, from a state near its best fit.

    Labelled rows are looked at twice: as if they had no labels, and within their classes.
    """
    check = _check_mixture(binned, state, rng)
    if binned.labels is None or check.columns != tuple(binned.partition.names):
        return check
    strength = within_classes(binned, state, rng) / np.sqrt(binned.design_effect)
    excess = max(check.excess, float(strength.max()))
    strength = np.maximum(check.strength, strength)
    return replace(check, strength=strength, excess=excess, testable=True)


def is_saturated(layout: Layout, k: int) -> bool:
    """Whether the model, without its ties, has a parameter for every free cell of every sample."""
    untied = replace(Layout.untied(layout.column_levels), n_samples=layout.n_samples)
    return untied.n_parameters(k) >= layout.n_samples * free_cells(untied)


def _check_mixture(binned: Binned, state: Floats, rng: np.random.Generator) -> Check:
    """The check of all rows, without their labels. Ties are set aside: they do not matter here."""
    layout = binned.layout
    untied = replace(Layout.untied(layout.column_levels), n_samples=layout.n_samples)
    if binned.labels is None:
        cells = binned.cells if layout == untied else replace(binned.cells, layout=untied)
    else:
        cells = Cells.count(untied, binned.codes, binned.counts, binned.samples)
    if len(untied.levels) < 3 or is_saturated(untied, binned.k):
        names = tuple(view.name for view in views_of(binned.partition))
        return Check(names, np.zeros((len(names), len(names))), 0.0, 0, testable=False)
    if layout != untied:
        state = untied.join(state[: layout.n_samples], layout.omega(state))
    check = _check_cells(binned, cells, state, rng)
    if 1 < check.excess < NARROW_FAILURE:
        # An optimum that has missed a rare population leaves what looks like dependence.
        few = cells.thinned(MOST_TESTED_CELLS, rng)
        best = find_modes(few, binned.k, rng, SMOOTHING, 12, 1e-3)[0]
        if best.objective > run_em(few, state, SMOOTHING, 1e-3, 100).objective + 1:
            return _check_cells(binned, cells, best.state, rng)
    return check


def _check_cells(binned: Binned, cells: Cells, state: Floats, rng: np.random.Generator) -> Check:
    """Compares the pairs of columns in untied `cells` with tables simulated from their fit.

    The statistics' distribution under independence hardly depends on the number of rows, so a
    large table is compared with smaller simulated ones.
    """
    k, views = state.shape[1], views_of(binned.partition)
    residuals = Residuals(views, cells, state)
    # The simulated tables are as large as a fixed number of operations allows, within limits.
    fill = float(cells.counts @ (cells.codes >= 0).mean(axis=1) / cells.n)
    cost = k * residuals.cost(fill)
    size = int(np.clip(4e8 / cost, 500, min(2000 / fill, 20_000)))
    # Where few rows have a given pair, their number does matter, so the table is cut to size.
    cells = cells.thinned(
        int(np.clip(4e10 / cost, size, 300_000)) if size * fill**2 > 50 else size, rng
    )
    size = int(cells.n if cells.n < 1.1 * size else size)
    state = run_em(cells, state, SMOOTHING, 1e-3, 100).state
    effective = replace(cells, counts=cells.counts / binned.design_effect)
    pairs = residuals.measure(effective, state, effective.n / size)
    usual = pairs[2].sum()
    observed = _extremes(pairs, usual)

    def extremes(table: Cells, refit: Floats) -> Floats:
        return _extremes(residuals.measure(table, refit), usual)

    smoothing, sizes = SMOOTHING * size / cells.n, np.round(cells.sizes * size / cells.n)
    limits, count = chance_limits(observed, extremes, cells, state, sizes, smoothing, rng)
    strength = np.maximum((pairs[:2] / limits[:2, None, None]).max(axis=0), 0)
    names = tuple(view.name for view in views)
    return Check(names, strength + strength.T, float((observed / limits).max()), count)


def _extremes(pairs: Floats, usual: float) -> Floats:
    """The largest trend, the largest table statistic, and the trends together.

    Where pairs have few rows, the last depends on the fit unless its expected part is held `usual`.
    """
    together = (pairs[0] ** 2).sum() - pairs[2].sum() + usual
    return np.array([pairs[0].max(), pairs[1].max(), np.sqrt(max(together, 0))])
