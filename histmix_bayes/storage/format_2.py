"""The frozen migration of format 2 to format 3. It uses none of the package.

All that is known of older files is here and in `format_1.py`. Format 2 had a key for each feature
of a model and for each check, and its earlier files lack the keys that were added later.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

type _Document = dict[str, Any]

_DEPARTURES = ("a fit without the columns that covariates move",)  # all that its notes ask about


def migrated(old: _Document, idata: xr.DataTree) -> _Document:
    """The format 3 document of a format 2 one. Keys that are no longer read are left in it."""
    optional = (
        *("model", "gaussian", "selection", "dependence", "repair", "own_bins", "unbiased"),
        *("covariates", "design", "checksum", "latent_classes", "random_effect", "methods"),
        "clock",
    )
    old = dict.fromkeys(optional) | {"priors": {"stated": None, "needed": False}, "tests": ()} | old
    effect, selection, dependence = old["random_effect"], old["selection"], old["dependence"]
    # A reason for leaving a column out was followed by advice.
    dropped = {name: why.partition(";")[0] for name, why in dict(old["columns"]["dropped"]).items()}
    return old | {
        "columns": {"ordered": ()} | old["columns"] | {"dropped": tuple(dropped.items())},
        "label_model": _label_model(old),
        "emission_model": {"kind": "random effect", **effect} if effect else {"kind": "histograms"},
        "bins": _partition(old["bins"]),
        "original_bins": old["own_bins"] and _partition(old["own_bins"]),
        "draws": {kind: _draws(draws) for kind, draws in old["draws"].items()},
        "model": old["model"] and _model(old["model"]),
        "gaussian": old["gaussian"]
        and old["gaussian"] | dict.fromkeys(("transitions", "transition_covariances")),
        "selection": selection and _selection(selection),
        "dependence": dependence and {"testable": True} | dependence,
        "findings": {kind: {"kind": kind, **found} for kind, found in _findings(old).items()},
        "repair": old["repair"] and _repair(old["repair"], idata),
        "priors": {"concentrations": old["priors"]["stated"], "needed": old["priors"]["needed"]},
        "covariates": old["covariates"] and _covariates(old["covariates"]),
    }


def _partition(old: _Document) -> _Document:
    return old | {
        "coordinates": [*map(_coordinate, old["coordinates"])],
        "nominal_bins": old["asked"],
    }


def _coordinate(old: _Document) -> _Document:
    if "direction" in old:
        return old | {"linear_combination": old["direction"]}
    if "score" in old:
        return {"score": old["score"] | {"weights": old["score"]["trust"]}}
    return old


def _draws(old: _Document) -> _Document:
    added_later = dict.fromkeys(("coefficients", "normal_shares", "degrees_of_freedom", "markov"))
    return added_later | old | {"original_states": old["own_states"]}


def _model(old: _Document) -> _Document:
    design = old.get("beside") or dict.fromkeys(("covariates", "origin", "survey"))
    survey = design["survey"]
    return old | {
        "constraint": old.get("side"),
        "design": design
        | dict.fromkeys(("sequences", "steps"))
        | {"survey": survey and survey | {"multiplicities": survey["copies"]}},
        "design_effect": old.get("design_effect", 1.0),
    }


def _repair(old: _Document, idata: xr.DataTree) -> _Document:
    return {
        "one_more": (),
        "other_columns": (),
        "weights": None,
        "disputed": None,
        "dependence_weight": 0.0,
        **old,
        "selected": old["leader"],
        "departures": tuple(name for name in old["candidates"] if name in _DEPARTURES),
        "reselected": "candidate" in idata.attrs,
        "replaced": "candidate" in idata.attrs and old["leader"] != "first fit",
    }


def _covariates(old: _Document) -> _Document:
    """With each transform's state under the text that format 3 gives the transform."""
    names = [name for name, _ in old["categories"]["pairs"]]
    longest_first = sorted(old["states"]["pairs"], key=lambda pair: -len(pair[0]))
    states = {text: state for key, state in longest_first for text in _spellings(key, names)}
    return {"unused": {"pairs": ()}} | old | {"states": {"pairs": tuple(states.items())}}


def _spellings(key: str, names: list[str]) -> Iterator[str]:
    """The texts that this key of a state can stand for, given the covariates' names.

    Version 0.2.0 spelt `my age` as my_age in these keys, and added ten letters on a clash. Names
    that it spelt alike shared a key, so each of them is tried.
    """
    yield key
    plain = {name: re.sub(r"^(?=\d)|\W", "_", name) for name in names if not name.isidentifier()}
    name_of = {spelling: name for name, spelling in plain.items()}

    def restored(found: re.Match[str]) -> str:
        word = found[0]
        name = name_of.get(word) or name_of.get(re.sub(r"_[a-z]{10}$", "", word))
        return word if name is None or word in names else f"`{name}`"

    for name, spelling in plain.items():
        name_of[spelling] = name
        yield re.sub(r"""'[^']*'|"[^"]*"|\w+""", restored, key)


def _selection(old: _Document) -> _Document:
    scheme = re.search(r"scheme (\w\d)", old["reason"])
    return old | {"best": _partition(old["best"]), "scheme": scheme and scheme[1]}


def _label_model(old: _Document) -> _Document:
    if not (covariates := old["covariates"]):
        return {"kind": "dirichlet" if old["labels"].get("feedback", True) else "cut"}
    terms, model = covariates["terms"], old["model"]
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
