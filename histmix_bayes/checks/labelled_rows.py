"""Labelled rows inside a table may be a random part of it, or a reference. Only the user knows."""

import warnings
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from histmix_bayes.checks.constants import SAME_ANSWER
from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.permutation import ByPopulation
from histmix_bayes.reading.cautions import TableWarning
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.finding import MOST_LISTED, Finding
from histmix_bayes.results.record import Record
from histmix_bayes.tables.estimates import interval


@dataclass(frozen=True, eq=False, repr=False)
class VerificationRule(Finding):
    """Rows were labelled because of their values, as in two-phase screening."""

    columns: tuple[Hashable, ...]  # those that decide who is labelled

    kind: ClassVar[str] = "verification rule"

    @classmethod
    def check(cls, evidence: Evidence) -> Self | None:
        """The rule was sought before the fit, since it decides whose shares are estimated."""
        return cls(evidence.verified_by) if evidence.verified_by else None

    def notes(self, fit: Record) -> Iterator[str]:
        """The rule, and how to confirm it."""
        yield (
            f"Rows were labelled because of their values in {abridged(self.columns)}, so the "
            "shares are among all rows, labelled or not. Pass `labels_in_shares=True` to confirm "
            "that, or False if the labelled rows are from elsewhere."
        )


@dataclass(frozen=True, eq=False, repr=False)
class BothReadings(Finding):
    """`labels_in_shares=True` would change the answer. That takes a second fit to find."""

    limits: ByPopulation  # (3, k): the estimate and the 95% limits among all rows, under True

    kind: ClassVar[str] = "both readings"
    is_misspecification: ClassVar[bool] = False

    def notes(self, fit: Record) -> Iterator[str]:
        """The two answers, for the populations in which they differ most."""
        first, second = _limits(fit), self.limits
        differences = np.abs(first - second).max(axis=0)
        most = np.sort(np.argsort(-differences, kind="stable")[:MOST_LISTED])
        outside, inside = (
            "; ".join(
                "{}: {:.3f} ({:.3f}, {:.3f})".format(fit.setup.populations[j], *limits[:, j])
                for j in most
            )
            for limits in (first, second)
        )
        yield (
            "The answer depends on how the labelled rows were picked. If at random from this "
            f"table, pass `labels_in_shares=True`, and the shares among all rows are {inside}. If "
            "by class, or from elsewhere, pass False: as in this fit, the shares among the "
            f"unlabelled rows are then {outside}."
        )


def with_both_readings(fitted: Callable[[bool | None], Record], in_shares: bool | None) -> Record:
    """`fitted(in_shares)`; if that is None, with the answer under True too, where it differs."""
    fit = fitted(in_shares)
    if in_shares is not None or fit.setup.labels_in_shares or not fit.setup.n_labelled:
        return fit
    try:
        with warnings.catch_warnings(action="ignore", category=TableWarning):  # given once already
            other = fitted(True)
    except ValueError:  # the labelled rows lack a sample, weight or covariate, so cannot count
        return fit
    order = [*map(other.setup.populations.index, fit.setup.populations)]
    first, second = _limits(fit), _limits(other)[:, order]
    widths = np.minimum(first[2] - first[1], second[2] - second[1])
    if (np.abs(first - second) <= SAME_ANSWER * widths).all():
        return fit
    return replace(fit, findings={BothReadings.kind: BothReadings(second), **fit.findings})


def _limits(fit: Record) -> Floats:
    """(3, k): the estimate and the 95% limits of the shares in all samples together."""
    ends = interval(fit.setup.overall(fit.of_kind(None).shares))
    return np.vstack([fit.overall_shares(), ends])
