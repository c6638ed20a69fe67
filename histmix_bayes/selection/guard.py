"""The default choice of bins: a rule of thumb, which cross-validation may overrule.

The paper's criterion is too noisy to be minimised outright at ordinary sample sizes. So the
rule's partition is kept unless another is clearly better.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from histmix_bayes.data.binned import is_identified, require_identified
from histmix_bayes.data.partition import Partition
from histmix_bayes.data.quantiles import Quantiles
from histmix_bayes.data.table import Table
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.chain import Chain
from histmix_bayes.kernels.em import Mode
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import relabel
from histmix_bayes.kernels.search import find_modes
from histmix_bayes.selection.result import BinSelection

type BlockEstimator = Callable[[Cells, Floats, np.random.Generator], Floats]

LADDER = tuple(Quantiles(m, fine_tails=True) for m in (3, 4, 6, 8, 12, 16, 24))

_N_BLOCKS = 12
_LARGEST_BLOCK = 500
_MOST_INDIVIDUALS = 6000


def rule_of_thumb(n: int) -> int:
    return 4 if n < 100 else 6 if n < 500 else 8 if n < 5000 else 12


def short_chain_mean(prior: Prior) -> BlockEstimator:
    """The posterior mean of the weights, from a short run of the step's own kernel."""

    def estimate(cells: Cells, start: Floats, rng: np.random.Generator) -> Floats:
        chain = Chain(cells, prior.concentrations(cells, start.shape[1]), start, rng, "gibbs")
        states = chain.draw(20, thin=5)[4:]
        relabel(cells.layout, states, start)
        return states[:, 0].mean(axis=0)

    return estimate


def guarded_selection(
    table: Table,
    k: int,
    candidates: Sequence[Partition],
    prior: Prior,
    rng: np.random.Generator,
    reference: Partition | None = None,
    estimate: BlockEstimator | None = None,
    advance: Callable[[float], object] = lambda fraction: None,
) -> BinSelection:
    """`estimate(cells, start, rng)` gives a block's weights; `start` is the whole table's mode."""
    candidates = _usable(candidates, k)
    sizes = np.array([max(p.layout.levels) for p in candidates])
    rows = table.individuals(_MOST_INDIVIDUALS, rng)
    trials = [_Trial(rows, p, k, prior, rng) for p in candidates]
    advance(0.3)

    rule = int(np.abs(np.log(sizes / rule_of_thumb(table.n_individuals))).argmin())
    anchor = rule
    base = int(np.abs(np.log(sizes / (k + 2))).argmin())
    base_trial = trials[base] if reference is None else _Trial(rows, reference, k, prior, rng)

    estimate = estimate or short_chain_mean(prior)
    size = int(np.clip(rows.n_rows // 4, 1, _LARGEST_BLOCK))
    errors = np.empty((_N_BLOCKS, len(trials)))
    for b in range(_N_BLOCKS):
        block = np.zeros(rows.n_rows, bool)
        block[rng.choice(rows.n_rows, size, replace=False)] = True
        target = np.sort(base_trial.weights(~block, estimate, rng))
        for c, trial in enumerate(trials):
            errors[b, c] = ((np.sort(trial.weights(block, estimate, rng)) - target) ** 2).sum()
        advance(0.7 / _N_BLOCKS)

    criterion = errors.mean(axis=0)
    gain = errors[:, [anchor]] - errors
    clear = (criterion < criterion[anchor] / 2) & (gain.mean(axis=0) > 3 * _standard_error(gain))
    best = int(np.where(clear, criterion, np.inf).argmin()) if clear.any() else anchor
    columns = {"bins": sizes, "criterion": criterion, "se": _standard_error(errors)}
    frame = pd.DataFrame(columns, pd.Index([p.description for p in candidates], name="candidate"))
    frame["chosen"] = np.arange(len(frame)) == best
    if best == rule:
        reason = "The rule for this number of rows decided: no candidate was clearly better."
        return BinSelection(candidates[best], frame, "rule", reason)
    reason = "The criterion decided: it is less than half of that of the rule's bins."
    return BinSelection(candidates[best], frame, "criterion", reason)


class _Trial:
    """One partition, fitted to all of the rows."""

    def __init__(
        self, rows: Table, partition: Partition, k: int, prior: Prior, rng: np.random.Generator
    ) -> None:
        self.codes = partition.encode(rows)
        self.cells = Cells.count(partition.layout, self.codes)
        pseudo_counts = prior.concentrations(self.cells, k)
        self.mode: Mode = find_modes(self.cells, k, rng, pseudo_counts, 5, 1e-2)[0]

    def weights(self, rows: Floats, estimate: BlockEstimator, rng: np.random.Generator) -> Floats:
        return estimate(Cells.count(self.cells.layout, self.codes[rows]), self.mode.state, rng)


def _usable(candidates: Sequence[Partition], k: int) -> list[Partition]:
    """The distinct candidates that can identify k populations."""
    distinct = {}
    for partition in candidates:
        distinct.setdefault(
            (partition.layout, *(e.tobytes() for e in partition.edges.values())), partition
        )
    usable = [p for p in distinct.values() if is_identified(p.layout, k)]
    if not usable:
        require_identified(candidates[-1].layout, k)
    return usable


def _standard_error(values: Floats) -> Floats:
    return values.std(axis=0, ddof=1) / np.sqrt(len(values))
