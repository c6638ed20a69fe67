"""The repair: gathers candidates, takes their median, and pools their draws into a range."""

from collections.abc import Callable, Hashable
from dataclasses import replace

import numpy as np

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Partition
from histmix_bayes.checks.independence import Check
from histmix_bayes.efficiency.correction import project_to_simplex
from histmix_bayes.efficiency.identification import is_identified
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.table import Table
from histmix_bayes.repair.candidates import Candidate, gather
from histmix_bayes.repair.histograms import Histograms
from histmix_bayes.repair.result import Repair
from histmix_bayes.repair.sample import Sample, individuals

_SEARCH_ROWS, _MOST_ROWS = 2000, 50_000
_MOST_CONTINUOUS = 64  # the t mixtures cost the square of their columns
_FEWEST_VALUES = 6  # a column with fewer is not treated as continuous
_DRAWS = 12_000


def repair_fit(
    table: Table,
    binned: Binned,
    state: Floats,
    check: Check,
    prior: Prior,
    rng: np.random.Generator,
    advance: Callable[[float], object] = lambda fraction: None,
) -> tuple[Repair, Partition, Floats] | None:
    """Repairs the fit at `state`, whose `check` failed. None if there is nothing else to try.

    Returns the repair, the leading candidate's partition, and its mode, whose populations are in
    the repair's order. `advance` is told each fraction of the search as it is done.
    """
    k, layout = binned.k, binned.partition.layout
    partition = Partition.untied(binned.partition.coordinates, binned.partition.description)
    if not is_identified(partition.layout, k):
        return None
    state = partition.layout.join(state[0], layout.omega(state))
    sample, few = _samples(table, partition, state, binned.labels_in_shares, rng)
    first = Histograms(sample, partition, k, prior).from_state(state)

    candidates = gather(first, few, check, rng, advance)
    if len(candidates) == 1:
        return None
    return _combine(candidates, binned, rng)


def _samples(
    table: Table,
    partition: Partition,
    state: Floats,
    labels_in_shares: bool,
    rng: np.random.Generator,
) -> tuple[Sample, Sample]:
    """The rows on which candidates are fitted, and the fewer on which starts are tried."""
    d, k = len(table.columns), state.shape[1]
    size = int(np.clip(1e8 / (k * d * min(d, _MOST_CONTINUOUS)), 5000, _MOST_ROWS))
    many = individuals(table, size, rng, labels_in_shares)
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
    return sample, sample if few.n_rows == many.n_rows else replace(sample, table=few)


def _combine(
    candidates: list[Candidate], binned: Binned, rng: np.random.Generator
) -> tuple[Repair, Partition, Floats]:
    voters = [c for c in candidates if c.role == "vote"]
    reference = min(voters, key=lambda c: sum(c.distance(other) for other in voters))
    candidates = [c.matched_to(reference.memberships, binned.labelled.tolist()) for c in candidates]
    voters = [c for c in candidates if c.role == "vote"]
    shares = _median(np.array([c.shares for c in voters]))

    # Candidates that assign rows differently agree on the shares partly by luck.
    memberships = np.array([c.memberships for c in voters])
    consensus = _median(memberships)
    doubt = 1.5 * np.median(np.abs(memberships - consensus).mean(axis=1), axis=0)

    counted = [c for c in candidates if c.role]
    size = min(_DRAWS // len(counted), *(len(c.errors) for c in counted))
    draws = np.vstack([c.shares + _at_least(c.errors[:size], doubt) for c in counted])

    def remoteness(candidate: Candidate) -> float:
        """A model that votes is preferred to one that is only a little closer to the estimate."""
        rows = np.abs(candidate.memberships - consensus).sum(axis=1).mean() / 2
        return rows + np.abs(candidate.shares - shares).max() + 0.01 * (candidate.role != "vote")

    leader = min((c for c in candidates if c.optimum), key=remoteness)
    assert leader.optimum is not None
    repair = Repair(
        names=tuple(c.name for c in candidates),
        roles=tuple(c.role for c in candidates),
        candidate_shares=np.array([c.shares for c in candidates]),
        leading=leader.name,
        shares=shares,
        draws=project_to_simplex(draws),
        populations=binned.populations,
    )
    return repair, leader.optimum.model.partition, leader.optimum.state


def _at_least(errors: Floats, sd: Floats) -> Floats:
    """The (m, k) errors, stretched where their standard deviation is below `sd`."""
    stretch = np.maximum(1, sd / (errors.std(axis=0) + 1e-12))
    stretched = errors * stretch
    takers = stretched.var(axis=0) + 1e-24  # of what must be given back, for a sum of zero
    return stretched - stretched.sum(axis=1, keepdims=True) * takers / takers.sum()


def _median(shares: Floats) -> Floats:
    """The median along the first axis, scaled to sum to one along the last."""
    median = np.median(shares, axis=0) + 1e-12
    return median / median.sum(axis=-1, keepdims=True)
