"""The evidence on each number of states of a hidden Markov model."""

from typing import Any

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.kernels.markov_search import heldout_log_likelihoods, markov_modes
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.separation import entropy, explained_variance
from histmix_bayes.reading.dataset import N_FOLDS
from histmix_bayes.selection.constants import N_STARTS


def chain_criteria(
    binned: Binned, k: int, n_matrices: int, rng: np.random.Generator
) -> dict[str, Any]:
    """The columns of `KSelection.table` that come from the maximum likelihood fit of k states."""
    likelihood, cells = MarkovLikelihood(binned.tree, k, n_matrices), binned.cells
    screening = likelihood.on(binned.screened().tree) if n_matrices == 1 else likelihood
    start = markov_modes(screening, cells, 0.0, rng, 2 * N_STARTS)[0].state
    # A tolerance for each row: with spare states, EM crawls on a long series for no gain in BIC.
    mode = likelihood.em(start, 0.0, 1e-8 * len(binned.tree.parents), 1000)
    n_parameters = likelihood.layout.n_parameters(k)
    smoothed = likelihood.on(binned.unmerged_tree).smoothed(mode.state)
    counts = binned.tree.row_counts
    return {
        "n_parameters": n_parameters,
        "loglik": mode.objective,
        "bic": n_parameters * np.log(binned.sample_size) - 2 * mode.objective,
        "separation": explained_variance(smoothed, counts).min() if k > 1 else np.nan,
        "aic": 2 * n_parameters - 2 * mode.objective,
        "entropy": entropy(smoothed, counts) if k > 1 else np.nan,
    }


def chain_predictions(
    binned: Binned, k: int, n_matrices: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """The held-out log-likelihoods of sequences or of contiguous blocks, and their counts."""
    rows = binned.screened().in_blocks() if n_matrices == 1 else binned
    likelihood = MarkovLikelihood(rows.tree, k, n_matrices)
    prior = likelihood.prior(Prior().concentrations(rows.cells, k))
    return heldout_log_likelihoods(
        likelihood, lambda fold: markov_modes(fold, rows.cells, prior, rng, N_STARTS)[0], N_FOLDS
    )
