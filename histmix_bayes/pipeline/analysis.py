"""What the stages of a fit hand on to each other."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.random import Generator

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.ordering import Reordered
from histmix_bayes.checks import CHECKS
from histmix_bayes.checks.evidence import Evidence
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.goodness_of_fit.independence import Check
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.model.base import Model
from histmix_bayes.model.labels.hierarchical import are_many_and_small
from histmix_bayes.pipeline.plan import Plan
from histmix_bayes.reading.table import Table
from histmix_bayes.results.finding import Finding
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.repair import RepairedModel

LATER: Any = None  # a field that a later stage fills


class Streams(NamedTuple):
    """The random numbers of each stage.

    Which model is fitted depends on the data alone: only `draws` follows the user's seed. With a
    stream for each stage, the same bins give the same fit however they were chosen.
    """

    bins: Generator
    checks: Generator
    labels: Generator
    score: Generator
    draws: Generator


@dataclass(frozen=True, eq=False)
class Analysis:
    """A fit in the making. Each stage returns a copy with more fields filled."""

    as_read: Table
    plan: Plan
    options: SamplerOptions
    streams: Streams
    by: Hashable  # the column that names the samples, if one does

    checks: tuple[type[Finding], ...] = CHECKS
    verified_by: tuple[Hashable, ...] = ()  # the columns that decide who is labelled
    table: Table = LATER  # with a survey's weights as whole counts
    original: Binned = LATER  # on the user's own columns
    selection: BinSelection | None = None  # how its bins were chosen
    canonical: Reordered = LATER  # the same, with the columns in an order of their own
    model: Model = LATER  # the best so far
    starts: Sequence[Floats] = ()  # the optima that could hold its posterior's mass
    scored_rows: Table | None = None  # the model's rows, if a score has split those of `table`
    dependence: Check | None = None  # of `original`
    repaired: RepairedModel | None = None  # after a failed check
    fit: Record = LATER
    evidence: Evidence = LATER

    @property
    def many_and_small(self) -> bool:
        """Whether the samples are pooled, and too small to be checked or corrected one by one."""
        return self.plan.prior.hierarchical and are_many_and_small(self.original.sizes)
