"""What the calls that fit a model have in common: their arguments, reading and planning.

A call is its signature, its docstring, and then::

    request = Request.of(locals())
    return finished(request.run(request.read()))
"""

from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

from histmix_bayes.api.comparison import result_of
from histmix_bayes.api.result import Fit
from histmix_bayes.checks.labelled_rows import with_both_readings
from histmix_bayes.gibbs.options import SamplerOptions
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.model.labels.hierarchical import are_many_and_small
from histmix_bayes.pipeline.plan import Plan
from histmix_bayes.pipeline.run import run
from histmix_bayes.reading.design import DesignArguments, with_design
from histmix_bayes.reading.frames import Roles
from histmix_bayes.reading.samples import (
    are_samples,
    populations_in,
    read_samples,
    read_with_reference,
)
from histmix_bayes.reading.table import Table
from histmix_bayes.results.record import Record
from histmix_bayes.results.warning import warn


@dataclass(frozen=True, eq=False, repr=False)
class Request:
    """A call's arguments, as `fit` and `compare` describe them. The default is to do without."""

    data: Any
    options: SamplerOptions
    has_samples: bool
    k: int | None = None
    bins: Any = "auto"
    by: Any = None
    columns: Any = None
    counts: Any = None
    missing: Any = None
    labels: Any = None
    labelled: Any = None
    labels_in_shares: bool | None = False
    classifier: Any = None
    covariates: Any = None
    survey_weights: Any = None
    clusters: Any = None
    strata: Any = None
    tied: Any = None
    blocks: Any = None
    scheme: str | None = None
    repair: bool = False
    weight_prior: Any = 1.0
    bin_prior: Any = None
    random_seed: Any = None

    @classmethod
    def of(cls, arguments: Mapping[str, Any], **changes: Any) -> Self:
        """From a call's `locals()`. Names that are not fields are left to the call."""
        given = {**arguments, **changes}
        sampler = ("draws", "tune", "chains", "cores", "progressbar")
        given["options"] = SamplerOptions(*(given[name] for name in sampler))
        given.setdefault("has_samples", given.get("by") is not None or are_samples(given["data"]))
        return cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})

    @cached_property
    def prior(self) -> Prior:
        """The priors of the shares and of the bins."""
        return Prior.given(self.weight_prior, self.bin_prior)

    @cached_property
    def design(self) -> DesignArguments:
        """The covariates and the survey design."""
        return DesignArguments.of(
            self.data,
            self.missing,
            self.covariates,
            self.survey_weights,
            self.clusters,
            self.strata,
        )

    @property
    def roles(self) -> Roles:
        """What each column of the data is for."""
        named = self.columns, self.counts, self.labels, self.missing, self.by
        return Roles(*named, self.prior.columns, self.design.names)

    def read(self, informed: Collection[Hashable] = ()) -> Table:
        """The rows. `informed` names the columns that have priors, if `bin_prior` does not."""
        roles = self.roles._replace(informed=informed) if informed else self.roles
        read = read_samples if self.has_samples else read_with_reference
        return read(self.data, roles, self.labelled, bool(self.labels_in_shares))

    def run(self, table: Table, **choices: Any) -> Record:
        """Take the rows through the pipeline. `choices` replace fields of the `Plan`."""
        k, in_shares = populations_in(table, self.k), self.labels_in_shares
        prior = choices.pop("prior", self.prior)
        if self.design.clusters is not None:  # pooling takes each sample's rows to be independent
            prior = replace(prior, hierarchical=False)
        pooled = prior.hierarchical and are_many_and_small(table.sample_sizes)
        table, covariates = with_design(table, self.design, k, bool(in_shares), pooled)
        plan = Plan(
            k,
            self.bins,
            prior,
            self.tied,
            self.blocks,
            self.scheme,
            in_shares,
            self.repair,
            self.classifier,
        )
        plan = plan.with_covariates(covariates).with_clock(table.clock)._replace(**choices)
        return run(table, plan, self.options, self.random_seed, self.roles.by_column)

    def run_both_readings(self) -> Record:
        """Read and run; and again with `labels_in_shares=True`, if that was left open."""

        def fitted(in_shares: bool | None) -> Record:
            request = replace(self, labels_in_shares=in_shares)
            return request.run(request.read())

        return with_both_readings(fitted, self.labels_in_shares)


def finished(record: Record) -> Fit:
    """The result that a call returns. Its notes are given as warnings."""
    fit = result_of(record)
    warn(*fit.notes)
    return fit
