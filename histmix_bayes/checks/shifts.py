"""Whether each population has the same histograms in all samples, calibrated by simulation."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.checks.chance import SMOOTHING, chance_limits
from histmix_bayes.checks.independence import Check
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.members import responsibilities

NEW_ROWS = "unlabelled"  # the name of a lone sample

_SIMULATED_ROWS = 20_000  # in all; a sample's part is kept between the two sizes below
_SIMULATED_SAMPLE = (200, 2000)
_SHOWN = 8


@dataclass(frozen=True, eq=False, repr=False)
class Shifts:
    """Whether the populations look the same in all samples.

    Attributes
    ----------
    samples, populations, columns : tuple
        Their names.
    strength : ndarray, shape (samples, k, columns)
        How far a population's histogram in one sample is from that in the others, as a multiple
        of the most that chance gave anywhere in the simulations. Above 1, the check fails.
    reference : bool
        Whether each sample was compared with the labelled rows.
    """

    samples: tuple[Hashable, ...]
    populations: tuple[Hashable, ...]
    columns: tuple[Hashable, ...]
    strength: Floats
    reference: bool = False

    @property
    def ok(self) -> bool:
        """True if no population was found to differ between samples."""
        return bool(self.strength.max() <= 1)

    @property
    def table(self) -> pd.DataFrame:
        """Where populations differ, strongest first: `sample`, `population`, `column`, `strength`.

        Of two samples, each differs from the other, so both are listed.
        """
        order = np.argsort(-self.strength.round(9), axis=None, kind="stable")
        places = np.unravel_index(order[: (self.strength > 1).sum()], self.strength.shape)
        columns = {
            "sample": [self.samples[s] for s in places[0]],
            "population": [self.populations[j] for j in places[1]],
            "column": [self.columns[c] for c in places[2]],
        }
        return pd.DataFrame(columns | {"strength": self.strength[places]})

    @property
    def shifted(self) -> Ints:
        """The positions of the samples in which some population differs."""
        return np.flatnonzero(self.strength.max(axis=(1, 2)) > 1)

    def __repr__(self) -> str:
        where = "the labelled rows and the rest" if self.reference else "samples"
        if self.ok:
            return f"No population was found to differ between {where}."
        table = self.table
        lines = [f"Populations differ between {where} (1 is the most by chance):"]
        for sample, j, column, strength in table.head(_SHOWN).itertuples(index=False):
            lines.append(f"  {strength:5.1f}  sample {sample}, population {j}, column {column}")
        if len(table) > _SHOWN:
            lines.append(f"  and {len(table) - _SHOWN:,} more")
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class ComparisonCheck:
    """The two assumptions of a comparison, checked on the user's own columns.

    Attributes
    ----------
    shifts : Shifts
        Whether each population is the same in all samples. Its `table` says where it is not.
    dependence : Check or None
        Whether the columns are independent within the populations, if that was asked.
    """

    shifts: Shifts
    dependence: Check | None

    @property
    def ok(self) -> bool:
        """True if both checks pass."""
        return self.shifts.ok and (self.dependence is None or self.dependence.ok)

    def plot(self, ax: Any = None) -> Any:
        """Draws the dependence of each pair of columns, and returns the matplotlib axes."""
        if self.dependence is None:
            raise ValueError("This fit assumes no independence, so that was not checked.")
        return self.dependence.plot(ax)

    def __repr__(self) -> str:
        return "\n".join(repr(part) for part in (self.shifts, self.dependence) if part)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LabelledCheck(Check):
    """The `Check` of one sample with labelled rows.

    Attributes
    ----------
    shifts : Shifts
        Whether each class is the same in the labelled rows and in the rest.
    """

    shifts: Shifts

    @property
    def ok(self) -> bool:
        """True if neither dependence nor a shift was found."""
        return self.excess <= 1 and self.shifts.ok

    def __repr__(self) -> str:
        return f"{self.shifts!r}\n{super().__repr__()}"


def shift_strength(
    cells: Cells, state: Floats, rng: np.random.Generator, design_effect: float = 1.0
) -> Floats:
    """(samples, k, columns): `Shifts.strength`, from a state near the best fit.

    The statistics' law hardly depends on the number of rows, so large samples are compared with
    smaller simulated ones.
    """
    n_samples, sizes = cells.layout.n_samples, cells.sizes
    fewer = np.minimum(sizes, np.clip(_SIMULATED_ROWS // n_samples, *_SIMULATED_SAMPLE))
    state = climb(cells, state, SMOOTHING, 1e-2, 30).state
    scale = sizes * (1 - sizes / sizes.sum()) / (fewer * (1 - fewer / fewer.sum()))
    worth = replace(cells, counts=cells.counts / design_effect)
    observed = departures(worth, state, scale / design_effect)

    def extremes(table: Cells, refit: Floats) -> Floats:
        return departures(table, refit, np.ones(n_samples)).max(axis=(1, 2, 3))

    largest = observed.max(axis=(1, 2, 3))
    limits, _ = chance_limits(largest, extremes, cells, state, fewer, SMOOTHING, rng)
    return np.maximum((observed / limits[:, None, None, None]).max(axis=0), 0)


def departures(cells: Cells, state: Floats, floors: Floats) -> Floats:
    """(2, samples, k, columns): a sample's histogram against the others', as normal deviates.

    The first compares mean ranks, and the second is Pearson's statistic, which sees any change of
    shape. A sample's floor is added to its variances, so that nearly empty bins cannot dominate.
    """
    layout, k, floors = cells.layout, state.shape[1], floors[:, None, None]
    weights = responsibilities(cells, state)[0].T * cells.counts
    result = np.empty((2, layout.n_samples, k, len(layout.column_levels)))
    for c, n_bins in enumerate(layout.column_levels):
        slots = cells.samples.astype(np.intp) * (n_bins + 1) + cells.codes[:, c] + 1
        counts = np.stack([np.bincount(slots, w, layout.n_samples * (n_bins + 1)) for w in weights])
        counts = counts.reshape(k, layout.n_samples, -1).swapaxes(0, 1)[..., 1:]
        own = counts.sum(axis=2, keepdims=True)
        everyone = own.sum(axis=0) + 1e-12
        common = counts.sum(axis=0) / everyone
        excess, size = counts - own * common, own * (1 - own / everyone)

        ranks = common.cumsum(axis=1) - common / 2 - 0.5
        spread = size * (common * ranks**2).sum(axis=1, keepdims=True) + floors / 12
        result[0, ..., c] = np.abs((excess * ranks / np.sqrt(spread)).sum(axis=2))

        variances = size * common + floors
        freedom = np.maximum((size * common * (1 - common) / variances).sum(axis=2), 0.5)
        pearson, width = (excess**2 / variances).sum(axis=2), 2 / (9 * freedom)
        result[1, ..., c] = (np.cbrt(pearson / freedom) - 1 + width) / np.sqrt(width)
    return result
