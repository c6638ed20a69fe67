"""Whether a covariate or an outcome goes with a column within the populations."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.fisher.identification import fixes_shares
from histmix_bayes.goodness_of_fit.shifts import shift_strength
from histmix_bayes.kernels.cells import Cells
from histmix_bayes.kernels.layout import Floats


class DirectEffect(NamedTuple):
    """A covariate that moves a column's histograms. A `strength` of 1 is the most by chance."""

    covariate: Hashable
    column: Hashable
    strength: float


def direct_effects(
    binned: Binned,
    names: Iterable[Hashable],
    groups: np.ndarray,
    state: Floats,
    rng: np.random.Generator,
) -> tuple[DirectEffect, ...]:
    """The columns whose histograms differ between a variable's groups, strongest first.

    `groups` is (rows, variables), with -1 where missing. They are compared as samples are.
    """
    rows, pooled, found = binned.rows, binned.cells.pool(state), []
    counts = rows.counts * (rows.labels < 0)
    for name, group in zip(names, groups.T, strict=True):
        live = (counts > 0) & (group >= 0)
        used, samples = np.unique(group[live], return_inverse=True)
        if len(used) > 1:
            layout = replace(binned.layout, n_samples=len(used))
            cells = Cells.count(layout, binned.codes[live], counts[live], samples.astype(np.int16))
            start = np.vstack([pooled[[0] * len(used)], pooled[1:]])
            strength = shift_strength(cells, start, rng, binned.design_effect).max(axis=(0, 1))
            found += [
                DirectEffect(name, *pair)
                for pair in zip(binned.partition.names, strength.tolist(), strict=True)
            ]
    return tuple(
        sorted(
            (effect for effect in found if effect.strength > 1), key=lambda effect: -effect.strength
        )
    )


def without_columns(binned: Binned, direct: Iterable[DirectEffect]) -> Binned | None:
    """With each of these columns in turn made missing, as long as the shares stay identified.

    It is None if no column can be spared.
    """
    kept = binned
    for name in dict.fromkeys(effect.column for effect in direct):
        hidden = [name == c.name or name in c.columns for c in binned.partition.coordinates]
        trial = replace(binned, codes=np.where(hidden, np.int16(-1), kept.codes))
        if (
            trial.cells.n
            and trial.cells.sizes.all()
            and fixes_shares(trial.cells.informed, binned.k)
        ):
            kept = trial
    return None if kept is binned else kept
