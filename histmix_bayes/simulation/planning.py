"""The number of rows at which fits of simulated studies report intervals of a given half-width."""

import math
import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from histmix_bayes.api.compare import compare
from histmix_bayes.api.fit import fit
from histmix_bayes.api.prevalence import prevalence
from histmix_bayes.api.result import Fit
from histmix_bayes.kernels.layout import TINY
from histmix_bayes.reading.cautions import TableWarning
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.warning import FitWarning, warn
from histmix_bayes.simulation.constants import (
    FEWEST_FITS,
    FEWEST_ROWS,
    LONGEST_STEP,
    MOST_FITS,
    MOST_ROWS,
    MOST_STEPS,
    PRECISION,
    USUAL_ROWS,
)


class Trial(NamedTuple):
    """What the fits of studies of one size reported."""

    n: int
    half_width: float  # the geometric mean over the studies
    needs_priors: bool  # to identify the shares
    mostly_range: bool  # whether a sensitivity range adds more variance than sampling error has


@dataclass(frozen=True)
class Study:
    """How a study's rows are drawn and fitted, and which of its intervals are to be how narrow."""

    draw: Callable[[int, np.random.Generator], pd.DataFrame | Mapping[Hashable, pd.DataFrame]]
    n_samples: int
    has_tests: bool  # whether it is fitted by `prevalence`, and not by `fit` or `compare`
    k: int
    options: Mapping[str, Any]
    accuracy: tuple[Hashable, str] | None  # a row of `Fit.accuracy`; or else all the shares
    prob: float
    margin: float

    def fitted(self, n: int, rng: np.random.Generator) -> Fit | None:
        """The fit of a study of n rows a sample, or None if so few rows cannot be fitted."""
        data = self.draw(n, rng)
        call: Callable[..., Fit] = compare if isinstance(data, Mapping) else fit
        call = prevalence if self.has_tests else partial(call, k=self.k)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", FitWarning)
            warnings.simplefilter("ignore", TableWarning)
            try:
                return call(data, random_seed=rng, progressbar=False, **self.options)
            except ValueError:
                if n * self.n_samples >= USUAL_ROWS:
                    raise
                return None  # as when a test happens never to be positive

    def half_width(self, result: Fit | None, kind: Kind | None = None) -> float:
        """Half the length of the widest interval for the target; by default the reported one."""
        if result is None:
            return 0.5
        if self.accuracy is None:
            table = result.summary(self.prob, kind=kind)
        elif self.accuracy in (rows := (table := result.accuracy(self.prob, kind)).index.tolist()):
            table = table.loc[[self.accuracy]]
        else:
            raise ValueError(f"accuracy must be one of {abridged(rows)}, not {self.accuracy!r}.")
        return float((table["upper"] - table["lower"]).max() / 2) + TINY

    def trial(self, n: int, rng: np.random.Generator) -> Trial:
        """Fits studies of this size, until the half-width is precise or plainly not the margin."""
        logs, widenings, needs_priors = [], [], False
        for count in range(1, MOST_FITS + 1):
            if (result := self.fitted(n, rng)) is not None:
                needs_priors = result.setup.needs_priors
            reported = self.half_width(result)
            logs.append(math.log(reported / self.margin))
            widenings.append(reported / self.half_width(result, "corrected"))
            if count >= FEWEST_FITS:
                error = np.std(logs, ddof=1) / math.sqrt(count)
                if error < max(PRECISION, abs(np.mean(logs)) / 3):
                    break
        mostly_range = bool(np.median(widenings) ** 2 > 2)
        return Trial(n, self.margin * math.exp(np.mean(logs)), needs_priors, mostly_range)


def planned_rows(
    study: Study, formula: int | None, rng: np.random.Generator, advance: Callable[[float], None]
) -> int:
    """The rows in each sample for the study's margin. `formula` is the large-sample answer, if any.

    If only the sensitivity range is too wide, it warns and gives the rows for the model's interval.
    """
    n, trials = _search(study, formula, rng, advance)
    if n is not None:
        return n
    first, last, each = trials[0], trials[-1], " in each sample" * (study.n_samples > 1)
    found = f"about ±{last.half_width:.2g} with {last.n:,} rows{each}"
    if first is not last:
        found = f"about ±{first.half_width:.2g} with {first.n:,} rows{each}, and still {found}"
    wanted, remedy = f"±{study.margin:g}", "another test, or rows whose status is verified"
    if last.needs_priors and not last.mostly_range:
        raise ValueError(
            f"More rows will not give {wanted}: the interval is {found}. Only the priors identify "
            f"the shares, and rows do not narrow those. It takes stronger priors, {remedy}."
        )
    if not last.mostly_range:
        raise ValueError(
            f"More rows will not give {wanted}: the interval is {found}. This design hardly "
            f"identifies it. It takes samples whose shares differ more, priors, {remedy}."
        )
    n = planned_rows(
        replace(study, options={**study.options, "repair": False}), formula, rng, advance
    )
    warn(
        f"A default fit will not give {wanted}: its sensitivity range is {found}. Most of that is "
        "not sampling error: it allows for departures from the model, such as dependent tests, "
        f"that this design cannot rule out. The {n:,} rows{each} that are returned give {wanted} "
        "only with `repair=False`, which takes the model as true. A narrower range takes "
        f"{remedy} (`labels=`)."
    )
    return n


def _search(
    study: Study, formula: int | None, rng: np.random.Generator, advance: Callable[[float], None]
) -> tuple[int | None, list[Trial]]:
    """The size, or None if the margin is out of reach; and the sizes that were tried.

    It is the secant method on log half-width against log size.
    """
    fewest, usual, most = (
        math.ceil(rows / study.n_samples) for rows in (FEWEST_ROWS, USUAL_ROWS, MOST_ROWS)
    )
    n, trials = max(min(formula or usual, most // 4), fewest), []
    for _ in range(MOST_STEPS):
        trials.append(last := study.trial(n, rng))
        advance(1 / MOST_STEPS)
        excess = math.log(last.half_width / study.margin)
        if excess > 2 * PRECISION and _has_levelled_off(trials, study.margin, most):
            return None, trials
        rate = 0.5 if n == most else _rate(trials)
        wanted = n * math.exp(excess / rate)
        if abs(excess) < 4 * PRECISION or (n == most and excess > 0) or n == fewest > wanted:
            break
        step = np.clip(excess / rate, -LONGEST_STEP, LONGEST_STEP)
        wanted = n = int(np.clip(n * math.exp(step), fewest, most))
    if formula and abs(math.log(wanted / formula)) < 4 * PRECISION:
        return formula, trials  # the fits bear it out, and it has no Monte Carlo error
    return max(math.ceil(wanted), fewest), trials


def _earlier(trials: list[Trial]) -> Trial | None:
    """The trial nearest in size to the last one, among those far enough from it to give a slope."""
    distances = {trial: abs(math.log2(trial.n / trials[-1].n)) for trial in trials}
    return min((t for t in trials if distances[t] >= 1), key=distances.__getitem__, default=None)


def _rate(trials: list[Trial]) -> float:
    """The r with which the half-width falls as n⁻ʳ near the last size. Sampling error has ½."""
    if (other := _earlier(trials)) is None:
        return 0.5
    fall = math.log(other.half_width / trials[-1].half_width)
    return float(np.clip(fall / math.log(trials[-1].n / other.n), 0.125, 1))


def _has_levelled_off(trials: list[Trial], margin: float, most: int) -> bool:
    """Whether the half-width, written as √(a + b/n), has a floor √a that is above the margin.

    That is judged only at the largest size, since a weak design's interval is slow to start
    falling. Where only priors identify the shares there is known to be a floor, so it is judged at
    once; and large fits are slow there. A range falls by no known law, so it is never extrapolated.
    """
    last, other = trials[-1], _earlier(trials)
    if other is None or other.n > last.n or not (last.needs_priors or last.n == most):
        return False
    floor = (last.n * last.half_width**2 - other.n * other.half_width**2) / (last.n - other.n)
    return (last.mostly_range and last.n == most) or floor > max(margin**2, last.half_width**2 / 2)
