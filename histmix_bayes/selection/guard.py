"""The default choice of bins: a rule of thumb, which cross-validation may overrule.

The paper's criterion is too noisy to be minimised outright at ordinary sample sizes. So the
rule's partition is kept unless another is clearly better.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from histmix_bayes.binning.islands import has_islands
from histmix_bayes.binning.partition import Partition
from histmix_bayes.binning.quantiles import Quantiles
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import short_chain
from histmix_bayes.kernels.em import climb
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.kernels.separation import separation
from histmix_bayes.kernels.starts import pooled
from histmix_bayes.reading.table import Table
from histmix_bayes.selection.criterion import Weights, criterion_table, squared_errors
from histmix_bayes.selection.result import BinSelection
from histmix_bayes.threads import in_threads

LADDER = tuple(Quantiles(m, fine_tails=True) for m in (3, 4, 6, 8, 12, 16, 24))

_N_BLOCKS, _BATCH = 12, 4
_HOPE = 0.75  # of the rule's criterion: with no rival below it, further blocks are not drawn
_LARGEST_BLOCK = 500
_MOST_INDIVIDUALS = 6000
_CLEAR_EVIDENCE = 8.0  # in log-likelihood
_HEAVY_OVERLAP = 0.35  # in separation
_ROWS_PER_BIN = 4  # of a small, distant population
_BIAS_MATTERS_UP_TO = 50_000  # rows; beyond, a rare population may pass for overlap


def rule_of_thumb(n: int) -> int:
    return 4 if n < 100 else 6 if n < 500 else 8 if n < 5000 else 12


def guarded_selection(
    table: Table,
    k: int,
    candidates: Sequence[Partition],
    prior: Prior,
    rng: np.random.Generator,
    reference: Partition | None = None,
    estimate: Weights | None = None,
    advance: Callable[[float], object] = lambda fraction: None,
    compare_all: bool = False,
) -> BinSelection:
    """Compares the rule's candidate with its neighbours in size, or with all the others.

    By default a block's weights are the mean of a short chain from the whole table's mode.
    """
    table = table.without_blank_rows()
    rows = table.individuals(_MOST_INDIVIDUALS, rng)
    trials, ladder = [], sorted(candidates, key=lambda p: p.size)
    jobs = zip(ladder, rng.spawn(len(ladder)), strict=True)
    for trial in in_threads(lambda job: _Trial(rows, k, prior, *job), jobs):
        trials.append(trial)
        advance(0.5 / len(candidates))
    if compare_all:  # unlike the ladder, these may include partitions that see next to nothing
        most = max(trial.evidence for trial in trials)
        proposals = [trial for trial in trials if not _falls_short(trial.evidence, most)]
    anchor, base, reason = _apply_rule(proposals if compare_all else trials, table, k)
    if reference is not None:
        base = _Trial(rows, k, prior, reference, rng)
    if not compare_all:
        trials = trials[max(0, trials.index(anchor) - 1) : trials.index(anchor) + 2]

    def weights(trial: _Trial, rng: np.random.Generator, block: Any) -> Floats:
        cells = Cells.count(trial.cells.layout, trial.codes[block])
        if estimate is not None:
            return estimate(cells, rng)
        states = short_chain(
            cells, prior.concentrations(cells, k), trial.state, rng, 16, 4, "gibbs"
        )
        return states[:, 0].mean(axis=0)

    def on_a_block(rng: np.random.Generator) -> Floats:
        block = rng.permutation(rows.n_rows) < np.clip(rows.n_rows // 4, 1, _LARGEST_BLOCK)
        *own, target = (partial(weights, trial, rng) for trial in (*trials, base))
        return squared_errors([(block, ~block)], own, target, lambda: advance(0.5 / _N_BLOCKS))

    partitions, best = [trial.partition for trial in trials], trials.index(anchor)
    errors = np.empty((0, len(trials)))
    for more in in_threads(on_a_block, rng.spawn(_N_BLOCKS)):
        errors = np.vstack([errors, more])
        hopeless = (errors.sum(axis=0) >= _HOPE * errors[:, best].sum()).all()
        if len(errors) % _BATCH == 0 and hopeless and not compare_all:
            break

    frame = criterion_table(partitions, errors)
    gains = criterion_table(partitions, errors[:, [best]] - errors)
    criterion = frame["criterion"].to_numpy()
    clear = (criterion < criterion[best] / 2) & (gains["criterion"] > 3 * gains["se"]).to_numpy()
    if clear.any():
        best = int(np.where(clear, criterion, np.inf).argmin())
        reason = "The criterion decided: it is less than half of that of the rule's bins."
    frame["chosen"] = np.arange(len(frame)) == best
    return BinSelection(partitions[best], frame, "criterion" if clear.any() else "rule", reason)


class _Trial:
    """One partition, fitted to all of the rows."""

    def __init__(
        self, rows: Table, k: int, prior: Prior, partition: Partition, rng: np.random.Generator
    ) -> None:
        layout = partition.layout
        self.partition, self.codes = partition, partition.encode(rows)
        self.cells = cells = Cells.count(layout, self.codes)
        self.state = find_modes(cells, k, rng, prior.concentrations(cells, k), 4, 1e-2)[0].state
        # How much better k populations predict new rows than one does, by Akaike's estimate.
        mixture, single = (climb(cells, s, max_cycles=0) for s in (self.state, pooled(cells, 1)))
        extra = layout.n_parameters(k) - layout.n_parameters(1)
        self.evidence = mixture.objective - single.objective - extra


def _apply_rule(trials: list[_Trial], table: Table, k: int) -> tuple[_Trial, _Trial, str]:
    """The partition to beat, the reference, and why. `trials` run from coarse to fine."""

    def nearest(n_bins: float) -> _Trial:
        return min(trials, key=lambda t: abs(np.log(t.partition.size / n_bins)))

    n = table.n_individuals
    usual, coarse = nearest(rule_of_thumb(n)), nearest(k + 2)
    # The prior adds most of a row to every bin, which would outweigh a handful of real rows.
    affordable = (
        n * min(trial.state[0].min() for trial in (usual, coarse, trials[0])) / _ROWS_PER_BIN
    )
    if affordable < usual.partition.size and has_islands(table):
        few = nearest(max(k + 1, affordable))
        return few, few, "The rule decided: a small, distant population has rows for few bins."
    finer = trials[trials.index(usual) :]
    most = max(trial.evidence for trial in finer)
    if _falls_short(usual.evidence, most):
        fine = next(trial for trial in finer if trial.evidence >= most - 0.3 * abs(most))
        why = "coarser bins cannot tell the populations apart, so the reference was refined too"
        return fine, fine, f"The rule decided: {why}."
    overlapping = (separation(t.cells, t.state).max() < _HEAVY_OVERLAP for t in (usual, coarse))
    if n <= _BIAS_MATTERS_UP_TO and coarse not in finer and all(overlapping):
        why = "the populations overlap so much that more bins would add bias"
        return coarse, coarse, f"The rule decided: {why}."
    return usual, coarse, "The rule for this many rows decided: no candidate was clearly better."


def _falls_short(evidence: float, most: float) -> bool:
    return evidence < min(most / 2, most - _CLEAR_EVIDENCE)
