"""Whether the user's priors and the rows can both be right."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.goodness_of_fit.priors import priors_conflict
from histmix_bayes.model.emissions.dependent_pairs import DependentPairs
from histmix_bayes.results.finding import Finding
from histmix_bayes.results.record import Record


@dataclass(frozen=True, eq=False, repr=False)
class PriorConflict(Finding):
    """A likelihood-ratio test rejects that the priors' pseudo-counts and the rows are alike."""

    kind: ClassVar[str] = "prior conflict"
    is_misspecification: ClassVar[bool] = False

    @classmethod
    def check(cls, evidence: Evidence) -> Self | None:
        """Where the model fits the rows, so that a conflict is the priors'."""
        fit = evidence.fit
        fits = not fit.setup.scored and (fit.dependence is None or fit.dependence.ok)
        rows, state, pairs = evidence.original, fit.original_state, fit.setup.emission_model
        tested = [(rows, state)]
        if isinstance(pairs, DependentPairs):  # whose prior is a Dirichlet only for one test alone
            tested = [pairs.marginal(rows, state, test) for test in range(2)]
        conflict = fits and any(priors_conflict(binned.cells, at) for binned, at in tested)
        return cls() if conflict else None

    def notes(self, fit: Record) -> Iterator[str]:
        """The conflict, and where to look."""
        yield (
            "Your priors conflict with these data, so they or the model are wrong. Look at "
            "`plot_priors()`, and at any fixed values."
        )
