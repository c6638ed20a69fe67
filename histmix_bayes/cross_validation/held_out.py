"""The default choice of bins: five-fold cross-validation of the mixture's log-likelihood.

Likelihoods on different bins cannot be compared, so a held-out row x scores

    log Σⱼ θⱼ Π_c ω[j, c, x_c] − log Π_c p[c, x_c],

where p is each column's overall bin frequencies, and θ, ω and p come from the other folds. The
bins' widths cancel, which leaves what k populations add to one. The coarsest candidate within one
standard error of the highest total is chosen.

The paper's criterion is too noisy to be minimised at ordinary sample sizes. It is the check on
this choice, and is worked out when it is first asked for.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from histmix_bayes.binning.binned import distinct_cells
from histmix_bayes.binning.ordering import canonical_order, permuted
from histmix_bayes.binning.partition import Partition
from histmix_bayes.cross_validation.constants import (
    LARGEST_ROW_BLOCK,
    MOST_INDIVIDUALS,
    N_ROW_BLOCKS,
)
from histmix_bayes.cross_validation.criterion import ShareEstimator, criterion_table, squared_errors
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.gibbs.driver import short_chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.kernels.starts import pooled
from histmix_bayes.reading.dataset import N_FOLDS
from histmix_bayes.reading.table import Table
from histmix_bayes.threads import in_threads


class _Fitted(NamedTuple):
    """One candidate, at its posterior mode on all of the individuals."""

    cells: Cells
    cell_of: Ints  # (individuals,)
    mode: Floats  # a state

    def among(self, individuals: Any) -> Cells:
        """The table of cells of the individuals at these positions, or under this mask."""
        counts = np.bincount(self.cell_of[individuals], minlength=len(self.cells.counts))
        return self.cells.with_counts(counts)


def cross_validate(
    table: Table,
    k: int,
    candidates: Sequence[Partition],
    prior: Prior,
    rng: np.random.Generator,
    reference_partition: Partition | None,
    estimate: ShareEstimator | None,
    advance: Callable[[float], object],
) -> BinSelection:
    """The coarsest candidate whose held-out score is within a standard error of the highest.

    `reference_partition` and `estimate` are the I₀ and θ̃ of the paper's criterion. By default I₀
    is the candidate nearest to k + 2 bins.
    """
    candidates = sorted(candidates, key=lambda partition: partition.size)
    # The columns are put in an order that depends on their bins alone, so that the user's does not
    # change the choice. Labels, samples and a design are left out.
    coarsest = candidates[0]
    order = canonical_order(coarsest.encode(table), table.row_counts)
    columns = tuple(table[name] for c in order for name in coarsest.coordinates[c].columns)
    rows = Table(columns, counts=table.counts).subsample(MOST_INDIVIDUALS, rng)
    fold_of = rows.deal(N_FOLDS, np.arange(rows.n_rows)).folds  # the rows are in random order

    def fit(partition: Partition, rng: np.random.Generator) -> _Fitted:
        if partition.names == coarsest.names:
            partition = permuted(partition, order, 1)[0]
        cells, cell_of = distinct_cells(partition, rows)
        cells = replace(cells, counts=np.bincount(cell_of).astype(float))
        mode = find_modes(cells, k, rng, prior.concentrations(cells, k), 4, 1e-2)[0]
        return _Fitted(cells, cell_of, mode.state)

    def score(job: tuple[Partition, np.random.Generator]) -> tuple[_Fitted, Floats]:
        fitted = fit(*job)
        return fitted, _heldout_scores(fitted, fold_of, prior)

    fits, scores = [], np.empty((len(candidates), rows.n_rows))
    jobs = zip(candidates, rng.spawn(len(candidates)), strict=True)
    for number, (fitted, of_rows) in enumerate(in_threads(score, jobs)):
        scores[number] = of_rows
        fits.append(fitted)
        advance(1 / len(candidates))

    sizes = np.array([partition.size for partition in candidates])
    coarse = fits[np.abs(np.log(sizes / (k + 2))).argmin()]
    on_reference = coarse if reference_partition is None else fit(reference_partition, rng)
    check = partial(
        _paper_criterion, candidates, fits, on_reference, prior, estimate, int(rng.integers(2**62))
    )
    return replace(
        by_one_standard_error(candidates, scores, np.ones(rows.n_rows)), _criterion=check
    )


def by_one_standard_error(
    candidates: Sequence[Partition], scores: Floats, counts: Floats
) -> BinSelection:
    """The choice, from the (candidates, units) held-out scores of units with these counts."""
    totals = scores @ counts
    differences = scores - scores[totals.argmax()]
    errors = np.sqrt((differences - (differences @ counts / counts.sum())[:, None]) ** 2 @ counts)
    sizes = np.array([partition.size for partition in candidates])
    best = min(
        np.flatnonzero(totals >= totals.max() - errors), key=lambda c: (sizes[c], -totals[c])
    )
    frame = pd.DataFrame(
        {"bins": sizes, "heldout": totals, "heldout_se": errors},
        pd.Index([partition.description for partition in candidates], name="candidate"),
    ).assign(chosen=np.arange(len(sizes)) == best)
    reason = (
        "Five-fold cross-validation decided: these are the coarsest bins whose held-out "
        "log-likelihood is within one standard error of the highest."
        if len(candidates) > 1
        else "There was no other candidate."
    )
    return BinSelection(candidates[int(best)], frame, "heldout", reason)


def _heldout_scores(fitted: _Fitted, fold_of: Ints, prior: Prior) -> Floats:
    """(individuals,): each one's score under a fit to those outside its fold."""
    scores = np.zeros(len(fold_of))
    for fold in np.unique(fold_of):
        scores[fold_of == fold] = _score_fold(fitted, fold_of != fold, fold_of == fold, prior)
    return scores


def _score_fold(fitted: _Fitted, training: Any, held_out: Any, prior: Prior) -> Floats:
    """The scores of the `held_out` individuals, at the mode that EM reaches on the `training` ones.

    Both are positions or masks. EM starts at the mode of all individuals, which saves a search.
    """
    cells, k = fitted.among(training), fitted.mode.shape[1]
    mode = run_em(cells, fitted.mode, prior.concentrations(cells, k), 1e-2, 20).state
    mixture = responsibilities(fitted.cells, mode)[1]
    one_population = responsibilities(fitted.cells, pooled(cells, 1))[1]
    return (mixture - one_population)[fitted.cell_of[held_out]]


def _paper_criterion(
    candidates: Sequence[Partition],
    fits: Sequence[_Fitted],
    on_reference: _Fitted,
    prior: Prior,
    estimate: ShareEstimator | None,
    seed: int,
) -> pd.DataFrame:
    """C_CV on random blocks of a quarter of the rows, with the reference on all the others.

    By default a block's shares are the mean of a short Gibbs chain from the whole table's mode.
    """
    rng, (n, k) = (
        np.random.default_rng(seed),
        (len(on_reference.cell_of), on_reference.mode.shape[1]),
    )

    def shares(fitted: _Fitted, row_block: Any) -> Floats:
        cells = fitted.among(row_block)
        if estimate is not None:
            return estimate(cells, rng)
        states = short_chain(
            cells, prior.concentrations(cells, k), fitted.mode, rng, 16, 4, "gibbs"
        )
        return states[:, 0].mean(axis=0)

    row_blocks = [
        rng.permutation(n) < np.clip(n // 4, 1, LARGEST_ROW_BLOCK) for _ in range(N_ROW_BLOCKS)
    ]
    *on_candidates, target = (partial(shares, fitted) for fitted in (*fits, on_reference))
    errors = squared_errors(
        ((row_block, ~row_block) for row_block in row_blocks), on_candidates, target, lambda: None
    )
    return criterion_table(candidates, errors).drop(columns="bins")
