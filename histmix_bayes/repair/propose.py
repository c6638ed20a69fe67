"""Gathers candidates after a failed check, and picks the histogram model that leads."""

from collections.abc import Callable, Hashable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from histmix_bayes.binning.partition import Partition
from histmix_bayes.checks.independence import LARGEST_BY_CHANCE, Check, check_fit
from histmix_bayes.efficiency.identification import is_identified
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.effect import RandomEffect
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.blocks import grow_blocks, single_blocks
from histmix_bayes.repair.effects import is_coarse, with_effect
from histmix_bayes.repair.histograms import Optimum
from histmix_bayes.repair.mixture import Mixture
from histmix_bayes.repair.projection import decorrelated
from histmix_bayes.repair.result import FAINT
from histmix_bayes.repair.sample import Sample
from histmix_bayes.repair.search import matching, merge, search
from histmix_bayes.repair.splits import Split, by_other_columns, neighbours, one_more

FIRST_FIT = "first fit"

_EVEN, _FADE = 1.35, 6  # the first fit has (_EVEN / excess) ** _FADE votes
_HARD_CASES = 0.25  # the least weight of one population more, where categories are dependent
_JUNK = 0.06  # the share up to which a population may well be junk
_ROWS_A_VOTE = 500  # for blocks that pass the check, which says little of few rows
_CLEAR_GAIN = 6.0  # in the sum of the check's squared deviates


class Proposal(NamedTuple):
    """The leader's partition and pooled mode, and each candidate's memberships of some rows."""

    rows: Table
    partition: Partition
    state: Floats
    leading: str
    memberships: Mapping[str, Floats]  # the leader's first
    weights: Floats  # in the range, up to 1
    voters: tuple[bool, ...]  # not those that only mark an end of the range
    spreads: Mapping[str, Floats]  # as in `Candidate`
    effect: RandomEffect | None = None  # the leader's
    one_more: tuple[float, ...] = ()  # as in `Repair`
    other_columns: tuple[Hashable, ...] = ()


class Candidate(NamedTuple):
    """One answer. Its `votes` help to choose the leader, and its `weight` widens the range."""

    name: str
    memberships: Floats
    votes: float
    weight: float
    model: Optimum | Mixture | None = None
    spread: Floats | None = None  # (draws, k) errors of its shares, if they exceed the leader's

    @classmethod
    def voter(cls, name: str, model: Optimum | Mixture, votes: float = 1.0) -> "Candidate":
        return cls(name, model.memberships, votes, min(votes, 1.0), model)


def propose(
    table: Table,
    partition: Partition,
    state: Floats,
    check: Check,
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> Proposal:
    """For the pooled fit at `state`, whose `check` failed."""
    rows, sample = Sample.drawn(table, partition, state, rng)
    first = Optimum.near(sample, prior, partition, state)
    spare, other = one_more(first, rng), by_other_columns(first, rng)
    candidates, weight = _candidates(first, spare, check, rng, advance)
    if other is not None and other.support:
        candidates.append(
            Candidate(
                "another split",
                other.fit.memberships,
                0,
                other.support,
                None,
                other.fit.spread(rng),
            )
        )

    def remoteness(one: Candidate) -> float:
        return sum(c.votes * _distance(first, one.memberships, c.memberships) for c in candidates)

    def may_lead(one: Candidate) -> bool:
        """A random effect has no covariates, and no correction for a survey's design."""
        return bool(one.model) and (table.beside is None or not getattr(one.model, "effect", None))

    ranked = sorted(filter(may_lead, candidates), key=remoteness)
    name, leader = next(filter(None, (_as_leader(first, c) for c in ranked)))
    leader = leader.reordered(
        matching(leader.memberships, first.memberships, first.binned.labelled)
    )
    others, fixed = [c for c in candidates if c.name != name], first.binned.labelled
    memberships = {name: leader.memberships}
    spreads: dict[str, Floats] = {}
    for c in others:
        order = matching(c.memberships, leader.memberships, fixed)
        memberships[c.name] = c.memberships[:, order]
        spreads |= {} if c.spread is None else {c.name: c.spread[:, order]}
    weights = np.array([1.0, *(c.weight for c in others)])
    voters = (True, *(c.votes > 0 for c in others))
    shares = tuple(np.sort(spare.fit.state[0])[::-1].tolist()) if weight > 0.5 else ()
    columns = tuple(other.fit.partition.names) if other and other.support > 0.5 else ()
    found = memberships, weights, voters, spreads, leader.effect, shares, columns
    return Proposal(rows, leader.partition, leader.state, name, *found)


def _candidates(
    first: Optimum,
    spare: Split,
    check: Check,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> tuple[list[Candidate], float]:
    """The first fit, the best model on the user's own columns, and the second opinions.

    The best model has one vote, which goes to the first fit if nothing betters that. Also gives
    how far the `spare` population explains the misfit.
    """
    sample, best, others, pairs = first.sample, first, [], []
    if sample.continuous:
        best, own, shared = search(first, rng, advance)
        others.append(Candidate.voter("t mixture (own shapes)", own))
        others.append(Candidate.voter("t mixture (one shape)", shared))
    else:
        pairs = single_blocks(first, rng)
    start = (pairs[0], check_fit(pairs[0].binned, pairs[0].state, rng)) if pairs else (first, check)
    blocked, after = grow_blocks(*start, rng)

    # The mixtures allow only for dependence between continuous columns.
    beyond = [not (c.ok or set(c.dependent[0]) <= set(sample.continuous)) for c in (check, after)]
    votes, passes = (_EVEN / check.excess) ** _FADE, after.ok
    weight = expit(blocked.misfit - spare.fit.misfit - _CLEAR_GAIN) if after.ok else 1.0
    hard_cases = _HARD_CASES * any(beyond) / max(votes, 1) ** 2
    joins = _joins(spare, blocked, hard_cases, rng) if hard_cases or spare.support else []
    others += [join._replace(weight=weight * join.weight) for join in joins]
    for pair in pairs[1:2]:
        close = expit(blocked.misfit - pair.misfit + _CLEAR_GAIN)
        others.append(Candidate(pair.partition.description, pair.memberships, 0, close))

    if any(beyond) and is_coarse(first.partition, first.binned.k):
        effect = with_effect(first)
        spared = _parameters(blocked) - _parameters(first) - first.binned.k
        gain = (blocked.deviates**2).sum() - (effect.deviates**2).sum() + spared
        if gain > after.ok * _CLEAR_GAIN / 2 and effect.deviates.max() < LARGEST_BY_CHANCE:
            if blocked is not first:
                others.append(
                    Candidate(
                        blocked.partition.description,
                        blocked.memberships,
                        0,
                        expit(_CLEAR_GAIN - gain),
                    )
                )
            blocked, passes = effect, True
    if blocked is not first and (passes or beyond[0]):
        trust = np.clip(passes * sample.table.n_rows / _ROWS_A_VOTE, 1, check.excess)
        others.insert(0, Candidate.voter(blocked.partition.description, blocked, trust))
    elif best is not first:
        others.insert(0, Candidate.voter("the same bins, another optimum", best))
    else:
        votes += 1
    return [Candidate.voter(FIRST_FIT, first, votes), *others], weight * max(
        (join.weight for join in joins[1:]), default=0
    ) * (spare.support > 0.5)


def _parameters(fit: Optimum) -> int:
    return fit.partition.layout.n_parameters(fit.binned.k)


def _joins(
    spare: Split, blocked: Optimum, hard_cases: float, rng: np.random.Generator
) -> list[Candidate]:
    """Ways to join two of k + 1 populations, from the nearest to `blocked`.

    Tests that all fail on the same hard cases depend on each other in a way that no blocks mend.
    Those form a population of their own, and the data cannot say whose they are: so the two nearest
    ways weigh `hard_cases` or more. A very small population may be junk, however distinct.
    """
    joined = {pair: merge(spare.fit.memberships, *pair) for pair in neighbours(spare.fit)}
    pairs = sorted(joined, key=lambda pair: _distance(blocked, joined[pair], blocked.memberships))
    weights = []
    for n, pair in enumerate(pairs):
        junk = np.exp(-((spare.fit.state[0, pair].min() / _JUNK) ** 2))
        weights.append(max(hard_cases * (n < 2), spare.support * max(spare.beats_dependence, junk)))
    if max(weights, default=0) < FAINT / 4:
        return []
    spread = spare.fit.spread(rng, spare.support > 0)
    return [
        Candidate(
            f"one population more, joined ({n})",
            joined[pair],
            0,
            weight,
            None,
            merge(spread, *pair),
        )
        for n, (pair, weight) in enumerate(zip(pairs, weights, strict=True), 1)
    ]


def _as_leader(first: Optimum, candidate: Candidate) -> tuple[str, Optimum] | None:
    """The candidate as a histogram model, if that is identified and keeps ties and priors."""
    name, model = candidate.name, candidate.model
    if isinstance(model, Mixture):
        name = name.replace("t mixture", "decorrelated columns")
        partition = decorrelated(first.sample, model, name)
        usable = is_identified(partition.layout, first.binned.k)
        model = first.refit(partition, model.memberships) if usable else None
    if model is None or _ties(model.partition) != _ties(first.partition):
        return None
    own, kept = first.partition.coordinates, model.partition.coordinates
    return (name, model) if all(c in kept for c in own if c.name in first.prior.columns) else None


def _ties(partition: Partition) -> int:
    return len(partition.coordinates) - len(partition.layout.levels)


def _distance(first: Optimum, memberships: Floats, other: Floats) -> float:
    """The share of the rows that two models assign differently, however they number them."""
    order = matching(memberships, other, first.binned.labelled)
    return float(np.abs(memberships[:, order] - other).sum(axis=1).mean() / 2)
