"""A fit as one netCDF file: ArviZ's groups, and one more that holds the document."""

import datetime
import hashlib
import io
import json
import math
import os
from collections.abc import Mapping
from importlib.metadata import version
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from histmix_bayes.model.entries import variable_entries
from histmix_bayes.model.padded import padded_omega
from histmix_bayes.results.record import Record
from histmix_bayes.storage import format_1, format_2, seal
from histmix_bayes.storage.atomic import replacing
from histmix_bayes.storage.schema import Document, document_of, record_of

FORMAT = 3

_GROUP = "/histmix_bayes"
_MOST_PADDED_BYTES = 2**28  # a larger `omega` is assembled again from its parts, on reading
# The values that JSON has no type for: how each is written, and how it is read.
_TAGS: dict[str, tuple[type, Any, Any]] = {
    "$float": (float, str, float),  # "inf", "-inf" or "nan"
    "$timestamp": (datetime.datetime, lambda time: time.isoformat(), pd.Timestamp),
    "$date": (datetime.date, str, datetime.date.fromisoformat),
    "$timedelta": (datetime.timedelta, str, pd.Timedelta),
    "$period": (pd.Period, lambda p: (str(p), p.freqstr), lambda parts: pd.Period(*parts)),
    "$interval": (pd.Interval, lambda i: (i.left, i.right, i.closed), lambda p: pd.Interval(*p)),
}


def write(fit: Record, path: str | os.PathLike[str]) -> None:
    """Saves the fit in today's format. If that fails, an older file is left as it was."""
    arrays: dict[str, Any] = {}
    document = _plain(document_of(fit), "", arrays)
    groups = fit.idata.to_dict() | {_GROUP: xr.Dataset(arrays)}
    posterior, layout = groups["/posterior"], fit.setup.layout
    is_assembled = "omega" not in variable_entries(layout, len(fit.setup.populations))
    if is_assembled and posterior["omega"].nbytes > _MOST_PADDED_BYTES:
        groups["/posterior"] = posterior.drop_vars("omega")
    # Escaped to ASCII, so that no character in a user's name can trouble netCDF.
    manifest = json.dumps({"fit": document, "sha256": _digests(groups)}, separators=(",", ":"))
    groups[_GROUP].attrs = {
        "format": FORMAT,
        "written_by": version("histmix_bayes"),
        "manifest": manifest,
        "sha256": _sha256(manifest.encode()),
    }
    encoding = {name: _compressed(group) for name, group in groups.items()}
    with replacing(path) as temporary:
        content = io.BytesIO()  # HDF5 does not survive a full disk
        xr.DataTree.from_dict(groups).to_netcdf(content, engine="h5netcdf", encoding=encoding)
        seal.append(content)
        temporary.write_bytes(content.getvalue())


def read(path: str | os.PathLike[str]) -> Record:
    """Opens a saved fit of any format. A damaged or foreign file raises a ValueError."""
    damaged = f"{path} is not a saved fit, or it is truncated or damaged"
    with Path(path).expanduser().open("rb") as file:
        if not seal.is_intact(file):
            raise ValueError(f"{damaged}: its bytes fail their checksum.")
        try:
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as opened:
                groups = opened.load().to_dict()
        except Exception as error:  # HDF5 reports damage through many types
            raise ValueError(f"{damaged}: it cannot be read as netCDF-4.") from error
    saved_format = groups.get(_GROUP, xr.Dataset()).attrs.get("format")
    if not isinstance(saved_format, Integral):
        raise ValueError(f"{path} is not a saved fit: it was not written by `Fit.save`.")
    if int(saved_format) > FORMAT:
        raise ValueError(
            f"{path} has format {saved_format}, from a newer version of histmix_bayes; this one "
            f"reads up to format {FORMAT}. Upgrade the package."
        )
    try:
        return _with_omega(_record(groups, int(saved_format)))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = str(error).rstrip(".") if isinstance(error, ValueError) else repr(error)
        raise ValueError(f"{damaged}: {cause}.") from error


def _record(groups: Mapping[str, xr.Dataset], saved_format: int) -> Record:
    """Migrates the document through each later format, and reads it."""
    idata = xr.DataTree.from_dict({name: g for name, g in groups.items() if name != _GROUP})
    document = format_1.document(groups[_GROUP], idata) if saved_format == 1 else _verified(groups)
    if saved_format <= 2:
        document = format_2.migrated(document, idata)
    return record_of(document, idata)


def _with_omega(fit: Record) -> Record:
    """With the padded histograms, if they were too large to save."""
    posterior = fit.idata["posterior"]
    if "omega" not in posterior:
        omega = padded_omega(fit.setup.layout, len(fit.setup.populations), posterior)
        posterior["omega"] = xr.Variable(("chain", "draw", "population", "column", "bin"), omega)
    return fit


def _verified(groups: Mapping[str, xr.Dataset]) -> Document:
    """The document, once the manifest and every variable have passed their checksums."""
    group = groups[_GROUP]
    if _sha256(group.attrs["manifest"].encode()) != group.attrs["sha256"]:
        raise ValueError("the manifest fails its checksum")
    manifest, found = json.loads(group.attrs["manifest"]), _digests(groups)
    if wrong := [name for name, digest in manifest["sha256"].items() if found.get(name) != digest]:
        raise ValueError(f"{wrong[0]} fails its checksum")
    return _restored(manifest["fit"], group)


def _plain(value: Any, name: str, arrays: dict[str, Any]) -> Any:
    """`value` as JSON can hold it. An array becomes a variable, named by the keys above it."""
    match value:
        case np.ndarray():
            arrays[name] = ([f"{name}.{axis}" for axis in range(value.ndim)], value)
            return {"$variable": name}
        case np.number() | np.bool_():
            return _plain(value.item(), name, arrays)
        case float() if math.isfinite(value):
            return value
        case None | bool() | int() | str():
            return value
        case list() | tuple():
            return [_plain(item, name, arrays) for item in value]
        case dict():
            return {k: _plain(v, f"{name}.{k}".lstrip("."), arrays) for k, v in value.items()}
    # An offset alone would lose the zone's name, and differs between summer and winter.
    tzinfo = getattr(value, "tzinfo", None)
    if zone := getattr(tzinfo, "key", getattr(tzinfo, "zone", "")):
        return {"$timestamp": value.isoformat(), "zone": zone}
    for tag, (kind, written, _) in _TAGS.items():
        if isinstance(value, kind):
            return {tag: _plain(written(value), name, arrays)}
    raise ValueError(
        f"{value!r}, of type {type(value).__name__}, cannot be saved. "
        "Name columns, samples and populations with text or numbers."
    )


def _restored(value: Any, arrays: xr.Dataset) -> Any:
    """The inverse of `_plain`, with lists as tuples."""
    if isinstance(value, list):
        return tuple(_restored(item, arrays) for item in value)
    if not isinstance(value, dict):
        return value
    value = {key: _restored(item, arrays) for key, item in value.items()}
    if "$variable" in value:
        return arrays[value["$variable"]].values
    if value.keys() == {"$timestamp", "zone"}:
        return pd.Timestamp(value["$timestamp"]).tz_convert(value["zone"])
    return next((_TAGS[tag][2](value[tag]) for tag in value if tag in _TAGS), value)


def _digests(groups: Mapping[str, xr.Dataset]) -> dict[str, str]:
    """The SHA-256 digest of every variable and coordinate that holds numbers or text."""
    digests = {}
    for path, group in groups.items():
        for name, variable in group.variables.items():
            values = variable.values
            if values.dtype.kind in "biuf":
                content: Any = np.ascontiguousarray(values, values.dtype.newbyteorder("<"))
                digests[f"{path}/{name}"] = _sha256(content)
            elif values.dtype.kind in "UOT":
                digests[f"{path}/{name}"] = _sha256(
                    json.dumps(values.tolist(), default=str).encode()
                )
    return digests


def _sha256(content: Any) -> str:
    return hashlib.sha256(content).hexdigest()


def _compressed(group: xr.Dataset) -> dict[Any, dict[str, Any]]:
    """The encoding that compresses a group's integers. Draws would hardly shrink."""
    return {
        name: {"zlib": True, "complevel": 1}
        for name, variable in group.variables.items()
        if variable.dtype.kind in "iu" and variable.ndim and variable.size
    }
