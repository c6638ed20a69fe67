"""The frozen reader of format 1. It gives a format 2 document, and uses none of the package.

Format 1 is JSON in which each object is `{"type": {field: value}}`.
"""

import datetime
import json
import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

type _Fields = dict[str, Any]


def document(group: xr.Dataset, idata: xr.DataTree) -> _Fields:
    """The format 2 document, from the file's `histmix_bayes` group and ArviZ's groups."""
    content = _decode(json.loads(group.attrs["content"]), group)
    repair, margins = content["repair"], content["margins"] or {"partition": None, "states": None}
    table = _with_rows(*content["model"]) if "model" in content else _without_rows(content)

    def draws(shares: Any, estimate: Any = None) -> _Fields:
        shares = np.ascontiguousarray(shares).reshape(-1, 1, len(table["populations"]))
        estimate = shares.mean(axis=0) if estimate is None else estimate[None]
        if not np.allclose(np.vstack([estimate, shares[:, 0]]).sum(axis=1), 1, atol=1e-9, rtol=0):
            raise ValueError("shares do not sum to one")  # the JSON has no checksum
        return {"estimate": estimate, "shares": shares, "states": None, "own_states": None}

    kinds = {
        "posterior": draws(idata["posterior/theta"].values),
        "corrected": draws(idata["corrected/theta_corrected"].values),
    }
    kinds["posterior"]["own_states"] = margins["states"]
    if repair:
        kinds["sensitivity"] = draws(repair["draws"], repair["shares"])
    return table | {
        "own_bins": margins["partition"],
        "draws": kinds,
        "selection": content["selection"],
        "dependence": content["dependence"],
        "repair": repair
        and {
            "candidates": repair["names"],
            "roles": repair["roles"],
            "shares": repair["candidate_shares"],
            "leader": repair["leading"],
        },
    }


def _described(d: _Fields, n: int, labelled: int, incomplete: int, size: float) -> _Fields:
    """The keys that describe the table, which has n individuals."""
    return {
        "populations": d["populations"],
        "samples": {"names": (), "by": None, "sizes": np.array([float(size)])},
        "columns": {"categories": d["categories"], "dropped": d["dropped"], "missing_codes": ()},
        "individuals": {"all": n, "labelled": labelled, "incomplete": incomplete},
        "labels": {
            "classes": 0,  # not recorded
            "in_shares": bool(labelled) and d.get("labels_in_shares", False),
            "verified_by": (),
            "names_in_doubt": False,
        },
        "bins": d["partition"],
    }


def _without_rows(content: _Fields) -> _Fields:
    """Of a fit saved with `data=False`. Only its notes said which populations overlap."""
    setup, bvm, notes = content["setup"], content["bvm"], " ".join(content["notes"])
    n, labelled = setup["n_individuals"], setup["n_labelled"]
    named = re.search(r"[:;] populations? ([^;]*) cannot be told well from the rest", notes)
    overlapping = f", {named[1]}, " if named else ""
    return _described(setup, n, labelled, setup["n_incomplete"], n - labelled) | {
        "overlapping": np.array([f", {name}, " in overlapping for name in setup["populations"]]),
        "gaussian": {
            "means": bvm["mean"][None],
            "covariances": bvm["cov"][None],
            "distance": (bvm["tv_distance"], bvm["tv_noise_floor"]),
        },
    }


def _with_rows(rows: _Fields, prior: _Fields, start: Any, sampler: str) -> _Fields:
    """Of a fit saved with its rows. The prior was not saved, so it is worked out again."""
    codes, bins = rows["codes"], rows["partition"]
    counts = np.ones(len(codes), int) if rows["counts"] is None else rows["counts"]
    free = counts if rows["labels"] is None else counts * (rows["labels"] < 0)

    # The default prior of a histogram was 0.75 a bin, spread as its unlabelled rows are.
    frequencies: dict[int, Any] = {}
    for column, cuts, h in zip(codes.T, bins["coordinates"], bins["histograms"], strict=True):
        seen = np.bincount(column + 1, free, 1 + _n_bins(cuts))[1:]
        frequencies[h] = frequencies.get(h, 0) + seen
    floored = [np.maximum(seen, 0.5) for seen in frequencies.values()]
    concentrations = np.concatenate([[0], *(0.75 * seen / seen.mean() for seen in floored)])
    concentrations[1:] = prior["bins"] or concentrations[1:]
    concentrations[0] = prior["weights"]

    n, labelled, incomplete = counts.sum(), (counts - free).sum(), counts @ (codes < 0).any(axis=1)
    size = free @ (codes >= 0).any(axis=1) + labelled * rows["labels_in_shares"]
    model = {key: rows[key] for key in ("codes", "counts", "labels", "labels_in_shares")}
    model["concentrations"] = concentrations[:, None].repeat(start.shape[1], axis=1)
    return _described(rows, int(n), int(labelled), int(incomplete), size) | {
        "model": model | {"samples": None, "start": start, "sampler": sampler},
        "overlapping": None,
    }


def _n_bins(cuts: _Fields) -> int:
    cuts = cuts.get("direction", cuts)
    if "edges" in cuts:
        return len(cuts["edges"]) - 1
    return len(cuts["categories" if "categories" in cuts else "combinations"])


def _decode(value: Any, arrays: xr.Dataset) -> Any:
    """The plain value of tagged JSON, in which a variable is one of `arrays`."""
    if isinstance(value, list):
        return [_decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if isinstance(content, dict):
        return _renamed(tag, {name: _decode(item, arrays) for name, item in content.items()})
    match tag, _decode(content, arrays):
        case "tuple", items:
            return tuple(items)
        case "mapping", pairs:
            return dict(pairs)
        case "timestamp", text:
            return pd.Timestamp(text)
        case "date", text:
            return datetime.date.fromisoformat(text)
        case "variable", name:
            return arrays[name].values
        case "array", [items, dtype, shape]:
            return np.array(items, dtype).reshape(shape)
        case "frame", [columns, index, _]:
            return {"table": columns, "candidates": index}
    raise ValueError(f"unknown type {tag!r}")


def _renamed(tag: str, d: _Fields) -> Any:
    """An object's fields, under the keys of format 2."""
    match tag:
        case "intervals" | "levels":
            return {"column": d.pop("name")} | d
        case "block":
            return {"block": d.pop("members")} | d
        case "projection":
            return {"direction": d.pop("intervals")} | d
        case "warp":
            return [d[key] for key in ("low", "high", "bend", "centre", "scale")]
        case "partition":
            asked = d.pop("nominal_bins", 0)
            return {"histograms": d.pop("histogram_of"), "asked": asked, "chosen": False} | d
        case "bin_selection":
            return d | {"best": d["best"] | {"chosen": True}} | d["table"]
        case "check":
            return {"simulations": d.pop("n_simulations")} | d
    return d
