"""Format 2: covariates and a survey's design as plain values. The keys here are the format."""

from typing import Any

import numpy as np

from histmix_bayes.reading.formula import Covariates
from histmix_bayes.reading.survey import Survey
from histmix_bayes.reading.table import Beside
from histmix_bayes.storage.partitions import Document


def beside_document(beside: Beside) -> Document:
    return {
        "covariates": beside.covariates,
        "origin": beside.origin,
        "survey": (s := beside.survey)
        and {"weights": s.weights, "units": s.units, "strata": s.strata, "copies": s.copies},
    }


def beside_of(d: Document) -> Beside:
    survey = (s := d["survey"]) and Survey(s["weights"], s["units"], s["strata"], s["copies"])
    return Beside(d["covariates"], None, d["origin"], survey)


def covariates_document(covariates: Covariates) -> Document:
    return {
        "formula": covariates.formula,
        "categories": _listed(covariates.categories),
        "typical": _listed(covariates.typical),
        "states": _listed(covariates.states),
        "levels": _listed(covariates.levels),
        "terms": covariates.terms,
        "centre": covariates.centre,
        "scale": covariates.scale,
    }


def covariates_of(d: Document) -> Covariates:
    mappings = (_mapped(d[key]) for key in ("categories", "typical", "states", "levels"))
    return Covariates(d["formula"], *mappings, d["terms"], d["centre"], d["scale"])  # type: ignore[call-arg]


def _listed(value: Any) -> Any:
    """With mappings as pairs, whose keys need not be text, and arrays as lists."""
    if isinstance(value, dict):
        return {"pairs": [(key, _listed(own)) for key, own in value.items()]}
    return {"array": value.tolist()} if isinstance(value, np.ndarray) else value


def _mapped(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return (
        np.array(value["array"]) if "array" in value else {k: _mapped(v) for k, v in value["pairs"]}
    )
