"""Cross-validation of a hidden Markov model, whose folds hold whole sequences or contiguous blocks.

A held-out block scores its forward log-likelihood, less that of independent rows from the overall
bin frequencies. So the bins' widths cancel, as in `held_out.py`.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.cross_validation.held_out import by_one_standard_error
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.kernels.markov_search import heldout_log_likelihoods, markov_modes
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.dataset import N_FOLDS
from histmix_bayes.reading.table import Table
from histmix_bayes.threads import in_threads


def cross_validate_sequences(
    table: Table,
    k: int,
    candidates: Sequence[Partition],
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> BinSelection:
    """The coarsest candidate whose held-out score is within a standard error of the highest.

    Candidates need more bins than states. The chain has one transition matrix and no labels, which
    is enough to compare bins.
    """
    candidates = sorted(candidates, key=lambda partition: partition.size)
    candidates = [partition for partition in candidates if partition.size > k] or candidates[-1:]
    rows = replace(table, labels=None, label_names=()).screened().in_blocks()

    def heldout(binned: Binned, size: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        likelihood = MarkovLikelihood(binned.tree, size)
        concentrations = likelihood.prior(prior.concentrations(binned.cells, size))
        mode = markov_modes(likelihood, binned.cells, concentrations, rng, 4)[0].state
        return heldout_log_likelihoods(
            likelihood, lambda training: training.em(mode, concentrations, 1e-2, 20), N_FOLDS
        )

    def score(job: tuple[Partition, np.random.Generator]) -> tuple[Floats, Floats]:
        binned = Binned.of(rows, job[0], k)
        (chain, counts), (single, _) = (heldout(binned, size, job[1]) for size in (k, 1))
        return chain - single, counts

    found = []
    for each in in_threads(score, zip(candidates, rng.spawn(len(candidates)), strict=True)):
        found.append(each)
        advance(1 / len(candidates))
    return by_one_standard_error(candidates, np.array([scores for scores, _ in found]), found[0][1])
