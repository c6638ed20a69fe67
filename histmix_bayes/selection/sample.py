"""The binned rows on which numbers of populations are compared, with their survey design."""

from dataclasses import dataclass, replace

import numpy as np

from histmix_bayes.binning.binned import distinct_cells
from histmix_bayes.binning.partition import Partition
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import Mode, run_em
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.reading.survey import Survey
from histmix_bayes.reading.table import Table

_MOST_CELLS = 100_000  # a table with more distinct rows is sampled, unless it has a design


@dataclass(frozen=True, eq=False)
class WeightedRows:
    """Each row holds individuals of one cell and one weight.

    Survey weights are scaled to sum to Kish's effective size, (Σ w)² / Σ w², as in `fit`.
    """

    distinct: Cells
    cell_of: Ints  # (rows,)
    counts: Ints  # (rows,): individuals
    weights: Floats  # (rows,): of one individual
    survey: Survey | None = None
    clustered: bool = False

    @classmethod
    def of(
        cls, table: Table, partition: Partition, clustered: bool, rng: np.random.Generator
    ) -> "WeightedRows":
        """Rows with no value count for nothing, since they would raise BIC's penalty."""
        if (survey := table.survey) is None:
            cells = Cells.count(partition.layout, partition.encode(table), table.counts)
            cells = cells.thinned(_MOST_CELLS, rng)
            size = len(cells.counts)
            return cls(cells, np.arange(size), cells.counts.astype(np.int64), np.ones(size))
        counts = table.row_counts * (~table.blank & (survey.weights > 0))
        weights = survey.weights / counts.clip(1)
        weights *= (counts @ weights) / (counts @ weights**2)
        return cls(*distinct_cells(partition, table), counts, weights, survey, clustered)

    def cells(self, counts: Ints) -> Cells:
        """The weighted table of so many individuals from each row."""
        totals = np.bincount(self.cell_of, counts * self.weights, len(self.distinct.counts))
        return self.distinct.with_counts(totals)

    def folds(self, n_folds: int, rng: np.random.Generator) -> Ints:
        """(folds, rows): the individuals in each. A cluster stays together."""
        if self.survey is None or not self.clustered:
            return rng.multinomial(self.counts, np.full(n_folds, 1 / n_folds)).T
        units, unit_of = np.unique(self.survey.units[self.counts > 0], return_inverse=True)
        if len(units) < 2:
            raise ValueError("The rows with a positive weight are all in one cluster.")
        fold_of = np.zeros(len(self.counts), int)
        fold_of[self.counts > 0] = rng.permutation(len(units))[unit_of] % n_folds
        return self.counts * (fold_of == np.arange(n_folds)[:, None])

    def totals(self, scores: Floats, folds: Ints) -> tuple[Floats, Floats]:
        """Each model's weighted total, and the (models, models) standard errors of differences.

        `scores` is (models, entries of `folds` that are positive). The errors follow the design.
        """
        rows, counts = np.nonzero(folds)[1], folds[folds > 0].astype(float)
        weights = counts * self.weights[rows]
        survey = Survey.simple(counts)
        if self.survey is not None:
            survey = replace(self.survey, weights=weights, units=self.survey.units[rows])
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
    """The search needs whole counts, so weighted ones are rounded for it and then restored."""
    starts = 1 if k == 1 else starts
    if not (cells.counts % 1).any():
        return find_modes(cells, k, rng, prior, starts, tolerance)[0]
    whole = cells.with_counts(np.diff(np.ceil(cells.counts.cumsum()), prepend=0))
    modes = find_modes(whole, k, rng, prior, starts, 1e-2)
    states = {mode.objective: mode.state for mode in modes}.values()
    climbed = (run_em(cells, state, prior, tolerance) for state in list(states)[:3])
    return max(climbed, key=lambda mode: mode.objective)
