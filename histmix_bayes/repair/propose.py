"""Gathers candidates after a failed check, and picks the histogram model that leads."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from histmix_bayes.binning.partition import Partition
from histmix_bayes.checks.independence import Check, check_fit
from histmix_bayes.efficiency.identification import is_identified
from histmix_bayes.kernels.chain import short_chain
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.blocks import grow_blocks, single_blocks
from histmix_bayes.repair.histograms import Optimum
from histmix_bayes.repair.mixture import Mixture
from histmix_bayes.repair.projection import decorrelated
from histmix_bayes.repair.result import Role
from histmix_bayes.repair.sample import Sample
from histmix_bayes.repair.search import matching, merge, search

_EVEN, _FADE = 1.35, 6  # the first fit has (_EVEN / excess) ** _FADE votes
_ROWS_A_VOTE = 500  # for blocks that pass the check, which says little of few rows
_CLEAR_GAIN = 6.0  # in the sum of the check's squared deviates
_DRAWS, _FAR_OUT = 200, 0.9  # of the model with a spare population, and the quantile that is used
_FAINT = 0.1  # a candidate of less weight hardly reaches a 95% range


class Proposal(NamedTuple):
    """The leader's partition and pooled mode, and each candidate's memberships of some rows."""

    rows: Table
    partition: Partition
    state: Floats
    leading: str
    memberships: Mapping[str, Floats]  # the leader's first
    weights: Floats  # in the range, up to 1
    voters: tuple[bool, ...]  # not those that only mark an end of the range

    @property
    def roles(self) -> tuple[Role, ...]:
        return ("vote", *("range" if weight > _FAINT else "" for weight in self.weights[1:]))


class Candidate(NamedTuple):
    """One answer. Its `votes` help to choose the leader, and its `weight` widens the range."""

    name: str
    memberships: Floats
    votes: float
    weight: float
    model: Optimum | Mixture | None = None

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
    candidates = _candidates(first, check, rng, advance)

    def remoteness(one: Candidate) -> float:
        return sum(c.votes * _distance(first, one.memberships, c.memberships) for c in candidates)

    ranked = sorted((c for c in candidates if c.model), key=remoteness)
    name, leader = next(filter(None, (_as_leader(first, c, rng) for c in ranked)))
    others, fixed = [c for c in candidates if c.name != name], first.binned.labelled
    memberships = {name: leader.memberships}
    for c in others:
        memberships[c.name] = c.memberships[:, matching(c.memberships, leader.memberships, fixed)]
    weights = np.array([1.0, *(c.weight for c in others)])
    voters = (True, *(c.votes > 0 for c in others))
    return Proposal(rows, leader.partition, leader.state, name, memberships, weights, voters)


def _candidates(
    first: Optimum, check: Check, rng: np.random.Generator, advance: Callable[[float], object]
) -> list[Candidate]:
    """The first fit, the best model on the user's own columns, and the second opinions.

    The best model has one vote, which goes to the first fit if nothing betters that.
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
    if any(beyond):
        others += _spare(first, blocked, after, rng)
    for pair in pairs[1:2]:
        weight = expit(blocked.misfit - pair.misfit + _CLEAR_GAIN)
        others.append(Candidate(pair.partition.description, pair.memberships, 0, weight))

    votes = (_EVEN / check.excess) ** _FADE
    if blocked is not first and (after.ok or beyond[0]):
        trust = np.clip(after.ok * sample.table.n_rows / _ROWS_A_VOTE, 1, check.excess)
        others.insert(0, Candidate.voter(blocked.partition.description, blocked, trust))
    elif best is not first:
        others.insert(0, Candidate.voter("the same bins, another optimum", best))
    else:
        votes += 1
    return [Candidate.voter("first fit", first, votes), *others]


def _spare(
    first: Optimum, blocked: Optimum, after: Check, rng: np.random.Generator
) -> list[Candidate]:
    """Fits k + 1 populations, and joins two in the two ways that come closest to `blocked`.

    Tests that all fail on the same hard cases depend on each other in a way that no blocks mend.
    The hard cases then form a population of their own, and the data cannot say whose they are.
    This model is seldom well determined, and need not be identified, so each joining is taken from
    a posterior draw that lies far out.
    """
    binned, k = first.binned, first.binned.k
    spare = first.afresh(replace(binned, populations=(*binned.populations, "spare")), rng)
    weight = expit(blocked.misfit - spare.misfit - _CLEAR_GAIN) if after.ok else 1.0
    cells = spare.binned.cells
    states = short_chain(cells, first.prior.concentrations(cells, k + 1), spare.state, rng, _DRAWS)

    pairs = [pair for pair in combinations(range(k + 1), 2) if pair[1] not in binned.labelled]
    joined = {pair: merge(spare.memberships, *pair) for pair in pairs}
    pairs.sort(key=lambda pair: _distance(first, joined[pair], blocked.memberships))
    found = []
    for number, pair in enumerate(pairs[:2], 1):
        order = matching(joined[pair], blocked.memberships, binned.labelled)
        gaps = np.abs(merge(states[:, 0], *pair)[:, order] - blocked.state[0]).sum(axis=1)
        far = replace(spare, state=states[gaps.argsort()[int(_FAR_OUT * _DRAWS)]])
        name = f"a spare population, joined ({number})"
        found.append(Candidate(name, merge(far.memberships, *pair), 0, weight))
    return found


def _as_leader(
    first: Optimum, candidate: Candidate, rng: np.random.Generator
) -> tuple[str, Optimum] | None:
    """The candidate as a named histogram model, if that is identified and keeps the ties."""
    name, model = candidate.name, candidate.model
    if isinstance(model, Mixture):
        name = name.replace("t mixture", "decorrelated columns")
        partition = decorrelated(first.sample, model, name, rng)
        usable = is_identified(partition.layout, first.binned.k)
        model = first.refit(partition, model.memberships) if usable else None
    return (name, model) if model and _ties(model.partition) == _ties(first.partition) else None


def _ties(partition: Partition) -> int:
    return len(partition.coordinates) - len(partition.layout.levels)


def _distance(first: Optimum, memberships: Floats, other: Floats) -> float:
    """The share of the rows that two models assign differently, however they number them."""
    order = matching(memberships, other, first.binned.labelled)
    return float(np.abs(memberships[:, order] - other).sum(axis=1).mean() / 2)
