"""Other answers to the same question, each from a model that allows for dependence in its way."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from ..data.binned import is_identified
from ..kernels.layout import Floats
from ..kernels.search import find_modes
from .blocks import find_blocks
from .histograms import Histograms, Optimum
from .mixture import Mixture, extend, fit_mixture, merit
from .projection import decorrelated
from .sample import Sample
from .starts import matching, merge, rough_starts

# The best likelihood often splits a large, oddly shaped population and merges two small ones.
# Such a split overlaps, so optima pay this much for each unit of entropy in their memberships.
_OVERLAP_PENALTY = 2.5
SEARCH_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Candidate:
    """One answer. Only a histogram model, which has an `optimum`, can lead."""

    name: str
    role: str  # "vote" for the estimate and the range, "range" for the range alone, or ""
    shares: Floats
    errors: Floats  # (m, k) draws of the sampling error
    memberships: Floats
    optimum: Optimum | None = None

    @classmethod
    def of(
        cls, name: str, role: str, optimum: Optimum, rng: np.random.Generator, exact: bool = False
    ) -> "Candidate":
        """The small-sample correction is worth its time only where the model may be `exact`."""
        draws = optimum.draws(rng, corrected=exact)
        shares = draws.mean(axis=0)
        return cls(name, role, shares, draws - shares, optimum.memberships, optimum)

    def distance(self, other: "Candidate") -> float:
        return _distance(self.memberships, other.memberships)

    def matched_to(
        self, reference: "Candidate | Mixture", fixed: Sequence[int] = ()
    ) -> "Candidate":
        """With its populations in the order of the reference's."""
        order, optimum = matching(self.memberships, reference.memberships, fixed), self.optimum
        return replace(
            self,
            shares=self.shares[order],
            errors=self.errors[:, order],
            memberships=self.memberships[:, order],
            optimum=optimum and Optimum(optimum.model, optimum.state[:, order]),
        )


def search(
    first: Optimum, few: Sample, rng: np.random.Generator, advance: Callable[[float], object]
) -> tuple[Optimum, Mixture, Mixture]:
    """The best optimum of the histogram model, and of the t mixture with free and shared scatter.

    The starts are tried on `few` rows. Each model is also started from the others' best.
    """
    k = first.state.shape[1]
    model = Histograms(few, first.model.partition, k, first.model.prior)
    optima = [model.from_state(first.state)]
    free: list[Mixture] = []
    shared: list[Mixture] = []
    tried: list[Floats] = []
    scores: dict[Optimum | Mixture, float] = {}

    def score(fit: Optimum | Mixture) -> float:
        if fit not in scores:
            loglik, entropy = merit(few, fit.memberships)
            emptied = fit.memberships.sum(axis=0).min() < 3
            scores[fit] = loglik - _OVERLAP_PENALTY * entropy - 1e6 * emptied
        return scores[fit]

    def starts() -> Iterator[Floats]:
        yield optima[0].memberships
        yield from rough_starts(few, k, rng)
        yield max(optima, key=score).memberships
        yield max(shared, key=score).memberships
        yield max(free, key=score).memberships

    for start in starts():
        start = few.agreeing(start)
        if not any(_distance(start, other) < 0.003 for other in tried):
            tried.append(start)
            optima.append(model.from_members(start))
            free.append(fit_mixture(few, start, shared=False))
            shared.append(fit_mixture(few, start, shared=True))
        advance(1 / 14)
    best = first.model.from_state(max(optima, key=score).state)
    return best, max(free, key=score), max(shared, key=score)


def mixture_candidates(
    first: Optimum, mixture: Mixture, shared: bool, rng: np.random.Generator
) -> list[Candidate]:
    """The mixture, and the histogram model cut along its directions, whose errors it borrows."""
    sample, k = first.model.sample, len(mixture.shares)
    if sample.table.n_rows > SEARCH_ROWS:
        mixture = extend(mixture, sample, shared)
    shape = "one shape" if shared else "own shapes"
    partition = decorrelated(sample, mixture, f"decorrelated columns ({shape})", rng)
    found = []
    if is_identified(partition.layout, k):
        optimum = first.model.recut(partition)
        found.append(
            Candidate.of(partition.description, "", optimum.from_members(mixture.memberships), rng)
        )
        errors = found[0].matched_to(mixture).errors
    else:
        errors = Candidate.of("", "", first, rng).matched_to(mixture).errors
    name = f"t mixture ({shape})"
    return [Candidate(name, "vote", mixture.shares, errors, mixture.memberships), *found]


def block_candidate(
    start: Optimum, rng: np.random.Generator
) -> tuple[Candidate | None, list[tuple[Hashable, Hashable]]]:
    """The model with blocks, if any can be made, and the pairs that are dependent even so."""
    fit, check = find_blocks(start, rng)
    if fit is start:
        return None, check.dependent
    return Candidate.of(
        fit.model.partition.description, "vote", fit, rng, check.ok
    ), check.dependent


def spare_population_candidates(
    first: Optimum, reference: Candidate, rng: np.random.Generator
) -> list[Candidate]:
    """Fits k + 1 populations, and makes each of the most alike pairs one.

    Tests that all fail on the same hard cases depend on each other in a way that no blocks mend.
    The hard cases then form a population of their own, and the data cannot say whose they are.
    """
    sample, partition, k = first.model.sample, first.model.partition, first.state.shape[1]
    if not is_identified(partition.layout, k + 1):
        return []
    model = Histograms(sample, partition, k + 1, first.model.prior)
    state = find_modes(model.binned.cells, k + 1, rng, model.concentrations, 12, 1e-3)[0].state
    fit = Candidate.of("", "", Optimum(model, state), rng)
    merged = [
        Candidate(
            "",
            "range",
            merge(fit.shares[None], *pair)[0],
            merge(fit.errors, *pair),
            merge(fit.memberships, *pair),
        )
        for pair in combinations(range(k + 1), 2)
        if pair[1] not in model.binned.labelled
    ]
    merged.sort(key=reference.distance)
    return [
        replace(c, name=f"a spare population, merged ({i})") for i, c in enumerate(merged[:2], 1)
    ]


def _distance(memberships: Floats, other: Floats) -> float:
    """The share of the rows that two methods assign differently."""
    return float(np.abs(memberships[:, matching(memberships, other)] - other).sum(1).mean() / 2)
