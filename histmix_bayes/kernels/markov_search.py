"""The search for the best optimum of a hidden Markov model: EM from many starts."""

from collections.abc import Callable, Sequence

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.em import Mode
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.kernels.search import agree_with_labels, best_first, distinct_modes
from histmix_bayes.kernels.starts import starts
from histmix_bayes.threads import in_threads


def markov_modes(
    likelihood: MarkovLikelihood,
    cells: Cells,
    prior: Floats | float,
    rng: np.random.Generator,
    n_starts: int,
    more: Sequence[Floats] = (),
) -> list[Mode]:
    """The distinct modes that EM reaches, best first. `cells` are the same rows in no order.

    The histograms start as a mixture's do, or as in the `more` states. Pairs of starts take turns
    in having a chain that stays with a probability of about 0.9, and one with no memory.
    """
    k = likelihood.k

    def mode(job: tuple[int, Floats]) -> Mode:
        number, start = job
        start = agree_with_labels(cells.informed, start) if len(cells.fixed) else start
        matrix = 1 + (0 if number // 2 % 2 else 9 * k) * np.eye(k)
        state = np.vstack([np.ones(k), *[matrix] * likelihood.n_matrices, start[1:]])
        return likelihood.on(likelihood.tree).em(state, prior)

    jobs = enumerate([*starts(cells, k, n_starts if k > 1 else 1, rng), *more])
    return distinct_modes(best_first(in_threads(mode, jobs)))


def markov_starts(
    likelihood: MarkovLikelihood,
    screening: MarkovLikelihood,
    cells: Cells,
    concentrations: Floats,
    mixture: Floats,
) -> list[Floats]:
    """The optima within a factor e² of the highest posterior density, as in `chain_starts`.

    The starts, with the `mixture`'s mode among them, are tried on the `screening` likelihood of
    fewer rows, and the best four go on to all rows. They depend on the data alone.
    """
    prior, rng = likelihood.prior(concentrations), np.random.default_rng(0)
    finalists = markov_modes(screening, cells, prior, rng, 20, [mixture])[:4]
    modes = distinct_modes(best_first(likelihood.em(mode.state, prior) for mode in finalists))
    return [mode.state for mode in modes if mode.objective > modes[0].objective - 2]


def heldout_log_likelihoods(
    likelihood: MarkovLikelihood, fitted: Callable[[MarkovLikelihood], Mode], n_folds: int
) -> tuple[Floats, Floats]:
    """Each sequence's log-likelihood at the mode that is `fitted` without its fold.

    The individuals are dealt to the folds in turn, so a sequence with a count may be in several.
    Both arrays have an entry for each sequence in each fold that has it: the second is that count.
    """
    tree, values, counts = likelihood.tree, [], []
    bounds = np.append(0, tree.counts.cumsum())
    for fold in range(n_folds):
        held_out = np.diff((bounds + fold) // n_folds)
        training = likelihood.on(tree.with_counts(tree.counts - held_out))
        training.expect(fitted(training).state)
        totals = np.bincount(tree.sequence_of, training.log_densities()[tree.node_of])
        values.append(totals[held_out > 0])
        counts.append(held_out[held_out > 0])
    return np.concatenate(values), np.concatenate(counts)
