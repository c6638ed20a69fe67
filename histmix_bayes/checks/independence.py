"""The check of independence within populations, calibrated by simulation from the fit."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.checks.chance import chance_limits
from histmix_bayes.checks.residuals import Residuals, views_of
from histmix_bayes.efficiency.shrinkage import is_wide, shrunken_states
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints, Layout
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.kernels.search import find_modes

# Each of three statistics beats every simulation once in 250: at most 1.2% false alarms in all.
SIMULATIONS = 249
_SMOOTHING = 0.1  # a pseudo-count that keeps the refits off the boundary
_WIDE_FAILURE = 3.0
_NARROW_FAILURE = 1.5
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
    """

    columns: tuple[Hashable, ...]
    strength: Floats
    excess: float
    n_simulations: int

    @property
    def ok(self) -> bool:
        """True if no dependence was found."""
        return self.excess <= 1

    @property
    def table(self) -> pd.DataFrame:
        """The dependent pairs, strongest first. If only their total stands out, the strongest."""
        first, second = np.triu_indices(len(self.columns), 1)
        strength = self.strength[first, second]
        count = 0 if self.ok else max(1, int((strength > 1).sum()))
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
        if self.ok:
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


def check_fit(binned: Binned, state: Floats, rng: np.random.Generator) -> Check:
    """Checks the model of these rows, from a state near its best fit.

    Ties and known labels are set aside: independence is the same question without them.
    """
    layout = binned.partition.layout
    untied = Layout.untied(layout.column_levels)
    if binned.labels is None:
        cells = binned.cells if layout == untied else replace(binned.cells, layout=untied)
    else:
        cells = Cells.count(untied, binned.codes, binned.counts)
    if layout != untied:
        state = untied.join(state[0], layout.omega(state))
    check = check_cells(binned.partition, cells, state, rng)
    if 1 < check.excess < _WIDE_FAILURE and is_wide(cells):
        # Among many columns of noise, the optimum can miss the few that tell the populations.
        own = rng.spawn(1)[0]
        shrunken = shrunken_states(cells, state, 20, own).mean(axis=0)
        if (second := check_cells(binned.partition, cells, shrunken, own)).ok:
            return second
    if 1 < check.excess < _NARROW_FAILURE:
        # An optimum that has missed a rare population leaves what looks like dependence.
        few = cells.thinned(20_000, rng)
        best = find_modes(few, binned.k, rng, _SMOOTHING, 12, 1e-3)[0]
        if best.objective > climb(few, state, _SMOOTHING, 1e-3, 100).objective + 1:
            return check_cells(binned.partition, cells, best.state, rng)
    return check


def check_cells(
    partition: Partition, cells: Cells, state: Floats, rng: np.random.Generator
) -> Check:
    """Compares the pairs of columns in untied `cells` with tables simulated from their fit.

    The statistics' distribution under independence hardly depends on the number of rows, so a
    large table is compared with smaller simulated ones.
    """
    k, views = state.shape[1], views_of(partition)
    residuals = Residuals(views, cells, state)
    cells = cells.thinned(int(np.clip(4e10 / (k * residuals.cost), 2000, 300_000)), rng)
    size = int(min(cells.n, np.clip(4e8 / (k * residuals.cost), 500, 2000)))
    state = climb(cells, state, _SMOOTHING, 1e-3, 100).state
    pairs = residuals.measure(cells, state, responsibilities(cells, state)[0], cells.n / size)
    observed = _extremes(pairs)

    def simulate_extremes() -> Floats:
        table = _simulate(cells, state, size, rng)
        refit = climb(table, state, _SMOOTHING * size / cells.n, 1e-3, 30).state
        return _extremes(residuals.measure(table, refit, responsibilities(table, refit)[0]))

    limits, count = chance_limits(observed, simulate_extremes, SIMULATIONS)
    strength = np.maximum((pairs / limits[:2, None, None]).max(axis=0), 0)
    names = tuple(view.name for view in views)
    return Check(names, strength + strength.T, float((observed / limits).max()), count)


def misfit(binned: Binned, state: Floats) -> float:
    """The sum of an untied fit's squared statistics: only for comparing fits to one table."""
    residuals = Residuals(views_of(binned.partition), binned.cells, state)
    pairs = residuals.measure(binned.cells, state, responsibilities(binned.cells, state)[0])
    return float((np.maximum(pairs, 0) ** 2).sum())


def _extremes(pairs: Floats) -> Floats:
    """The largest trend, the largest table statistic, and the trends together."""
    return np.array([pairs[0].max(), pairs[1].max(), np.linalg.norm(pairs[0])])


def _simulate(cells: Cells, state: Floats, size: int, rng: np.random.Generator) -> Cells:
    """Independent rows from the fit, with the gaps of random observed rows."""
    layout = cells.layout
    sizes = rng.multinomial(size, state[0] / state[0].sum())
    codes: Ints = np.empty((size, len(layout.levels)), np.int16)
    # Each histogram sums to one, so one search along their running total serves all columns.
    totals = state[1:].cumsum(axis=0)
    for j, rows in enumerate(np.split(codes, sizes.cumsum()[:-1])):
        points = rng.random(rows.shape) + np.arange(rows.shape[1])
        found = np.searchsorted(totals[:, j], points) + 1 - layout.column_rows
        rows[:] = np.clip(found, 0, layout.column_levels - 1)
    if cells.codes.min() < 0:
        models = rng.choice(len(cells.counts), size, p=cells.counts / cells.n)
        codes[cells.codes[models] < 0] = -1
    return Cells.count(layout, codes)
