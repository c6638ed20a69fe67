"""Format 3: a fit as a document of plain values.

The keys written out here are the format, whatever the classes call their fields. An array under
keys alone becomes a named variable, so those inside lists are given as lists. Every key is
required, and is null where it does not apply. To add one takes a new format and a migration.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd
import xarray as xr

from histmix_bayes.binning.binned import Binned
from histmix_bayes.checks import CHECKS
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.goodness_of_fit.independence import Check
from histmix_bayes.model.base import Model
from histmix_bayes.model.emissions import EMISSION_MODELS
from histmix_bayes.model.labels import LABEL_MODELS
from histmix_bayes.reading.clock import Clock
from histmix_bayes.results.draws import Draws
from histmix_bayes.results.gaussian import Gaussian
from histmix_bayes.results.markov import MarkovDraws
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup
from histmix_bayes.sensitivity.result import Repair
from histmix_bayes.storage.bounds import require_consistent
from histmix_bayes.storage.design import (
    covariates_document,
    covariates_of,
    design_document,
    design_of,
)
from histmix_bayes.storage.partitions import Document, bins_document, partition_of
from histmix_bayes.storage.parts import part_document, part_of


def document_of(fit: Record) -> Document:
    """All that the fit holds, apart from `idata`."""
    setup = fit.setup
    return {
        "populations": setup.populations,
        "samples": {"names": setup.samples, "by": setup.by, "sizes": setup.sizes},
        "columns": {
            "categories": list(setup.categories.items()),
            "dropped": list(setup.dropped.items()),
            "missing_codes": list(setup.missing.items()),
            "ordered": setup.ordered,
        },
        "individuals": {
            "all": setup.n_individuals,
            "labelled": setup.n_labelled,
            "incomplete": setup.n_incomplete,
        },
        "labels": {"classes": setup.n_classes, "in_shares": setup.labels_in_shares},
        "label_model": part_document(setup.label_model),
        "emission_model": part_document(setup.emission_model),
        "bins": bins_document(setup.partition),
        "original_bins": fit.margins and bins_document(fit.margins),
        "draws": {
            kind: {
                "estimate": draws.estimate,
                "shares": draws.shares,
                "states": draws.states,
                "original_states": draws.margins,
                "coefficients": draws.coefficients,
                "normal_shares": draws.normal,
                "degrees_of_freedom": draws.freedom,
                "markov": draws.markov and vars(draws.markov),
            }
            for kind, draws in fit.kinds.items()
        },
        "model": (model := fit.definition)
        and {
            "codes": model.binned.codes,
            "counts": model.binned.counts,
            "labels": model.binned.labels,
            "labels_in_shares": model.binned.labels_in_shares,
            "samples": model.binned.samples,
            "concentrations": model.concentrations,
            "start": model.start,
            "sampler": model.sampler,
            "constraint": model.constraint,
            "design": design_document(model.binned),
            "design_effect": model.binned.design_effect,
        },
        "gaussian": (gaussian := fit.kept_gaussian)
        and {
            "means": gaussian.means,
            "covariances": gaussian.covs,
            "distance": gaussian.distance,
            "transitions": gaussian.transitions,
            "transition_covariances": gaussian.transition_covs,
        },
        "overlapping": fit.kept_overlap,
        "selection": (selection := fit.selection)
        and {
            "best": bins_document(selection.best),
            "candidates": selection.table.index.tolist(),
            "table": selection.table.to_dict("list"),
            "decided_by": selection.decided_by,
            "reason": selection.reason,
            "scheme": selection.scheme,
        },
        "dependence": (check := fit.dependence)
        and {
            "columns": check.columns,
            "strength": check.strength,
            "excess": check.excess,
            "simulations": check.n_simulations,
            "testable": check.testable,
        },
        "findings": {kind: part_document(finding) for kind, finding in fit.findings.items()},
        "repair": (repair := fit.repair)
        and {
            "candidates": repair.names,
            "roles": repair.roles,
            "shares": repair.candidate_shares,
            "selected": repair.leading,
            "one_more": repair.one_more,
            "other_columns": repair.other_columns,
            "weights": repair.weights,
            "disputed": repair.disputed,
            "dependence_weight": repair.dependence_weight,
            "departures": repair.departures,
            "reselected": repair.reselected,
            "replaced": repair.replaced,
        },
        "priors": {"concentrations": setup.user_prior, "needed": setup.needs_priors},
        "tests": list(setup.tests.items()),
        "unbiased": fit.unbiased,
        "covariates": setup.covariates and covariates_document(setup.covariates),
        "design": setup.design,
        "clock": setup.clock and vars(setup.clock),
        "checksum": setup.checksum,
        "latent_classes": fit.fit_statistics and list(fit.fit_statistics.items()),
        "methods": fit.kept_methods,
    }


def record_of(document: Document, idata: xr.DataTree) -> Record:
    """The inverse of `document_of`. It raises a ValueError if the arrays contradict each other."""
    setup = _setup(document)
    kinds = {kind: _draws(draws) for kind, draws in document["draws"].items()}
    fit = Record(
        setup=setup,
        idata=idata,
        kinds=kinds,
        definition=_optional(_model, document["model"], setup),
        selection=_optional(_selection, document["selection"]),
        dependence=_optional(_check, document["dependence"]),
        findings={kind: part_of(found, CHECKS) for kind, found in document["findings"].items()},
        repair=_optional(_repair, document["repair"], setup, kinds),
        margins=_optional(partition_of, document["original_bins"]),
        kept_gaussian=_optional(_gaussian, document["gaussian"]),
        kept_overlap=document["overlapping"],
        unbiased=document["unbiased"],
        fit_statistics=_optional(dict, document["latent_classes"]),
        kept_methods=document["methods"] or "",
    )
    require_consistent(fit)
    return fit


def _optional[T](build: Callable[..., T], section: Any, *context: Any) -> T | None:
    return None if section is None else build(section, *context)


def _setup(d: Document) -> Setup:
    return Setup(
        partition=partition_of(d["bins"]),
        populations=d["populations"],
        categories=dict(d["columns"]["categories"]),
        dropped=dict(d["columns"]["dropped"]),
        missing=dict(d["columns"]["missing_codes"]),
        samples=d["samples"]["names"],
        by=d["samples"]["by"],
        sizes=d["samples"]["sizes"],
        n_individuals=d["individuals"]["all"],
        n_labelled=d["individuals"]["labelled"],
        n_incomplete=d["individuals"]["incomplete"],
        n_classes=d["labels"]["classes"],
        labels_in_shares=d["labels"]["in_shares"],
        label_model=part_of(d["label_model"], LABEL_MODELS),
        emission_model=part_of(d["emission_model"], EMISSION_MODELS),
        user_prior=d["priors"]["concentrations"],
        needs_priors=d["priors"]["needed"],
        tests=dict(d["tests"]),
        covariates=_optional(covariates_of, d["covariates"]),
        design=d["design"],
        checksum=d["checksum"],
        clock=d["clock"] and Clock(**d["clock"]),
        ordered=d["columns"]["ordered"],
    )


def _draws(d: Document) -> Draws:
    return Draws(
        estimate=d["estimate"],
        shares=d["shares"],
        states=d["states"],
        margins=d["original_states"],
        coefficients=d["coefficients"],
        normal=d["normal_shares"],
        freedom=d["degrees_of_freedom"],
        markov=d["markov"] and MarkovDraws(**d["markov"]),
    )


def _model(d: Document, setup: Setup) -> Model:
    binned = Binned(
        partition=setup.partition,
        codes=d["codes"],
        populations=setup.populations,
        labels_in_shares=d["labels_in_shares"],
        user_prior=setup.user_prior,
        design_effect=d["design_effect"],
        counts=d["counts"],
        labels=d["labels"],
        samples=d["samples"],
        sample_names=setup.samples,
        **design_of(d["design"]),
    )
    parts = setup.label_model, setup.emission_model
    return Model(binned, d["concentrations"], d["start"], *parts, d["constraint"], d["sampler"])


def _selection(d: Document) -> BinSelection:
    table = pd.DataFrame(d["table"], pd.Index(d["candidates"], name="candidate"))
    return BinSelection(
        partition_of(d["best"]), table, d["decided_by"], d["reason"], scheme=d["scheme"]
    )


def _check(d: Document) -> Check:
    return Check(d["columns"], d["strength"], d["excess"], d["simulations"], d["testable"])


def _gaussian(d: Document) -> Gaussian:
    return Gaussian(
        d["means"], d["covariances"], d["distance"], d["transitions"], d["transition_covariances"]
    )


def _repair(d: Document, setup: Setup, kinds: dict[str, Draws]) -> Repair:
    return Repair(
        names=d["candidates"],
        roles=d["roles"],
        candidate_shares=d["shares"],
        leading=d["selected"],
        shares=setup.overall(kinds["sensitivity"].estimate),
        draws=setup.overall(kinds["sensitivity"].shares),
        populations=setup.populations,
        one_more=d["one_more"],
        other_columns=d["other_columns"],
        weights=d["weights"],
        disputed=d["disputed"],
        dependence_weight=d["dependence_weight"],
        departures=d["departures"],
        reselected=d["reselected"],
        replaced=d["replaced"],
    )
