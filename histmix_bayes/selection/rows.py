"""The binned rows on which numbers of populations are compared, with their survey design."""

from dataclasses import dataclass, replace

import numpy as np

from histmix_bayes.binning.binned import distinct_cells
from histmix_bayes.binning.partition import Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import Mode, run_em
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.reading.dataset import Dataset, Folds
from histmix_bayes.reading.survey import Survey
from histmix_bayes.reading.table import Table
from histmix_bayes.selection.constants import MOST_ROWS


@dataclass(frozen=True, eq=False)
class WeightedRows(Dataset):
    """A dataset in which each row holds individuals of one cell and one weight.

    Survey weights are scaled to sum to Kish's effective size, (Σ w)² / Σ w², as in `fit`.
    """

    distinct: Cells  # the cells that the rows fall in
    cell_of: Ints  # (rows,)
    weights: Floats  # (rows,): of one individual

    @classmethod
    def of(cls, table: Table, partition: Partition, rng: np.random.Generator) -> "WeightedRows":
        """Bins the table. Blank rows count for nothing, since they would raise BIC's penalty."""
        if (survey := table.survey) is None:
            cells = Cells.count(partition.layout, partition.encode(table), table.counts)
            cells = cells.thinned(MOST_ROWS, rng)
            size = len(cells.counts)
            return cls(cells, np.arange(size), np.ones(size), counts=cells.counts.astype(np.int64))
        counts = table.row_counts * (~table.blank & (survey.weights > 0))
        weights = survey.weights / counts.clip(1)
        weights *= (counts @ weights) / (counts @ weights**2)
        return cls(*distinct_cells(partition, table), weights, counts=counts, survey=survey)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.cell_of)

    def cells(self, counts: Ints | Floats) -> Cells:
        """The weighted table of cells that (rows,) numbers of individuals make."""
        totals = np.bincount(self.cell_of, counts * self.weights, len(self.distinct.counts))
        return self.distinct.with_counts(totals)

    def totals(self, scores: Floats, folds: Folds) -> tuple[Floats, Floats]:
        """Each model's weighted total score, and (models, models) standard errors of differences.

        `scores` is (models, entries of `folds`), for one individual. The errors follow the design.
        """
        weights = folds.counts * self.weights[folds.rows]
        survey = Survey.simple(folds.counts.astype(float))
        if self.survey is not None:
            survey = replace(self.survey, weights=weights, units=self.survey.units[folds.rows])
        totals = scores @ weights
        cov = survey.covariance((scores.T - totals / weights.sum()) * weights[:, None])
        return totals, np.sqrt((np.add.outer(np.diag(cov), np.diag(cov)) - 2 * cov).clip(0))


def best_mode(
    cells: Cells,
    k: int,
    rng: np.random.Generator,
    prior: Floats | float,
    starts: int,
    tolerance: float,
) -> Mode:
    """The best mode that EM finds from so many starts, on cells whose counts may be weighted.

    The search needs whole counts, so weighted ones are rounded for it. Its three best modes are
    then refitted to the exact ones.
    """
    starts = 1 if k == 1 else starts
    if not (cells.counts % 1).any():
        return find_modes(cells, k, rng, prior, starts, tolerance)[0]
    rounded = cells.with_counts(np.diff(np.ceil(cells.counts.cumsum()), prepend=0))
    modes = find_modes(rounded, k, rng, prior, starts, 1e-2)
    states = {mode.objective: mode.state for mode in modes}.values()
    refitted = (run_em(cells, state, prior, tolerance) for state in list(states)[:3])
    return max(refitted, key=lambda mode: mode.objective)
