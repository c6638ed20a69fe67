"""After a failed check: the model to fit, and the rows that other clusterings dispute."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.ordering import in_order_of
from histmix_bayes.binning.partition import Partition, is_coarse
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.goodness_of_fit.constants import LARGEST_BY_CHANCE
from histmix_bayes.goodness_of_fit.independence import Check
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.kernels.relabel import best_order
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.reading.table import Table
from histmix_bayes.sensitivity.blocks import with_blocks
from histmix_bayes.sensitivity.clusterings import COMPARED_ROWS, standard_clusterings
from histmix_bayes.sensitivity.constants import (
    CLEAR_FAILURE,
    LEAST_WEIGHT,
    MARKED_CORRELATION,
    MOST_REASSIGNED,
)
from histmix_bayes.sensitivity.effects import with_effect
from histmix_bayes.sensitivity.local_mode import LocalMode
from histmix_bayes.sensitivity.misclassification import Misclassification
from histmix_bayes.sensitivity.mixture import Mixture
from histmix_bayes.sensitivity.projection import decorrelated
from histmix_bayes.sensitivity.result import FIRST_FIT
from histmix_bayes.sensitivity.rows import RepairRows
from histmix_bayes.sensitivity.search import best_mixtures
from histmix_bayes.sensitivity.splits import cheapest_joins, one_more, other_split


class RepairedModel(NamedTuple):
    """The selected model, at its mode on the pooled rows, and what speaks against it."""

    name: str
    replaced: bool  # whether it is another model than the initial fit
    partition: Partition
    state: Floats
    effect: RandomEffect | None
    misclassification: Misclassification
    differences: Mapping[str, Floats]  # each other clustering's (k,) shares, less this model's
    one_more: tuple[float, ...]  # as in `Repair`
    other_columns: tuple[Hashable, ...]  # likewise


def repair_model(
    table: Table,
    partition: Partition,
    state: Floats,
    check: Check,
    prior: Prior,
    allow_effect: bool,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> RepairedModel:
    """Selects a model in place of the initial fit: that at the pooled `state`, whose check failed.

    After a narrow failure the initial fit stays. Next comes a model of the user's columns that
    passes the check and leaves little dependence. Otherwise the medoid is selected: the model whose
    responsibilities are nearest to those of the others.
    """
    rows = RepairRows.draw(table, partition, state, rng)
    initial = LocalMode.near(rows, prior, partition, state)
    clear = check.excess > CLEAR_FAILURE
    passing = _passing_model(initial, check, allow_effect, rng) if clear else None
    weight = _weight_of_dependence(initial, passing or initial, check)

    models: dict[str, LocalMode | Mixture] = {}
    if passing is not None:
        models[passing.partition.description] = passing
    models[FIRST_FIT] = initial
    if rows.continuous:
        models |= best_mixtures(initial, rng, advance)
    name, selected = _select(initial, models, by_medoid=clear and weight > 0.5)

    compared = rng.permutation(np.flatnonzero(rows.labels < 0))[:COMPARED_ROWS]
    compared_rows, fitted = rows.table.take(compared), selected.responsibilities[compared]
    others = {n: model.responsibilities[compared] for n, model in models.items() if n != name}
    others |= standard_clusterings(compared_rows, initial.binned.k, rng)
    larger, larger_shares = one_more(initial, rng)
    joins, join_weights = cheapest_joins(larger)
    if larger_shares:  # k + 1 populations explain the misfit, and weigh as much as all the rest
        join_weights, weight = join_weights * max(len(others), 1), 1.0
    weights = np.append(np.ones(len(others)), join_weights)
    others |= {f"one population more, joined ({n})": r[compared] for n, r in enumerate(joins, 1)}
    others = {n: _matched(other, fitted) for n, other in others.items()}

    shown, places = in_order_of(selected.partition, rows.names)
    if effect := selected.effect:
        signs = np.repeat([0, *effect.signs], (1, *selected.partition.layout.levels))[places]
        effect = replace(effect, signs=signs[shown.layout.first_rows])
    replaced = models[name] is not initial
    return RepairedModel(
        shown.description if replaced else name,
        replaced,
        shown,
        selected.state[places],
        effect,
        Misclassification.of(compared_rows, fitted, list(others.values()), weights, weight),
        {
            name: (other - fitted).mean(axis=0)
            for (name, other), its_weight in zip(others.items(), weights, strict=True)
            if its_weight > LEAST_WEIGHT
        },
        larger_shares,
        other_split(initial, rng),
    )


def _passing_model(
    initial: LocalMode, check: Check, allow_effect: bool, rng: np.random.Generator
) -> LocalMode | None:
    """Blocks or a random effect, if one passes the check; if both do, the better by AIC of pairs.

    A random effect must keep the initial fit's populations. Otherwise it has taken their place, and
    those that are left are artefacts. It has no covariates, and no correction for a design.
    """
    passing = [blocks] if (blocks := with_blocks(initial, check, rng)) else []
    if allow_effect and is_coarse(initial.partition, initial.binned.k):
        effect = with_effect(initial)
        reassigned = _distance(effect.responsibilities, initial.responsibilities)
        if reassigned < MOST_REASSIGNED and effect.deviates[1].max() < LARGEST_BY_CHANCE:
            passing.append(effect)
    return min(passing, key=lambda m: (m.deviates[1] ** 2).sum() + m.n_parameters, default=None)


def _weight_of_dependence(initial: LocalMode, best: LocalMode, check: Check) -> float:
    """w = 1 − exp(−r² / 0.1²), where r is the strongest correlation left within the populations.

    The initial fit's r² is multiplied by 1 − excess⁻⁶, so that w starts from 0 as the check begins
    to fail. A model that passes keeps all of its r², since few rows can hide much.
    """
    n_pairs = initial.binned.cells.n * (initial.binned.codes >= 0).mean() ** 2
    squared = min(initial.deviates.max() ** 2 * (1 - check.excess**-6), best.deviates.max() ** 2)
    return float(-np.expm1(-squared / n_pairs / MARKED_CORRELATION**2))


def _select(
    initial: LocalMode, models: Mapping[str, LocalMode | Mixture], by_medoid: bool
) -> tuple[str, LocalMode]:
    """The first model that has a usable histogram form, in the order given or by distance.

    Its populations are put in the order of the initial fit's.
    """

    def total_distance(name: str) -> float:
        its = models[name].responsibilities
        return sum(_distance(its, model.responsibilities) for model in models.values())

    ranked = sorted(models, key=total_distance) if by_medoid else models
    name, mode = next((n, m) for n in ranked if (m := _as_histograms(initial, n, models[n])))
    order = best_order(initial.responsibilities.T @ mode.responsibilities, initial.binned.labelled)
    return name, replace(mode, state=mode.state[:, order])


def _as_histograms(initial: LocalMode, name: str, model: LocalMode | Mixture) -> LocalMode | None:
    """The model as a mixture of histograms, if that is identified and keeps ties and priors."""
    if isinstance(model, Mixture):
        name = name.replace("t mixture", "decorrelated columns")
        partition = decorrelated(initial.rows, model, name)
        if not is_identified(partition.layout, initial.binned.k):
            return None
        model = initial.refit(partition, model.responsibilities)
    before, after = initial.partition, model.partition
    with_priors = {c for c in before.coordinates if c.name in initial.prior.columns}
    keeps_both = _n_ties(after) == _n_ties(before) and with_priors <= {*after.coordinates}
    return model if keeps_both else None


def _n_ties(partition: Partition) -> int:
    return len(partition.coordinates) - len(partition.layout.levels)


def _matched(responsibilities: Floats, target: Floats) -> Floats:
    """(rows, k) responsibilities, with the populations in the order that suits `target` best."""
    return responsibilities[:, best_order(target.T @ responsibilities)]


def _distance(responsibilities: Floats, other: Floats) -> float:
    """The fraction of the rows that two clusterings assign differently, once they are matched."""
    return float(np.abs(_matched(responsibilities, other) - other).sum(axis=1).mean() / 2)
