"""After a failed check: the model to fit, and the rows that other clusterings dispute."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.ordering import in_order_of
from histmix_bayes.binning.partition import Partition, is_coarse
from histmix_bayes.fisher.identification import is_identified
from histmix_bayes.goodness_of_fit.independence import LARGEST_BY_CHANCE, Check
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.emissions.random_effect import RandomEffect
from histmix_bayes.reading.table import Table
from histmix_bayes.sensitivity.blocks import with_blocks
from histmix_bayes.sensitivity.clusterings import standard_clusterings
from histmix_bayes.sensitivity.effects import with_effect
from histmix_bayes.sensitivity.histograms import Optimum
from histmix_bayes.sensitivity.misclassification import Misclassification
from histmix_bayes.sensitivity.mixture import Mixture
from histmix_bayes.sensitivity.projection import decorrelated
from histmix_bayes.sensitivity.result import FAINT
from histmix_bayes.sensitivity.sample import Sample
from histmix_bayes.sensitivity.search import best_mixtures, matching
from histmix_bayes.sensitivity.splits import cheapest_joins, one_more, other_split

FIRST_FIT = "first fit"

_COMPARED_ROWS = 1000  # the clusterings cost the square of their rows
_CLEAR = 1.3  # times the check's limit; below it the first fit was the more accurate on real tasks
_SAME_POPULATIONS = 0.1  # the fraction of the rows that two models may assign differently
_MARKED_CORRELATION = 0.1  # within the populations; it has the weight 1 − 1/e


class RepairedModel(NamedTuple):
    """The selected model, at its mode on the pooled rows, and what speaks against it."""

    name: str
    partition: Partition
    state: Floats
    effect: RandomEffect | None
    misclassification: Misclassification
    differences: Mapping[str, Floats]  # each other clustering's (k,) shares, less this model's
    one_more: tuple[float, ...]  # as in `Repair`
    other_columns: tuple[Hashable, ...]


def repair_model(
    table: Table,
    partition: Partition,
    state: Floats,
    check: Check,
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> RepairedModel:
    """For the pooled fit at `state`, whose `check` failed.

    After a narrow failure the first fit stays. A model of the user's own columns that leaves
    little dependence comes next. Otherwise the medoid is selected: the model whose responsibilities
    are nearest to the others'.
    """
    sample, k = Sample.drawn(table, partition, state, rng), state.shape[1]
    first = Optimum.near(sample, prior, partition, state)
    clear = check.excess > _CLEAR
    passing = _passing_model(first, check, not table.has_design, rng) if clear else None
    name, best = passing or (FIRST_FIT, first)
    weight = _weight_of_dependence(first, best, check)
    models: dict[str, Optimum | Mixture] = {name: best, FIRST_FIT: first}
    models |= best_mixtures(first, rng, advance) if sample.continuous else {}

    def remoteness(name: str) -> float:
        return sum(_distance(models[name].memberships, m.memberships) for m in models.values())

    ranked = sorted(models, key=remoteness) if clear and weight > 0.5 else models
    name, selected = next((n, m) for n in ranked if (m := _as_histograms(first, n, models[n])))
    selected = replace(
        selected,
        state=selected.state[
            :, matching(selected.memberships, first.memberships, first.binned.labelled)
        ],
    )
    picked = rng.permutation(np.flatnonzero(sample.known < 0))[:_COMPARED_ROWS]
    rows, own = sample.table.take(picked), selected.memberships[picked]
    others = {n: model.memberships[picked] for n, model in models.items() if n != name}
    others |= standard_clusterings(rows, k, rng)
    larger, shares = one_more(first, rng)
    joins, chances = cheapest_joins(larger)
    # If one population more explains the misfit, it has half of the votes, and they count in full.
    votes = np.append(np.ones(len(others)), chances * (max(len(others), 1) if shares else 1))
    weight = 1.0 if shares else weight
    others |= {f"one population more, joined ({n})": r[picked] for n, r in enumerate(joins, 1)}
    others = {n: other[:, matching(other, own)] for n, other in others.items()}

    shown, places = in_order_of(selected.partition, sample.names)
    if effect := selected.effect:
        signs = np.repeat([0, *effect.signs], (1, *selected.partition.layout.levels))[places]
        effect = replace(effect, signs=signs[shown.layout.first_rows])
    return RepairedModel(
        name if selected.partition is partition else shown.description,
        shown,
        selected.state[places],
        effect,
        Misclassification.of(rows, own, list(others.values()), votes, weight),
        {
            name: (other - own).mean(axis=0)
            for (name, other), vote in zip(others.items(), votes, strict=True)
            if vote > FAINT
        },
        shares,
        other_split(first, rng),
    )


def _passing_model(
    first: Optimum, check: Check, allow_effect: bool, rng: np.random.Generator
) -> tuple[str, Optimum] | None:
    """Blocks or a random effect, if one passes the check; if both do, the better by AIC of pairs.

    A random effect must keep the first fit's populations. Otherwise it has taken their place, and
    those that are left are artefacts. It has no covariates, and no correction for a design.
    """
    passing = [blocks] if (blocks := with_blocks(first, check, rng)) else []
    if allow_effect and is_coarse(first.partition, first.binned.k):
        effect = with_effect(first)
        alike = _distance(effect.memberships, first.memberships) < _SAME_POPULATIONS
        passing += [effect] * bool(alike and effect.deviates[1].max() < LARGEST_BY_CHANCE)
    best = min(passing, key=lambda m: (m.deviates[1] ** 2).sum() + m.n_parameters, default=None)
    return (best.partition.description, best) if best else None


def _weight_of_dependence(first: Optimum, best: Optimum, check: Check) -> float:
    """w = 1 − exp(−r² / 0.1²), where r is the strongest correlation left within the populations.

    The first fit's r² is multiplied by 1 − excess⁻⁶, so that w starts from 0 as the check begins
    to fail. A model that passes keeps all of its r², since few rows can hide much.
    """
    n_pairs = first.binned.cells.n * (first.binned.codes >= 0).mean() ** 2
    squared = min(first.deviates.max() ** 2 * (1 - check.excess**-6), best.deviates.max() ** 2)
    return float(-np.expm1(-squared / n_pairs / _MARKED_CORRELATION**2))


def _as_histograms(first: Optimum, name: str, model: Optimum | Mixture) -> Optimum | None:
    """The model as a mixture of histograms, if that is identified and keeps ties and priors."""
    if isinstance(model, Mixture):
        name = name.replace("t mixture", "decorrelated columns")
        partition = decorrelated(first.sample, model, name)
        if not is_identified(partition.layout, first.binned.k):
            return None
        model = first.refit(partition, model.memberships)
    own, kept = first.partition, model.partition
    with_priors = {c for c in own.coordinates if c.name in first.prior.columns}
    return model if _ties(kept) == _ties(own) and with_priors <= {*kept.coordinates} else None


def _ties(partition: Partition) -> int:
    return len(partition.coordinates) - len(partition.layout.levels)


def _distance(memberships: Floats, other: Floats) -> float:
    """The fraction of the rows that two clusterings assign differently, once matched."""
    return float(
        np.abs(memberships[:, matching(memberships, other)] - other).sum(axis=1).mean() / 2
    )
