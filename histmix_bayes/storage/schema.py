"""Format 3: a fit as a document of plain values.

The keys written out here are the format, whatever the classes call their fields. An array under
keys alone becomes a named variable, so those inside lists are given as lists. A later version may
add keys; to change the meaning of one takes a new format number.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from histmix_bayes.binning.binned import Binned
from histmix_bayes.checks import CHECKS
from histmix_bayes.cross_validation.result import BinSelection
from histmix_bayes.goodness_of_fit.independence import Check
from histmix_bayes.model.base import Model
from histmix_bayes.model.emissions import EMISSION_MODELS
from histmix_bayes.model.labels import LABEL_MODELS
from histmix_bayes.results.draws import Draws
from histmix_bayes.results.gaussian import Gaussian
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup
from histmix_bayes.sensitivity.result import Repair
from histmix_bayes.storage.design import (
    covariates_document,
    covariates_of,
    design_document,
    design_of,
)
from histmix_bayes.storage.partitions import Document, bins_document, partition_of
from histmix_bayes.storage.parts import part_document, part_of


def document_of(fit: Record) -> Document:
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
        "own_bins": fit.margins and bins_document(fit.margins),
        "draws": {
            kind: {
                "estimate": draws.estimate,
                "shares": draws.shares,
                "states": draws.states,
                "own_states": draws.margins,
                "coefficients": draws.coefficients,
                "normal_shares": draws.normal,
                "degrees_of_freedom": draws.freedom,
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
        and {"means": gaussian.means, "covariances": gaussian.covs, "distance": gaussian.distance},
        "overlapping": fit.kept_overlap,
        "selection": (selection := fit.selection)
        and {
            "best": bins_document(selection.best),
            "candidates": selection.table.index.tolist(),
            "table": selection.table.to_dict("list"),
            "decided_by": selection.decided_by,
            "reason": selection.reason,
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
            "leader": repair.leading,
            "one_more": repair.one_more,
            "other_columns": repair.other_columns,
            "weights": repair.weights,
            "disputed": repair.disputed,
            "dependence_weight": repair.dependence_weight,
            "departures": repair.departures,
            "reselected": repair.reselected,
        },
        "priors": {"stated": setup.user_prior, "needed": setup.needs_priors},
        "tests": list(setup.tests.items()),
        "unbiased": fit.unbiased,
        "covariates": setup.covariates and covariates_document(setup.covariates),
        "design": setup.design,
        "checksum": setup.checksum,
        "latent_classes": fit.fit_statistics and list(fit.fit_statistics.items()),
        "methods": fit.kept_methods,
    }


def record_of(document: Document, idata: xr.DataTree) -> Record:
    def part(key: str, build: Callable[[Document], Any]) -> Any:
        return None if document.get(key) is None else build(document[key])

    samples, columns, counted = (document[key] for key in ("samples", "columns", "individuals"))
    partition, populations = partition_of(document["bins"]), document["populations"]
    known = document["labels"]
    setup = Setup(
        partition,
        populations,
        dict(columns["categories"]),
        dict(columns["dropped"]),
        dict(columns["missing_codes"]),
        samples["names"],
        samples["by"],
        samples["sizes"],
        counted["all"],
        counted["labelled"],
        counted["incomplete"],
        known["classes"],
        known["in_shares"],
        part_of(document["label_model"], LABEL_MODELS),
        part_of(document["emission_model"], EMISSION_MODELS),
        part("priors", lambda d: d["stated"]),
        bool(part("priors", lambda d: d["needed"])),
        dict(document.get("tests", ())),
        part("covariates", covariates_of),
        document.get("design"),
        document.get("checksum"),
        columns.get("ordered", ()),
    )
    kinds = {
        kind: Draws(
            draws["estimate"],
            draws["shares"],
            draws["states"],
            draws["own_states"],
            draws.get("coefficients"),
            draws.get("normal_shares"),
            draws.get("degrees_of_freedom"),
        )
        for kind, draws in document["draws"].items()
    }

    def model(d: Document) -> Model:
        _require_within_bounds(d, setup)
        binned = Binned(
            partition,
            d["codes"],
            populations,
            d["labels_in_shares"],
            setup.user_prior,
            d.get("design_effect", 1.0),
            counts=d["counts"],
            labels=d["labels"],
            samples=d["samples"],
            sample_names=setup.samples,
            **(design_of(d["design"]) if d["design"] else {}),
        )
        parts = setup.label_model, setup.emission_model
        return Model(binned, d["concentrations"], d["start"], *parts, d["constraint"], d["sampler"])

    def selection(d: Document) -> BinSelection:
        table = pd.DataFrame(d["table"], pd.Index(d["candidates"], name="candidate"))
        return BinSelection(partition_of(d["best"]), table, d["decided_by"], d["reason"])

    def repair(d: Document) -> Repair:
        ranges = kinds["sensitivity"]
        shares, draws = setup.overall(ranges.estimate), setup.overall(ranges.shares)
        return Repair(
            d["candidates"],
            d["roles"],
            d["shares"],
            d["leader"],
            shares,
            draws,
            populations,
            d.get("one_more", ()),
            d.get("other_columns", ()),
            d.get("weights"),
            d.get("disputed"),
            d.get("dependence_weight", 0.0),
            d["departures"],
            d["reselected"],
        )

    return Record(
        setup,
        idata,
        kinds,
        part("model", model),
        part("selection", selection),
        part(
            "dependence",
            lambda d: Check(
                d["columns"], d["strength"], d["excess"], d["simulations"], d.get("testable", True)
            ),
        ),
        {kind: part_of(found, CHECKS) for kind, found in document["findings"].items()},
        part("repair", repair),
        part("own_bins", partition_of),
        part("gaussian", lambda d: Gaussian(d["means"], d["covariances"], d["distance"])),
        document["overlapping"],
        document.get("unbiased"),
        part("latent_classes", dict),
        document.get("methods") or "",
    )


def _require_within_bounds(model: Document, setup: Setup) -> None:
    """The kernels use these numbers as positions in memory, and do not check them."""
    k, n_bins = len(setup.populations), [own.n_bins for own in setup.partition.coordinates]
    for key, least, beyond in (
        ("codes", -1, n_bins),
        ("labels", -1, k),
        ("samples", 0, len(setup.sizes)),
    ):
        if (own := model[key]) is not None and (
            own.shape != (len(model["codes"]), *np.shape(beyond))
            or ((own < least) | (own >= beyond)).any()
        ):
            raise ValueError(f"the rows' {key} do not suit the model")
    if {model[key].shape for key in ("start", "concentrations")} != {(setup.layout.n_rows, k)}:
        raise ValueError("the model's state does not suit its bins")
