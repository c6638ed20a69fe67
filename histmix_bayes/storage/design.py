"""Format 3: covariates and a survey's design as plain values. The keys here are the format."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from histmix_bayes.limits import MAX_COEFFICIENTS
from histmix_bayes.reading.dataset import Dataset
from histmix_bayes.reading.formula import Covariates, parsed
from histmix_bayes.reading.survey import Survey
from histmix_bayes.storage.partitions import Document


def design_document(rows: Dataset) -> Document:
    """The rows' covariates, origins and survey design."""
    return {
        "covariates": rows.covariates,
        "origin": rows.origin,
        "survey": (s := rows.survey)
        and {
            "weights": s.weights,
            "units": s.units,
            "strata": s.strata,
            "copies": s.multiplicities,
        },
    }


def design_of(d: Document) -> dict[str, Any]:
    """Those fields of a `Dataset`."""
    survey = (s := d["survey"]) and Survey(s["weights"], s["units"], s["strata"], s["copies"])
    return {"covariates": d["covariates"], "origin": d["origin"], "survey": survey}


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
        "unused": _listed(covariates.unused),
    }


def covariates_of(d: Document) -> Covariates:
    """Refuses a formula that is more than arithmetic on the fit's own covariates."""
    categories, typical, states, levels = (
        _mapped(d[key]) for key in ("categories", "typical", "states", "levels")
    )
    formula = parsed(d["formula"])
    if set(formula.variables) != set(categories):
        raise ValueError(f"The formula {formula.text!r} is not of the fit's own covariates")
    texts = [each.text for factor in formula.factors.values() for each in factor.transforms]
    states = {text: _state(states, text) for text in texts}
    if not _is_numbers(states):
        raise ValueError("A transform's state is not a few numbers")
    learned = states, levels, d["terms"], d["centre"], d["scale"], _mapped(d.get("unused")) or {}
    return Covariates(formula.text, categories, typical, *learned)


def _state(states: Mapping[str, Any], text: str) -> Any:
    """Version 0.2.0 spelt `my age` as my_age in these keys, and added ten letters on a clash."""
    if text in states:
        return states[text]
    parts = text.split("`")
    names = (re.sub(r"^(?=\d)|\W", "_", name) + "(_[a-z]{10})?" for name in parts[1::2])
    parts[::2], parts[1::2] = [*map(re.escape, parts[::2])], [*names]
    if not (keys := [key for key in states if re.fullmatch("".join(parts), key)]):
        raise ValueError(f"The transform {text} has no state")
    return states[min(keys, key=len)]


def _is_numbers(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_numbers, value.values()))
    if isinstance(value, tuple | np.ndarray):  # a spline has its knots, and repeats the outer two
        return len(value) <= 2 * MAX_COEFFICIENTS and all(map(_is_numbers, value))
    return value is None or isinstance(value, int | float | np.number)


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
