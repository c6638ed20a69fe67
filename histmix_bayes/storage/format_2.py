"""The frozen migration of format 2 to format 3. It uses none of the package.

Format 2 had a key for each feature of a model, and for each check.
"""

from typing import Any

import numpy as np
import xarray as xr

type _Document = dict[str, Any]

_DEPARTURES = ("a fit without the columns that covariates move",)  # all that its notes ask about


def migrated(old: _Document, idata: xr.DataTree) -> _Document:
    """The format 3 document. Keys that are no longer read are left in it."""
    effect, repair, model = old.get("random_effect"), old.get("repair"), old.get("model")
    return old | {
        "label_model": _label_model(old),
        "emission_model": {"kind": "random effect", **effect} if effect else {"kind": "histograms"},
        "findings": {kind: {"kind": kind, **found} for kind, found in _findings(old).items()},
        "model": model and model | {"design": model.get("beside"), "constraint": model.get("side")},
        "repair": repair
        and repair
        | {
            "departures": tuple(name for name in repair["candidates"] if name in _DEPARTURES),
            "reselected": "candidate" in idata.attrs,
        },
    }


def _label_model(old: _Document) -> _Document:
    if not (covariates := old.get("covariates")):
        return {"kind": "dirichlet" if old["labels"].get("feedback", True) else "cut"}
    terms, model = covariates["terms"], old.get("model")
    slopes = model["slopes"] if model else np.zeros((len(terms), len(old["populations"])))
    return {"kind": "logit", "formula": covariates["formula"], "terms": terms, "start": slopes}


def _findings(old: _Document) -> dict[str, _Document]:
    labels, shifts = old["labels"], old.get("shifts")
    names = {
        "samples": old["samples"]["names"] or ("unlabelled",),
        "populations": old["populations"],
    }
    limits = labels.get("if_in_shares")
    found = {
        "both readings": (limits is not None, {"limits": limits}),
        "prior conflict": (old.get("priors_conflict"), {}),
        "names in doubt": (labels["names_in_doubt"], {}),
        "direct effects": (old.get("direct"), {"triples": old.get("direct")}),
        "one trait": (old.get("one_trait"), {}),
        "verification rule": (labels["verified_by"], {"columns": labels["verified_by"]}),
        "shifts": (shifts, names | (shifts or {})),
    }
    return {kind: fields for kind, (was_found, fields) in found.items() if was_found}
