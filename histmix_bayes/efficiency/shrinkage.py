"""A prior for wide tables, which learns how much the populations differ in each column.

Where parameters are many beside the rows, any one concentration biases the weights beyond what a
scoring step can undo: a low one charges a small population for every column that says little, and
a high one hides the columns that say much.
"""

import numpy as np

from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.likelihood import responsibilities
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel

_CONCENTRATIONS = 0.75 * np.array([1.0, 3.0, 9.0, 27.0, 81.0, 729.0])  # of an average bin
_SWEEPS, _WARM_UP = 500, 180


def wideness(cells: Cells) -> float:
    """From 0 to 1, as histograms go from 8 to 16 and rows for each parameter from 100 to 25."""
    many = np.log2(len(cells.layout.levels) / 8)
    scarce = np.log2(100 * cells.layout.n_parameters(1) / cells.n) / 2
    return float(np.clip(many, 0, 1) * np.clip(scarce, 0, 1))


def learns(prior: Prior, cells: Cells) -> bool:
    """A bin prior that the user gave is always kept."""
    return prior.bins is None and not len(prior.columns) and wideness(cells) > 0


def learned_prior(
    cells: Cells, plain: Floats, start: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Concentrations, moved from `plain` as far as the table is wide, and a state to start from.

    The populations' histograms of a column are Dirichlet about one unknown centre. Each column
    takes its concentration from a grid, with chances that are themselves Dirichlet. The
    concentration and the centre are drawn from Gaussian approximations to their conditionals.
    The prior is that of the draw with the most typical weights. The mean of the centres would fit
    the rows too well, and pull the weights towards equal.
    """
    layout, k = cells.layout, start.shape[1]
    n_samples, firsts = layout.n_samples, layout.first_rows - layout.n_samples
    levels, overall = np.array(layout.levels), cells.frequencies[n_samples:]
    strengths = (_CONCENTRATIONS[:, None] * levels)[..., None]  # (grid, histograms, 1), in rows
    histogram = np.repeat(np.arange(len(levels)), levels)
    bins = np.arange(len(histogram))

    state, states, priors, chances = start, [], [], np.ones(len(_CONCENTRATIONS))
    for sweep in range(_SWEEPS):
        labels = rng.multinomial(cells.counts.astype(np.int64), responsibilities(cells, state)[0])
        counts = cells.indicators.T @ labels + cells.known_counts(k)
        sizes = np.add.reduceat(counts[n_samples:], firsts) + 1e-9
        shapes = counts[n_samples:] / sizes[histogram]

        # What each population's frequencies say of the centre, in rows, for each concentration.
        worth = 1 / (1 / sizes + 1 / strengths)
        total = worth.sum(axis=2)
        votes = np.einsum("gbj,bj->gb", worth[:, histogram], shapes)
        spread = np.einsum("gbj,bj->gb", worth[:, histogram], shapes**2)
        spread -= votes**2 / total[:, histogram]
        evidence = (levels - 1) * (np.log(worth).sum(axis=2) - np.log(total)) / 2
        evidence -= np.add.reduceat(spread / overall, firsts, axis=1) / 2
        chosen = (evidence + np.log(chances)[:, None] + rng.gumbel(size=total.shape)).argmax(axis=0)
        chances = rng.standard_gamma(0.5 + np.bincount(chosen, minlength=len(chances)))

        centre = rng.standard_gamma(votes[chosen[histogram], bins] + overall)
        centre /= np.add.reduceat(centre, firsts)[histogram]
        prior = plain.copy()
        prior[n_samples:] = centre[:, None] * strengths[chosen[histogram], histogram]
        state = layout.normalise(rng.standard_gamma(counts + prior))
        if sweep >= _WARM_UP and sweep % 8 == 0:
            states.append(state)
            priors.append(prior)
    drawn = np.array(states)
    relabel(layout, drawn, start)
    typical = (drawn - drawn.mean(axis=0))[:, :n_samples].var(axis=(1, 2)).argmin()
    return plain * (priors[typical] / plain) ** wideness(cells), drawn.mean(axis=0)
