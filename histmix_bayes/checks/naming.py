"""Whether the labelled rows or the priors tell which population has which name."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.reference.names import namings
from histmix_bayes.results.constants import N_STATES
from histmix_bayes.results.finding import Finding
from histmix_bayes.results.record import Record


@dataclass(frozen=True, eq=False, repr=False)
class NamesInDoubt(Finding):
    """A swap of two populations' names has posterior odds that could reach a 95% interval."""

    kind: ClassVar[str] = "names in doubt"

    @classmethod
    def check(cls, evidence: Evidence) -> Self | None:
        """Where labels or priors name the populations, and no constraint or score does."""
        fit, cells = evidence.fit, evidence.model.binned.cells
        if not len(cells.fixed) or fit.setup.scored or evidence.model.constraint is not None:
            return None
        return cls() if len(namings(cells, fit.states(most=N_STATES))[0]) > 1 else None

    def notes(self, fit: Record) -> Iterator[str]:
        """The doubt, and whether the intervals allow for it."""
        yield (
            "The labelled rows or priors are too few to tell which population has which name. "
            + (
                "The ranges allow for each possibility."
                if fit.kind == "sensitivity"
                else "The names may be swapped."
            )
        )
