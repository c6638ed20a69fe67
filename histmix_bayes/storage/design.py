"""Format 3: covariates and a survey's design as plain values. The keys here are the format."""

from typing import Any

import numpy as np

from histmix_bayes.limits import MAX_COEFFICIENTS
from histmix_bayes.reading.dataset import Dataset
from histmix_bayes.reading.formula import Covariates, parsed
from histmix_bayes.reading.survey import Survey
from histmix_bayes.storage.bounds import require_shape
from histmix_bayes.storage.partitions import Document


def design_document(rows: Dataset) -> Document:
    """The rows' covariates, origins, sequences and survey design."""
    return {
        "covariates": rows.covariates,
        "origin": rows.origin,
        "sequences": rows.sequences,
        "steps": rows.steps,
        "survey": (s := rows.survey)
        and {
            "weights": s.weights,
            "units": s.units,
            "strata": s.strata,
            "multiplicities": s.multiplicities,
        },
    }


def design_of(d: Document) -> dict[str, Any]:
    """The fields of a `Dataset` that `design_document` wrote."""
    survey = (s := d["survey"]) and Survey(
        s["weights"], s["units"], s["strata"], s["multiplicities"]
    )
    return {key: d[key] for key in ("covariates", "origin", "sequences", "steps")} | {
        "survey": survey
    }


def covariates_document(covariates: Covariates) -> Document:
    """The formula, and all that was learned from the rows to evaluate it."""
    return {
        "formula": covariates.formula,
        "categories": _as_lists(covariates.categories),
        "typical": _as_lists(covariates.typical),
        "states": _as_lists(covariates.states),
        "levels": _as_lists(covariates.levels),
        "terms": covariates.terms,
        "centre": covariates.centre,
        "scale": covariates.scale,
        "unused": _as_lists(covariates.unused),
    }


def covariates_of(d: Document) -> Covariates:
    """The inverse of `covariates_document`.

    It refuses a formula that is more than arithmetic on the fit's covariates.
    """
    formula = parsed(d["formula"])
    categories = _from_lists(d["categories"])
    if set(formula.variables) != set(categories):
        raise ValueError(f"The formula {formula.text!r} is not of the fit's own covariates")
    saved = _from_lists(d["states"])
    texts = [each.text for factor in formula.factors.values() for each in factor.transforms]
    for text in texts:
        if text not in saved:
            raise ValueError(f"The transform {text} has no state")
        if not _is_numbers(saved[text]):
            raise ValueError("A transform's state is not a few numbers")
    require_shape(d["centre"], (len(d["terms"]),), "the covariates' centres")
    require_shape(d["scale"], (len(d["terms"]),), "the covariates' scales")
    return Covariates(
        formula=formula.text,
        categories=categories,
        typical=_from_lists(d["typical"]),
        states={text: saved[text] for text in texts},
        levels=_from_lists(d["levels"]),
        terms=d["terms"],
        centre=d["centre"],
        scale=d["scale"],
        unused=_from_lists(d["unused"]),
    )


def _is_numbers(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_numbers, value.values()))
    if isinstance(value, tuple | np.ndarray):  # a spline has its knots, and repeats the outer two
        return len(value) <= 2 * MAX_COEFFICIENTS and all(map(_is_numbers, value))
    return value is None or isinstance(value, int | float | np.number)


def _as_lists(value: Any) -> Any:
    """With mappings as pairs, whose keys need not be text, and arrays as lists."""
    if isinstance(value, dict):
        return {"pairs": [(key, _as_lists(item)) for key, item in value.items()]}
    return {"array": value.tolist()} if isinstance(value, np.ndarray) else value


def _from_lists(value: Any) -> Any:
    """The inverse of `_as_lists`."""
    if not isinstance(value, dict):
        return value
    if "array" in value:
        return np.array(value["array"])
    return {key: _from_lists(item) for key, item in value["pairs"]}
