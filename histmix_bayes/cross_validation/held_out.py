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
from histmix_bayes.binning.quantiles import Quantiles
from histmix_bayes.cross_validation.criterion import Weights, criterion_table, squared_errors
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.gibbs.driver import short_chain
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import run_em
from histmix_bayes.kernels.layout import Floats, Ints
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.responsibilities import responsibilities
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.kernels.starts import pooled
from histmix_bayes.reading.table import Table
from histmix_bayes.threads import in_threads

LADDER = tuple(Quantiles(m, fine_tails=True) for m in (4, 6, 8, 12, 16))

_FOLDS = 5
_MOST_INDIVIDUALS = 6000
_N_BLOCKS, _LARGEST_BLOCK = 12, 500  # for the paper's criterion


class _Fitted(NamedTuple):
    """One candidate, at its posterior mode on all of the individuals."""

    cells: Cells
    cell_of: Ints  # (individuals,)
    mode: Floats

    def among(self, individuals: Any) -> Cells:
        counts = np.bincount(self.cell_of[individuals], minlength=len(self.cells.counts))
        return self.cells.with_counts(counts)


def cross_validate(
    table: Table,
    k: int,
    candidates: Sequence[Partition],
    prior: Prior,
    rng: np.random.Generator,
    reference: Partition | None,
    estimate: Weights | None,
    advance: Callable[[float], object],
) -> BinSelection:
    """Chooses by held-out likelihood. `reference` and `estimate` are for the paper's criterion.

    By default the reference is the candidate nearest to k + 2 bins.
    """
    candidates = sorted(candidates, key=lambda partition: partition.size)
    rows, order = _individuals(table, candidates[0], rng)

    def fit(partition: Partition, rng: np.random.Generator) -> _Fitted:
        if partition.names == candidates[0].names:
            partition = permuted(partition, order, 1)[0]
        cells, cell_of = distinct_cells(partition, rows)
        cells = replace(cells, counts=np.bincount(cell_of).astype(float))
        mode = find_modes(cells, k, rng, prior.concentrations(cells, k), 4, 1e-2)[0]
        return _Fitted(cells, cell_of, mode.state)

    def score(job: tuple[Partition, np.random.Generator]) -> tuple[_Fitted, Floats]:
        fitted = fit(*job)
        return fitted, _heldout_scores(fitted, prior)

    fits, scores = [], np.empty((len(candidates), rows.n_rows))
    jobs = zip(candidates, rng.spawn(len(candidates)), strict=True)
    for number, (fitted, own) in enumerate(in_threads(score, jobs)):
        scores[number] = own
        fits.append(fitted)
        advance(1 / len(candidates))

    totals = scores.sum(axis=1)
    errors = (scores - scores[totals.argmax()]).std(axis=1) * np.sqrt(rows.n_rows)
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
    coarse = fits[np.abs(np.log(sizes / (k + 2))).argmin()]
    base = coarse if reference is None else fit(reference, rng)
    check = partial(
        _paper_criterion, candidates, fits, base, prior, estimate, int(rng.integers(2**62))
    )
    return BinSelection(candidates[best], frame, "heldout", reason, check)


def _individuals(table: Table, bins: Partition, rng: np.random.Generator) -> tuple[Table, Ints]:
    """A row for each individual, in random order, and an order for the coordinates of `bins`.

    Neither depends on the order of the user's columns. Labels and samples are left out.
    """
    order = canonical_order(bins.encode(table), table.row_counts)
    columns = tuple(table[name] for c in order for name in bins.coordinates[c].columns)
    return Table(columns, counts=table.counts).subsample(_MOST_INDIVIDUALS, rng), order


def _heldout_scores(fitted: _Fitted, prior: Prior) -> Floats:
    """(individuals,): each one's score, at the mode that EM reaches without its fold."""
    k, scores = fitted.mode.shape[1], np.zeros(len(fitted.cell_of))
    fold_of = np.arange(len(scores)) % _FOLDS
    for fold in range(min(_FOLDS, len(scores))):
        training = fitted.among(fold_of != fold)
        mode = run_em(training, fitted.mode, prior.concentrations(training, k), 1e-2, 20).state
        mixture, single = (
            responsibilities(fitted.cells, state)[1] for state in (mode, pooled(training, 1))
        )
        scores[fold_of == fold] = (mixture - single)[fitted.cell_of[fold_of == fold]]
    return scores


def _paper_criterion(
    candidates: Sequence[Partition],
    fits: Sequence[_Fitted],
    reference: _Fitted,
    prior: Prior,
    estimate: Weights | None,
    seed: int,
) -> pd.DataFrame:
    """C_CV on random blocks of a quarter of the rows, with the reference on all the others.

    By default a block's shares are the mean of a short Gibbs chain from the whole table's mode.
    """
    rng, (n, k) = np.random.default_rng(seed), (len(reference.cell_of), reference.mode.shape[1])

    def shares(fitted: _Fitted, block: Any) -> Floats:
        cells = fitted.among(block)
        if estimate is not None:
            return estimate(cells, rng)
        states = short_chain(
            cells, prior.concentrations(cells, k), fitted.mode, rng, 16, 4, "gibbs"
        )
        return states[:, 0].mean(axis=0)

    blocks = [rng.permutation(n) < np.clip(n // 4, 1, _LARGEST_BLOCK) for _ in range(_N_BLOCKS)]
    *own, target = (partial(shares, fitted) for fitted in (*fits, reference))
    errors = squared_errors(((block, ~block) for block in blocks), own, target, lambda: None)
    return criterion_table(candidates, errors).drop(columns="bins")
