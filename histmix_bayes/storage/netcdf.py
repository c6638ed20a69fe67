"""A fit as one netCDF file: ArviZ's groups, and one more that holds everything else."""

import json
import os
from importlib.metadata import version
from pathlib import Path
from typing import Any

import xarray as xr

from histmix_bayes.model.histogram_model import model_of
from histmix_bayes.results.fit import Fit
from histmix_bayes.storage.atomic import replacing
from histmix_bayes.storage.encoding import decode, encode

FORMAT = 1

_GROUP = "histmix_bayes"
_GROUPS_WITHOUT_ROWS = ("posterior", "corrected", "sample_stats", "prior")
_FINDINGS = ("selection", "dependence", "repair", "margins")


def save(fit: Fit, path: str | os.PathLike[str], data: bool) -> None:
    """Writes the file. See `Fit.save`."""
    content: dict[str, Any] = {name: getattr(fit, name) for name in _FINDINGS}
    groups = {name: node.to_dataset() for name, node in fit.idata.children.items()}
    if data and fit.model is not None:
        model = fit.model
        content["model"] = (model.binned, model.prior, model.start, model.sampler)
    else:
        content |= {"setup": fit.setup, "notes": fit.notes, "bvm": fit.bvm()}
        groups = {name: group for name, group in groups.items() if name in _GROUPS_WITHOUT_ROWS}

    arrays: dict[str, Any] = {}
    # Escaped to ASCII, so that no character in a user's name can trouble netCDF.
    attrs = {"content": json.dumps(encode(content, arrays), separators=(",", ":"))}
    groups[_GROUP] = xr.Dataset(
        {name: ([f"{name}_{i}" for i in range(a.ndim)], a) for name, a in arrays.items()},
        attrs=attrs | {"format": FORMAT, "written_by": version("histmix_bayes")},
    )
    tree = xr.DataTree.from_dict({"/": xr.Dataset(attrs=fit.idata.attrs), **groups})
    encoding = {f"/{name}": _checksummed(group) for name, group in groups.items()}
    with replacing(path) as temporary:
        tree.to_netcdf(temporary, engine="h5netcdf", encoding=encoding)


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `Fit.save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    Fit
        With its PyMC model, unless it was saved with `data=False`.

    Raises
    ------
    ValueError
        If the file is damaged, is not a saved fit, or has a newer format.
    """
    damaged = f"{path} is not a saved fit, or it is truncated or damaged"
    with Path(path).expanduser().open("rb") as file:
        try:
            with xr.open_datatree(file, engine="h5netcdf", phony_dims="sort") as opened:
                groups = opened.load().to_dict()
        except Exception as error:  # HDF5 reports damage through many types
            raise ValueError(f"{damaged}: it cannot be read as netCDF-4.") from error
    own = groups.pop(f"/{_GROUP}", xr.Dataset())
    if "format" not in own.attrs:
        raise ValueError(f"{path} is not a saved fit: it was not written by `Fit.save`.")
    try:
        if own.attrs["format"] <= FORMAT:
            return _restore(decode(json.loads(own.attrs["content"]), own), groups)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{damaged}: {error!r}.") from error
    raise ValueError(
        f"{path} has format {own.attrs['format']}, from a newer version of histmix_bayes; this "
        f"one reads up to format {FORMAT}. Upgrade the package."
    )


def _restore(content: dict[str, Any], groups: dict[str, Any]) -> Fit:
    idata = xr.DataTree.from_dict(groups)
    findings = {name: content[name] for name in _FINDINGS}
    if "model" in content:
        return Fit(model_of(*content["model"]), idata, **findings)
    return Fit.without_rows(idata, content["setup"], content["notes"], content["bvm"], **findings)


def _checksummed(group: xr.Dataset) -> dict[Any, dict[str, Any]]:
    """Makes damage to the numbers an error. Bin numbers shrink well; draws do not."""
    return {
        name: {"fletcher32": True} | ({"zlib": True, "complevel": 1} if kind != "f" else {})
        for name, variable in group.variables.items()
        if (kind := variable.dtype.kind) in "iuf" and variable.ndim and variable.size
    }
