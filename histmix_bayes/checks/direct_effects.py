"""Whether a covariate moves a column's histograms, and not only the shares."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pandas as pd

from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.goodness_of_fit.covariates import DirectEffect, direct_effects
from histmix_bayes.reading.columns import listed
from histmix_bayes.results.finding import Finding
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.ranges import Departure


@dataclass(frozen=True, eq=False, repr=False)
class DirectEffects(Finding):
    """Each covariate and column that go together within the populations, strongest first."""

    triples: tuple[tuple[Hashable, Hashable, float], ...]  # the fields of a `DirectEffect`

    kind: ClassVar[str] = "direct effects"

    @property
    def effects(self) -> list[DirectEffect]:
        """The triples, with their fields' names."""
        return [DirectEffect(*triple) for triple in self.triples]

    @classmethod
    def check(cls, evidence: Evidence) -> Self | None:
        """Compares the histograms between a few groups of each covariate."""
        fit, original = evidence.fit, evidence.original
        covariates, groups = fit.setup.covariates, original.covariate_groups
        if (
            covariates is None
            or groups is None
            or fit.setup.scored
            or len(original.partition.names) == 1
        ):
            return None
        found = direct_effects(
            original, covariates.categories, groups, fit.original_state, evidence.rng
        )
        return cls(found) if found else None

    def notes(self, fit: Record) -> Iterator[str]:
        """The strongest, and whether the range allows for it."""
        covariate, column, _ = self.triples[0]
        spanned = fit.repair is not None and Departure.DIRECT_EFFECTS in fit.repair.departures
        yield (
            f"The covariate {covariate!r} also moves column {column!r} within the populations, "
            "which biases its effect. See `check()`. "
        ) + ("The range spans a fit without such columns." if spanned else "Leave that column out.")

    def methods(self, fit: Record) -> Iterator[str]:
        """The pairs."""
        pairs = [f"{covariate} on {column}" for covariate, column, _ in self.triples]
        yield f"Direct effects of covariates were found: {listed(pairs)}."


@dataclass(frozen=True, eq=False, repr=False)
class CovariateCheck:
    """The check of a fit with covariates. It also has all that the check without them has.

    Attributes
    ----------
    direct : pandas.DataFrame
        Each `covariate` that also moves a `column`'s histograms, with a `strength` above 1.
    """

    direct: pd.DataFrame
    others: Any

    @property
    def ok(self) -> bool:
        """True if no check failed."""
        return self.direct.empty and (self.others is None or self.others.ok)

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("others"), name)

    def __repr__(self) -> str:
        lines = [
            f"  {strength:5.1f}  {a} and {b}" for a, b, strength in self.direct.head(8).to_numpy()
        ]
        head = "Covariates move the histograms too (1 is the most by chance):"
        own = [head, *lines] if lines else ["No covariate was found to move the histograms."]
        return "\n".join(own + [repr(self.others)] * (self.others is not None))
