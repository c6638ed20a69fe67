"""Whether a covariate moves a column's histograms, and not only the shares."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import pandas as pd

from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.goodness_of_fit.covariates import DirectEffect, direct_effects
from histmix_bayes.reading.columns import listed
from histmix_bayes.results.finding import MOST_LISTED, Finding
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
        if covariates is None or groups is None:
            return None
        if fit.setup.scored or len(original.partition.names) == 1:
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
            f"The covariate {covariate!r} has a direct effect on column {column!r} within the "
            "populations, which biases its estimated effect on the shares. See `check()`. "
        ) + (
            "The range includes a fit without such columns."
            if spanned
            else "Leave that column out."
        )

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
        Each `covariate` that has a direct effect on a `column` within the populations. Its
        `strength` is above 1, the most that chance gave in simulations.

    Examples
    --------
    >>> data = hb.simulation.paper_simulation(3).sample(500, random_seed=0)
    >>> data["age"] = np.arange(500) % 60
    >>> hb.fit(data, k=2, bins=4, covariates="age").check().direct.columns.tolist()
    ['covariate', 'column', 'strength']
    """

    direct: pd.DataFrame
    others: Any

    @property
    def ok(self) -> bool:
        """True if no check failed."""
        return self.direct.empty and self.others.ok

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("others"), name)

    def __repr__(self) -> str:
        lines = ["No direct effect of a covariate on a column was found."]
        if not self.direct.empty:
            lines = ["Direct effects of covariates on columns (chance alone gives at most 1):"]
        for covariate, column, strength in self.direct.head(MOST_LISTED).to_numpy():
            lines.append(f"  {strength:5.1f}  {covariate} on {column}")
        return "\n".join([*lines, repr(self.others)])
