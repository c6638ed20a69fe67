"""Rows that cannot be merged into cells, because each has covariates or a survey weight."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import TINY, Floats, Ints
from histmix_bayes.kernels.responsibilities import responsibilities


class Rows(NamedTuple):
    """A table's rows. Blank ones, and labelled ones outside the shares, have a count of 0.

    Its methods take (state rows + terms, k) parameters: a state, and the covariates' slopes.
    """

    cells: Cells  # the distinct rows of bin numbers
    cell_of: Ints
    labels: Ints  # -1 where unknown
    counts: Floats  # as the posterior has them
    weights: Floats  # as the survey has them, with the same sum
    covariates: Floats  # (rows, terms)

    @classmethod
    def merged(cls, cells: Cells) -> "Rows":
        """One unlabelled row for each cell, with the cell's count and no covariate."""
        n = len(cells.counts)
        return cls(
            cells, np.arange(n), np.full(n, -1), cells.counts, cells.counts, np.empty((n, 0))
        )

    @property
    def samples(self) -> Ints:
        """(rows,): each row's sample."""
        return self.cells.samples[self.cell_of]

    def prior_probabilities(self, parameters: Floats) -> Floats:
        """(rows, k): P(label | sample, covariates), before the row's bins are seen."""
        slopes = parameters[self.cells.layout.n_rows :]
        return tilted(parameters[self.samples], self.covariates, slopes)

    def responsibilities(self, parameters: Floats) -> Floats:
        """(rows, k): P(label | sample, covariates, bins), which is 0 or 1 for a labelled row."""
        n_rows, k = self.cells.layout.n_rows, parameters.shape[1]
        by_cell, _ = responsibilities(self.cells, parameters[:n_rows])
        by_row = tilted(by_cell.take(self.cell_of, axis=0), self.covariates, parameters[n_rows:])
        labelled = self.labels >= 0
        by_row[labelled] = np.eye(k)[self.labels[labelled]]
        return by_row


def tilted(probabilities: Floats, covariates: Floats, slopes: Floats) -> Floats:
    """(rows, k) `probabilities` times exp(covariates @ slopes), normalised in each row."""
    if not len(slopes):
        return probabilities
    return softmax(np.log(np.maximum(probabilities, TINY)) + covariates @ slopes, axis=1)


def slope_scores(covariates: Floats, residuals: Floats) -> Floats:
    """(rows, terms · k): each covariate times the (rows, k) responsibilities less their priors."""
    products = covariates[:, :, None] * residuals[:, None]
    return products.reshape(len(residuals), covariates.shape[1] * residuals.shape[1])
