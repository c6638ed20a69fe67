"""The corrected draws and the range of a fit whose rows are in sequences."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy import sparse

from histmix_bayes.binning.binned import Binned
from histmix_bayes.checks.sequences import SequenceCheck
from histmix_bayes.fisher.constants import SANDWICH_CELLS, SANDWICH_DRAWS
from histmix_bayes.fisher.correction import project_to_simplex
from histmix_bayes.fisher.sandwich import Sandwich
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.likelihood import normalise_each
from histmix_bayes.kernels.markov import MarkovLikelihood
from histmix_bayes.model.labels.markov import markov_part
from histmix_bayes.model.sampling import parameters_of
from histmix_bayes.pipeline.analysis import Analysis
from histmix_bayes.reference.sequences import shares_from_labels
from histmix_bayes.results.draws import Draws, Kind, with_jeffreys_prior
from histmix_bayes.results.markov import MarkovDraws
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.repair import RepairedModel
from histmix_bayes.sensitivity.result import FIRST_FIT
from histmix_bayes.sensitivity.sequences import disputed_rows
from histmix_bayes.tables.sequences import chain_of


def sequence_draws(fit: Record, rng: Generator) -> dict[Kind, Draws]:
    """The exact and the corrected draws, with those of the chain and of the realised shares.

    The corrected ones have at least the sandwich variance, on the scale of square roots. Rows that
    were labelled at random give the realised shares. The expected ones move as far only with
    `labels_in_shares`, since no test can show that rows were not picked for their state.
    """
    assert fit.definition is not None
    model, posterior, binned = fit.definition, fit.kinds["posterior"], fit.definition.binned
    markov, m = markov_part(model), len(posterior.shares)
    likelihood = markov.likelihood(binned)
    states = markov.markov_states(parameters_of(model, fit.idata).reshape(m, -1, binned.k))
    realised, sandwich = _along_paths(binned, likelihood, states, rng)
    exact = MarkovDraws(states[:, 0].copy(), likelihood.transitions(states).copy(), realised)

    roots = np.sqrt(np.hstack([posterior.shares, realised[:, None], states]))
    layout = replace(likelihood.layout, n_samples=2 + likelihood.layout.n_samples)
    values = normalise_each(layout, sandwich.widened(roots, roots, roots) ** 2)
    shares, states = values[:, 0].copy(), values[:, 2:]
    chain = MarkovDraws(
        states[:, 0].copy(), likelihood.transitions(states).copy(), values[:, 1].copy()
    )
    if markov.poststratify and (sampled := shares_from_labels(binned, m, rng)) is not None:
        if binned.labels_in_shares:
            before, shares = shares, project_to_simplex(shares + sampled - chain.realised)
            chain = chain.following(before, shares)
        chain = replace(chain, realised=sampled, poststratified=True)
    histograms = np.hstack([shares[:, None], values[:, layout.n_samples :]])
    histograms = with_jeffreys_prior(histograms, binned.cells, model.concentrations, rng)
    corrected = Draws(shares.mean(axis=0)[None], shares[:, None], histograms, markov=chain)
    return {"posterior": replace(posterior, markov=exact), "corrected": corrected}


def _along_paths(
    binned: Binned, likelihood: MarkovLikelihood, states: Floats, rng: Generator
) -> tuple[Floats, Sandwich]:
    """The (m, k) realised shares and the sandwich, from one drawn path at each of some states.

    The other states borrow the realised shares of the one before them. The sandwich's units are
    the sequences, or contiguous blocks of long ones.
    """
    tree, blocks = likelihood.tree, binned.contiguous_blocks()[0]
    counts = np.zeros(blocks.max() + 1)
    counts[blocks] = binned.row_counts
    chances = np.minimum(SANDWICH_CELLS * counts / counts.sum(), 1)
    chances = chances if len(counts) > SANDWICH_CELLS else 1.0 * (counts > 0)
    kept = np.flatnonzero(rng.random(len(counts)) < chances)
    shape = len(counts), len(tree.parents)
    nodes = sparse.csr_array((np.ones(len(blocks)), (blocks, tree.node_of)), shape)[kept]

    draws = np.linspace(0, len(states) - 1, min(len(states), SANDWICH_DRAWS) // 2 * 2).astype(int)
    totals, logliks = np.empty((len(draws), likelihood.k)), np.empty((len(kept), len(draws)))
    for number, draw in enumerate(draws):
        likelihood.draw_labels(states[draw], rng)
        totals[number], logliks[:, number] = likelihood.totals(), nodes @ likelihood.log_densities()
        if likelihood.known.any():
            by_row = _log_densities_given_labels(binned, likelihood, states[draw])
            logliks[:, number] += np.bincount(blocks, by_row)[kept]
    realised = (
        totals[np.searchsorted(draws, np.arange(len(states)), "right") - 1] / tree.sizes.sum()
    )
    centred = (logliks - logliks.mean(axis=1, keepdims=True)).astype(np.float32)
    return realised, Sandwich(draws, centred, counts[kept] / chances[kept])


def _log_densities_given_labels(
    binned: Binned, likelihood: MarkovLikelihood, state: Floats
) -> Floats:
    """(rows,): log p(row | label), or 0 without a label."""
    assert binned.labels is not None
    rows, logs = np.flatnonzero(binned.labels >= 0), np.zeros(binned.n_rows)
    codes = binned.codes[rows]
    chances = state[likelihood.layout.column_rows + codes, binned.labels[rows, None]]
    logs[rows] = np.log(np.where(codes < 0, 1, chances)).sum(axis=1)
    return logs


def dispute_states(analysis: Analysis) -> Analysis:
    """The stage that, after a failed check of sequences, finds the rows that may be misplaced.

    The model itself is kept.
    """
    check, model = analysis.fit.finding(SequenceCheck), analysis.model
    if check is None or check.ok or not analysis.plan.repair:
        return analysis
    markov, binned = markov_part(model), model.binned
    smoothed = markov.likelihood(binned, merged=False).smoothed(markov.mode(model))
    errors, differences = disputed_rows(analysis.table, binned, smoothed, analysis.streams.checks)
    if binned.labels_in_shares and chain_of(analysis.fit, "corrected").poststratified:
        # The shares then hold, and only the rates of moving are in doubt.
        errors, differences = replace(errors, disputed=0 * errors.disputed), {}
    kept = FIRST_FIT, False, binned.partition, model.start, None
    return replace(analysis, repaired=RepairedModel(*kept, errors, differences, (), ()))
