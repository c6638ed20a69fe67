"""Whether there are populations at all, or only one continuous trait."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.results.finding import Finding
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.effects import hides_an_effect
from histmix_bayes.sensitivity.trait import fits_one_trait


@dataclass(frozen=True, eq=False, repr=False)
class OneTrait(Finding):
    """One population with a normal trait fits the columns as well as the mixture, by AIC."""

    kind: ClassVar[str] = "one trait"

    @classmethod
    def check(cls, evidence: Evidence) -> Self | None:
        """Where columns are coarse or dependent, unless labels show that populations exist."""
        fit, original = evidence.fit, evidence.original
        if fit.dependence is None or len(original.cells.fixed) or fit.setup.samples:
            return None
        dependent = not fit.dependence.ok
        if not dependent and not hides_an_effect(original.partition, original.k):
            return None
        fits = fits_one_trait(original, fit.original_state, dependent, evidence.rng)
        return cls() if fits else None

    def notes(self, fit: Record) -> Iterator[str]:
        """What the shares then mean."""
        yield (
            f"One continuous trait fits these columns as well as {len(fit.setup.populations)} "
            "populations do. The shares mean something only if you know that populations exist."
        )
