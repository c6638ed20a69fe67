"""The priors that the user gave, as Dirichlet concentrations on a partition's bins."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betainc

from histmix_bayes.binning.binned import Binned
from histmix_bayes.binning.constants import FIXED_CONCENTRATION
from histmix_bayes.kernels.layout import Floats
from histmix_bayes.kernels.priors import Prior
from histmix_bayes.reading.columns import abridged


def with_user_priors(binned: Binned, prior: Prior) -> Binned:
    """The rows with their `user_prior`: each Dirichlet vector given, or set above uniform."""
    layout, k, names = binned.layout, binned.k, binned.partition.names
    user_prior = np.zeros((layout.n_rows, k))
    user_prior[: layout.n_samples] = prior.weights * (prior.weights > 1)
    user_prior[layout.n_samples :] = prior.bins if prior.bins and prior.bins > 1 else 0
    for s, given in _by_sample(prior.shares, binned.sample_names, layout.n_samples).items():
        user_prior[s] = concentrations(given, k, "weight_prior", "population")
    if unknown := [name for name in prior.columns if name not in names]:
        raise ValueError(
            f"There is a prior for {abridged(unknown)}, but the model's columns are "
            f"{abridged(names)}. A column that is left out, or in a block, cannot have one."
        )
    for columns in (
        {n: given for n, given in prior.otherwise.items() if n in names},
        prior.columns,
    ):
        by_column = _of_columns(binned, columns)
        user_prior = np.where(by_column > 0, by_column, user_prior)
    return replace(binned, user_prior=user_prior) if user_prior.any() else binned


def _of_columns(binned: Binned, columns: Mapping[Hashable, Any]) -> Floats:
    """(rows, k): the concentrations of these columns' bins, and 0 where none is given."""
    layout, k, names = binned.layout, binned.k, binned.partition.names
    user_prior = np.zeros((layout.n_rows, k))
    for name, given in columns.items():
        first, n_bins = layout.column_rows[names.index(name)], binned.partition.n_bins[name]
        subject = f"The bin_prior of column {name!r}"
        if not hasattr(given, "__len__") or len(given) != k:
            raise ValueError(f"{subject} must have a row for each of the {k} populations.")
        for j, row in enumerate(np.asarray(given) if hasattr(given, "shape") else given):
            if row is not None:
                new = concentrations(row, n_bins, subject, "bin")
                if user_prior[first, j] and (user_prior[first : first + n_bins, j] != new).any():
                    raise ValueError(f"Column {name!r} is tied to one that has another prior.")
                user_prior[first : first + n_bins, j] = new
    return user_prior


def concentrations(given: Any, size: int, subject: str, part: str) -> Floats:
    """(size,): the concentrations of one Dirichlet prior. `subject` and `part` are for messages.

    For two parts, `given` may also be the first one's beta distribution, or its fixed value.
    """
    if size == 2 and isinstance(given, Real) and 0 <= float(given) <= 1:
        return np.maximum(FIXED_CONCENTRATION * np.array([given, 1 - float(given)]), 0.5)
    try:
        values = np.array(_beta_parameters(given) or given, float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.shape != (size,) or not (np.isfinite(values) & (values > 0)).all():
        other = ", a beta distribution on 0 to 1, or a fixed value from 0 to 1" * (size == 2)
        hint = " For a measurement, fix its edges with `bins`." * (part == "bin")
        raise ValueError(
            f"{subject} must be {size} positive numbers, one for each {part}{other}; not "
            f"{given!r}.{hint}"
        )
    return values


def misread_pair(subject: str, first: float, second: float) -> str:
    """A message for two numbers that are not likely to be Beta parameters, with what to write.

    Beta(1 + n m, 1 + n (1 − m)) has the mode m, and Beta(n m, n (1 − m)) has the mean m.
    """
    sizes = np.geomspace(0.01, 1e6, 4000)

    def nearest(a: Floats, b: Floats, misfit: Floats) -> str:
        best = len(sizes) - 1 - np.abs(misfit)[::-1].argmin()
        return f"({a[best]:.4g}, {b[best]:.4g})"

    readings = []
    if second > 1:
        pair = f"({first * second:.4g}, {(1 - first) * second:.4g})"
        readings.append(f"For a mean of {first:g} that is worth {second:g} results, write {pair}.")
    else:
        a, b = 1 + sizes * first, 1 + sizes * (1 - first)
        side, tail = ("above", 0.05) if second < first else ("below", 0.95)
        misfit = betainc(a, b, second) - tail
        if misfit[0] * misfit[-1] < 0:
            pair = nearest(a, b, misfit)
            readings.append(
                f"For a mode of {first:g}, 95% sure to be {side} {second:g}, write {pair}."
            )
    if first < second <= 1:
        a, b = sizes * (first + second) / 2, sizes * (1 - (first + second) / 2)
        pair = nearest(a, b, betainc(a, b, second) - betainc(a, b, first) - 0.95)
        readings.append(f"For an interval that holds 95%, write {pair}.")
    given = f"({first:g}, {second:g})"
    cause = (
        f"{subject}, {given}, looks like an estimate and how sure it is, or like an interval. But "
        "a pair is read as Beta parameters: (18, 2) is as sure as 18 results in 20."
    )
    return " ".join([cause, *readings, f"For this very Beta, pass scipy.stats.beta{given}."])


def _beta_parameters(given: Any) -> tuple[float, float] | None:
    """The two parameters of SciPy's frozen beta or of PreliZ's, and None for anything else."""
    if type(given).__name__ == "Beta":
        return given.alpha, given.beta
    if getattr(getattr(given, "dist", None), "name", None) == "beta" and given.support() == (0, 1):
        named = dict(zip("ab", given.args, strict=False)) | given.kwds
        return named["a"], named["b"]
    return None


def _by_sample(given: Any, names: tuple[Hashable, ...], n_samples: int) -> dict[int, Any]:
    """The prior of the shares, by the number of each sample that has one."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        return dict.fromkeys(range(n_samples), given)
    if unknown := [name for name in given if name not in names]:
        known = f"They are {abridged(names)}" if names else "This fit has one"
        raise ValueError(f"weight_prior names the sample {abridged(unknown)}. {known}.")
    return {names.index(name): prior for name, prior in given.items()}
