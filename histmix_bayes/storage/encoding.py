"""A fit's frozen objects as JSON and plain arrays. Loading builds only the types listed here."""

import datetime
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.partition import Block, Intervals, Levels, Partition
from histmix_bayes.checks.independence import Check
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.repair.projection import Projection
from histmix_bayes.repair.result import Repair
from histmix_bayes.repair.warp import Warp
from histmix_bayes.results.bvm import BernsteinVonMises
from histmix_bayes.results.ellipsoid import Ellipsoid
from histmix_bayes.results.histograms import Margins
from histmix_bayes.results.setup import Setup
from histmix_bayes.selection.result import BinSelection

# These names, and the names of the classes' fields, are the file format. A class may move, and
# may gain a field that has a default. Any other change needs a new format number.
TYPES: dict[str, Any] = {
    "bernstein_von_mises": BernsteinVonMises,
    "bin_selection": BinSelection,
    "binned": Binned,
    "block": Block,
    "check": Check,
    "ellipsoid": Ellipsoid,
    "intervals": Intervals,
    "levels": Levels,
    "margins": Margins,
    "partition": Partition,
    "prior": Prior,
    "projection": Projection,
    "repair": Repair,
    "setup": Setup,
    "warp": Warp,
}
_NAMES = {cls: name for name, cls in TYPES.items()}
_LARGEST_INLINE = 5000  # netCDF is slow with a variable for each of a thousand columns' edges


def encode(value: Any, arrays: dict[str, NDArray[Any]]) -> Any:
    """`value` as JSON can hold it. Large arrays are added to `arrays`, and named instead."""
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | bool() | int() | float() | str():
            return value
        case list():
            return [encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": encode(list(value), arrays)}
        case Mapping():
            return {"mapping": [encode(list(pair), arrays) for pair in value.items()]}
        case datetime.datetime():
            return {"timestamp": value.isoformat()}
        case datetime.date():
            return {"date": value.isoformat()}
        case np.ndarray() if value.size > _LARGEST_INLINE and value.dtype.kind in "iuf":
            arrays[name := f"array_{len(arrays)}"] = value
            return {"variable": name}
        case np.ndarray():
            return {"array": [encode(value.ravel().tolist(), arrays), value.dtype.str, value.shape]}
        case pd.DataFrame():
            columns = {name: column.tolist() for name, column in value.items()}
            return {"frame": encode([columns, value.index.tolist(), value.index.name], arrays)}
    if type(value) not in _NAMES:
        raise ValueError(
            f"{value!r}, of type {type(value).__name__}, cannot be saved. "
            "Name columns with text or numbers."
        )
    return {
        _NAMES[type(value)]: {f.name: encode(getattr(value, f.name), arrays) for f in fields(value)}
    }


def decode(value: Any, arrays: Mapping[Any, Any]) -> Any:
    """The inverse of `encode`."""
    if isinstance(value, list):
        return [decode(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    [(tag, content)] = value.items()
    if tag in TYPES:
        return TYPES[tag](**{name: decode(item, arrays) for name, item in content.items()})
    match tag, decode(content, arrays):
        case "tuple", items:
            return tuple(items)
        case "mapping", pairs:
            return dict(pairs)
        case "timestamp", text:
            return pd.Timestamp(text)
        case "date", text:
            return datetime.date.fromisoformat(text)
        case "variable", name:
            return np.asarray(arrays[name])
        case "array", [items, dtype, shape]:
            return np.array(items, dtype).reshape(shape)
        case "frame", [columns, index, index_name]:
            return pd.DataFrame(columns, pd.Index(index, name=index_name))
    raise ValueError(f"unknown type {tag!r}")
