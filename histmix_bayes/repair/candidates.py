"""Other answers to the same question, each from a model that allows for dependence in its way."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from histmix_bayes.checks.independence import Check, check_fit, misfit
from histmix_bayes.efficiency.identification import is_identified
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.repair.blocks import find_blocks, single_blocks
from histmix_bayes.repair.histograms import Histograms, Optimum
from histmix_bayes.repair.mixture import Mixture, extend
from histmix_bayes.repair.projection import decorrelated
from histmix_bayes.repair.result import Role
from histmix_bayes.repair.sample import Sample
from histmix_bayes.repair.search import search
from histmix_bayes.repair.starts import distance, matching, merge

_BORDERLINE = 1.35  # a false alarm seldom exceeds what chance gave by more
_CLEAR_GAIN = 4.0  # in the sum of squared deviates
_OTHER_BLOCKS = 3  # runners-up, which count in the range if they too pass the check
_ROWS_TO_TRUST_BLOCKS = 1000  # with fewer, passing the check says little


@dataclass(frozen=True, eq=False)
class Candidate:
    """One answer. Only a histogram model, which has an `optimum`, can lead."""

    name: str
    role: Role
    shares: Floats
    errors: Floats  # (m, k) draws of the sampling error
    memberships: Floats
    optimum: Optimum | None = None

    @classmethod
    def of(
        cls, name: str, role: Role, fit: Optimum, rng: np.random.Generator, exact: bool = False
    ) -> "Candidate":
        """Corrected draws are worth their time only where the model may be `exact`."""
        draws = fit.corrected_draws(rng) if exact else fit.gaussian_draws(rng)
        shares = draws.mean(axis=0)
        return cls(name, role, shares, draws - shares, fit.memberships, fit)

    def distance(self, other: "Candidate") -> float:
        return distance(self.memberships, other.memberships)

    def joined(self, kept: int, absorbed: int) -> "Candidate":
        """With two of its populations made one."""
        parts = self.shares, self.errors, self.memberships
        shares, errors, memberships = (merge(part, kept, absorbed) for part in parts)
        return Candidate(self.name, self.role, shares, errors, memberships)

    def matched_to(self, memberships: Floats, fixed: Sequence[int] = ()) -> "Candidate":
        """With its populations in the order of these memberships."""
        order, optimum = matching(self.memberships, memberships, fixed), self.optimum
        return replace(
            self,
            shares=self.shares[order],
            errors=self.errors[:, order],
            memberships=self.memberships[:, order],
            optimum=optimum and Optimum(optimum.model, optimum.state[:, order]),
        )


def gather(
    first: Optimum,
    few: Sample,
    check: Check,
    rng: np.random.Generator,
    advance: Callable[[float], object],
) -> list[Candidate]:
    """The first fit and its alternatives. One histogram model and the two t mixtures vote."""
    best, mixtures = first, []
    if len(few.continuous) >= 2:
        best, own, shared, rivals = search(first, few, rng, advance)
        mixtures = [
            *_from_mixture(first, own, "own shapes", rng),
            *_from_mixture(first, shared, "one shape", rng),
        ]
        for number, rival in enumerate(rivals, 1):
            found = _from_mixture(first, rival, f"rival optimum {number}", rng)[0]
            mixtures.append(replace(found, role="range"))

    # The mixtures allow only for dependence between continuous columns.
    def is_beyond_mixtures(found: Check) -> bool:
        return not (found.ok or (mixtures and set(found.dependent[0]) <= set(few.continuous)))

    trials = [] if mixtures else single_blocks(first, rng)
    blocked, after = find_blocks([*trials, best][0], first.model.partition, rng)
    histograms = []
    if blocked is not best and (after.ok or is_beyond_mixtures(check)):
        description = blocked.model.partition.description
        histograms = [Candidate.of(description, "vote", blocked, rng, exact=after.ok)]
    elif distance(best.memberships, first.memberships) > 0.01:
        histograms = [Candidate.of("the same bins, another optimum", "vote", best, rng)]

    borderline = check.excess < _BORDERLINE
    role: Role = "vote" if borderline or not histograms else "" if mixtures else "range"
    original = Candidate.of("first fit", role, first, rng, exact=borderline)
    others = [*histograms, *mixtures]
    for trial in trials[1 : 1 + _OTHER_BLOCKS]:
        if check_fit(trial.model.binned, trial.state, rng).ok:
            others.append(
                Candidate.of(trial.model.partition.description, "range", trial, rng, True)
            )
    if is_beyond_mixtures(check) or is_beyond_mixtures(after):
        others += _from_spare_population(first, blocked, after, rng)

    if borderline:  # perhaps a false alarm: keep the estimate, and widen its range
        return [original, *map(_without_vote, others)]
    if histograms and after.ok and few.table.n_rows >= _ROWS_TO_TRUST_BLOCKS:
        return [original, others[0], *map(_without_vote, others[1:])]
    return [original, *others]


def _without_vote(candidate: Candidate) -> Candidate:
    return replace(candidate, role="range") if candidate.role == "vote" else candidate


def _from_mixture(
    first: Optimum, mixture: Mixture, kind: str, rng: np.random.Generator
) -> list[Candidate]:
    """The mixture, and the histogram model cut along its directions, whose errors it borrows."""
    sample, k = first.model.sample, len(mixture.shares)
    mixture = extend(mixture, sample)
    partition = decorrelated(sample, mixture, f"decorrelated columns ({kind})", rng)
    usable = is_identified(partition.layout, k)
    fit = first.model.recut(partition).from_members(mixture.memberships) if usable else first
    model = Candidate.of(partition.description, "", fit, rng).matched_to(mixture.memberships)
    own = Candidate(
        f"t mixture ({kind})", "vote", mixture.shares, model.errors, mixture.memberships
    )
    return [own, model] if usable else [own]


def _from_spare_population(
    first: Optimum, blocked: Optimum, after: Check, rng: np.random.Generator
) -> list[Candidate]:
    """Fits k + 1 populations, and joins two in the ways that come closest to `blocked`.

    Tests that all fail on the same hard cases depend on each other in a way that no blocks mend.
    The hard cases then form a population of their own, and the data cannot say whose they are.
    If the blocks passed their check, so must this model, and it must clearly beat a single pair.
    """
    sample, partition, k = first.model.sample, first.model.partition, first.state.shape[1]
    if not is_identified(partition.layout, k + 1):
        return []
    model = Histograms(sample, partition, k + 1, first.model.prior)
    best = model.best(rng)
    if after.ok:
        one_pair = len(blocked.model.partition.names) == len(partition.names) - 1
        gain = misfit(blocked.model.binned, blocked.state) - misfit(model.binned, best.state)
        if (one_pair and gain < _CLEAR_GAIN) or not check_fit(model.binned, best.state, rng).ok:
            return []
    fit = Candidate.of("", "range", best, rng)
    joined = [
        fit.joined(*pair)
        for pair in combinations(range(k + 1), 2)
        if pair[1] not in model.binned.labelled
    ]
    closest = sorted(joined, key=lambda c: distance(c.memberships, blocked.memberships))[:2]
    return [replace(c, name=f"a spare population, joined ({i})") for i, c in enumerate(closest, 1)]
