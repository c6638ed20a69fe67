"""Gathers candidates after a failed check, and picks the histogram model that leads."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.checks.independence import Check
from histmix_bayes.efficiency.identification import is_identified
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.candidates import Candidate, gather
from histmix_bayes.repair.histograms import Histograms
from histmix_bayes.repair.sample import Sample, individuals

_SEARCH_ROWS, _MOST_ROWS = 2000, 50_000
_MOST_CONTINUOUS = 64  # the t mixtures cost the square of their columns
_FEWEST_VALUES = 6  # a column with fewer is not treated as continuous


class Proposal(NamedTuple):
    """The leader's partition and pooled mode, and every candidate's memberships of some rows."""

    rows: Table
    partition: Partition
    state: Floats
    leading: str
    memberships: Mapping[str, Floats]


def propose(
    table: Table,
    binned: Binned,
    state: Floats,
    check: Check,
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> Proposal | None:
    """For the pooled fit at `state`, whose `check` failed. None if there is nothing else to try."""
    k, layout = binned.k, binned.partition.layout
    partition = Partition.untied(binned.partition.coordinates, binned.partition.description)
    if not is_identified(partition.layout, k):
        return None
    state = partition.layout.join(state[0], layout.omega(state))
    rows, sample, few = _samples(table, partition, state, binned.labels_in_shares, rng)
    first = Histograms(sample, partition, k, prior).from_state(state)
    candidates = gather(first, few, check, rng, advance)
    if len(candidates) == 1:
        return None

    voters = [c for c in candidates if c.role == "vote"]
    reference = min(voters, key=lambda c: sum(c.distance(other) for other in voters))
    candidates = [c.matched_to(reference.memberships, binned.labelled.tolist()) for c in candidates]
    voters = [c for c in candidates if c.role == "vote"]
    consensus = np.median([c.memberships for c in voters], axis=0)
    shares = np.median([c.shares for c in voters], axis=0)

    def remoteness(candidate: Candidate) -> float:
        moved = np.abs(candidate.memberships - consensus).sum(axis=1).mean() / 2
        return moved + np.abs(candidate.shares - shares).max() + 0.01 * (candidate.role != "vote")

    leader = min((c for c in candidates if c.optimum), key=remoteness)
    assert leader.optimum is not None
    memberships = {c.name: c.memberships for c in candidates if c.role or c is leader}
    optimum = leader.optimum
    return Proposal(rows, optimum.model.partition, optimum.state, leader.name, memberships)


def _samples(
    table: Table,
    partition: Partition,
    state: Floats,
    labels_in_shares: bool,
    rng: np.random.Generator,
) -> tuple[Table, Sample, Sample]:
    """The rows on which candidates are fitted, pooled too, and the fewer for trying starts."""
    d, k = len(table.columns), state.shape[1]
    size = int(np.clip(1e8 / (k * d * min(d, _MOST_CONTINUOUS)), 5000, _MOST_ROWS))
    rows = individuals(table, size, rng, labels_in_shares)
    many = replace(rows, samples=None, sample_names=())
    few = individuals(many, _SEARCH_ROWS, rng, labels_in_shares)

    def is_continuous(name: Hashable) -> bool:
        values = few[name].values
        distinct = len(np.unique(values[~np.isnan(values)]))
        return few[name].categories is None and distinct >= _FEWEST_VALUES

    # Of very many columns, keep those whose histograms differ most between the populations.
    omega = partition.layout.omega(state)
    alike = np.einsum("j,jcm->c", state[0], np.sqrt(omega * np.tensordot(state[0], omega, 1)))
    numeric = np.array([is_continuous(name) for name in partition.names])
    kept = np.flatnonzero(numeric)[np.argsort(alike[numeric], kind="stable")[:_MOST_CONTINUOUS]]
    continuous = tuple(partition.names[c] for c in np.sort(kept))
    discrete = Partition.untied([partition.coordinates[c] for c in np.flatnonzero(~numeric)], "")
    sample = Sample(many, continuous, discrete, labels_in_shares)
    return rows, sample, sample if few.n_rows == many.n_rows else replace(sample, table=few)
