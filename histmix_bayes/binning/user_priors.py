"""The priors that the user gave, as Dirichlet concentrations on a partition's bins."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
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
            f"{abridged(names)}. A column that is left out cannot have one. In a block, only "
            "the two tests of a dependent pair can, through `prevalence`."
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


def is_fixed(prior: Floats) -> NDArray[np.bool_]:
    """Whether concentrations, along the first axis, stand for a value that the user fixed."""
    return np.sum(prior, axis=0) > FIXED_CONCENTRATION / 2


def beta_prior(
    mode: float, *, above: float | None = None, below: float | None = None, prob: float = 0.95
) -> tuple[float, float]:
    """Give the Beta prior for a belief such as "most likely 0.9, and 95% sure above 0.6".

    Parameters
    ----------
    mode : float
        The most likely value, from 0 to 1.
    above, below : float
        One of these: a limit that the value is thought to exceed, or not to reach.
    prob : float
        How sure that is.

    Returns
    -------
    (a, b) : tuple of float
        The Beta parameters, for `sensitivity`, `specificity` or `weight_prior`.

    Notes
    -----
    Beta(1 + n m, 1 + n (1 − m)) has the mode m. The n that puts `prob` beyond the limit is found
    by root finding, and if there are two, the larger is taken. It is BetaBuster's definition.

    Examples
    --------
    >>> np.round(hb.beta_prior(0.9, above=0.6), 2).tolist()
    [8.3, 1.81]
    """
    if (above is None) == (below is None):
        raise ValueError("Give one limit, as in beta_prior(0.9, above=0.6) or `below=`.")
    side, limit = ("above", above) if below is None else ("below", below)
    if not all(isinstance(value, Real) for value in (mode, limit, prob)) or not (
        0 <= mode <= 1 and limit is not None and 0 < limit < 1 and 0 < prob < 1
    ):
        raise ValueError(
            f"mode, {side} and prob are proportions, such as 0.9, 0.6 and 0.95; not {mode!r}, "
            f"{limit!r} and {prob!r}."
        )
    if not (limit < mode if below is None else mode < limit):
        raise ValueError(f"The most likely value, {mode:g}, must itself be {side} {limit:g}.")
    if (pair := _with_mode(mode, limit, prob)) is None:
        raise ValueError(
            f"No Beta with the mode {mode:g} is {100 * prob:g}% sure to be {side} {limit:g}, and "
            "no surer. Give a limit that is nearer the mode, or a higher `prob`."
        )
    return pair


def _with_mode(mode: float, limit: float, prob: float) -> tuple[float, float] | None:
    """The Beta that has this mode, and `prob` on the mode's side of the limit."""
    ends = (0, limit) if mode < limit else (limit, 1)
    return _holding(prob, ends, mode, 1.0)


def _holding(
    prob: float, ends: tuple[float, float], centre: float, least: float
) -> tuple[float, float] | None:
    """The strongest Beta(least + n centre, least + n (1 − centre)) with `prob` between the ends."""

    def parameters(n: Any) -> tuple[Any, Any]:
        return least + n * centre, least + n * (1 - centre)

    def excess(n: Any) -> Any:
        return betainc(*parameters(n), ends[1]) - betainc(*parameters(n), ends[0]) - prob

    sizes = np.geomspace(1e-3, FIXED_CONCENTRATION / 10, 500)
    crossings = np.flatnonzero(np.diff(excess(sizes) > 0))
    return parameters(brentq(excess, *sizes[crossings[-1] :][:2])) if len(crossings) else None


def misread_pair(subject: str, first: float, second: float) -> str:
    """A message for two numbers that are not likely to be Beta parameters, with what to write."""
    readings: dict[str, tuple[float, float] | None] = {}
    if second > 1:
        reading = f"a mean of {first:g} that is worth {second:g} results"
        readings[reading] = first * second, (1 - first) * second
    else:
        side = "above" if second < first else "below"
        reading = f"a mode of {first:g}, 95% sure to be {side} {second:g}"
        readings[reading] = _with_mode(first, second, 0.95)
    if first < second <= 1:
        centre = (first + second) / 2
        readings["an interval that holds 95%"] = _holding(0.95, (first, second), centre, 0.0)
    given = f"({first:g}, {second:g})"
    cause = (
        f"{subject}, {given}, looks like an estimate and how sure it is, or like an interval. But "
        "a pair is read as Beta parameters: (18, 2) is as sure as 18 results in 20, and "
        "`beta_prior` finds them from a mode and a limit."
    )
    advice = [f"For {r}, write ({p[0]:.4g}, {p[1]:.4g})." for r, p in readings.items() if p]
    return " ".join([cause, *advice, f"For this very Beta, pass scipy.stats.beta{given}."])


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
