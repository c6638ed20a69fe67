"""Whether a fit can be trusted, in plain words."""

from collections.abc import Iterator

import numpy as np

from histmix_bayes.model.sampling import LEAST_ESS, MOST_R_HAT, has_converged
from histmix_bayes.reading.columns import abridged
from histmix_bayes.results.record import Record

_WIDE = 0.1  # enough rows make up for any overlap
_WIDEST_INTERVAL = 0.5
_NOTHING_IN_COMMON = 0.05


class FitWarning(UserWarning):
    """The fit has not converged, fails a check, or has shares that the data do not determine."""


def notes(fit: Record) -> Iterator[str]:
    """Reasons to doubt the fit."""
    ess, r_hat = (values[: len(fit.setup.sizes)] for values in fit.convergence)
    if not has_converged(ess, r_hat):
        yield (
            f"The chains have not converged: the weights have {ess.min():.0f} effective draws and "
            f"R-hat {r_hat.max():.3f}, where {LEAST_ESS:,} and at most {MOST_R_HAT} are wanted. "
            "Ask for more draws, or check that k is not too large."
        )
    if found := list(_undetermined(fit)):
        yield f"The weights are not determined by these data: {'; '.join(found)}."
    dependent = fit.dependence is not None and not fit.dependence.ok
    if fit.shifts is not None and not fit.shifts.ok:
        sample, j, column, _ = next(fit.shifts.table.itertuples(index=False))
        widened = fit.kind == "sensitivity"
        yield (
            f"The populations are not the same in all samples: population {j} differs most, "
            f"in column {column!r}, between sample {sample!r} and the rest. See `check()`. "
            + "Dependent columns can cause this too. " * dependent
            + "A shift can pass for a change of shares, so the intervals "
            + ("also span fits of such samples alone." if widened else "may be wrong.")
        )
    if fit.repair is not None:
        yield from fit.repair.notes
    elif fit.dependence is not None and dependent:
        yield fit.dependence.caution
    if apart := _isolated_samples(fit):
        yield (
            f"Some samples ({abridged(apart)}) have almost no population in common with the "
            "others, so the data cannot tell a change of shares from a shift of the sample."
        )


def _undetermined(fit: Record) -> Iterator[str]:
    overall = fit.setup.overall(fit.kinds["corrected"].shares)
    lower, upper = np.quantile(overall, [0.025, 0.975], axis=0)
    doubts = {
        "may be absent, since the interval reaches 0": lower <= 1e-12,
        "cannot be told well from the rest": fit.overlap & (upper - lower > _WIDE),
        "could have very different shares": upper - lower > _WIDEST_INTERVAL,
    }
    for doubt, applies in doubts.items():
        if names := [str(fit.setup.populations[j]) for j in np.flatnonzero(applies)]:
            yield f"population{'s' * (len(names) > 1)} {', '.join(names)} {doubt}"


def _isolated_samples(fit: Record) -> list[object]:
    if not fit.setup.samples:
        return []
    shares = fit.of_kind(None).estimate
    runner_up, highest = np.sort(shares, axis=0)[-2:]
    common = np.minimum(shares, np.where(shares == highest, runner_up, highest)).sum(axis=1)
    return [fit.setup.samples[s] for s in np.flatnonzero(common < _NOTHING_IN_COMMON)]


def verdict(fit: Record, doubts: tuple[str, ...]) -> list[str]:
    """Whether to trust the summary, and why, a sentence a line."""
    lines = ["Read with care.", *doubts] if doubts else []
    if fit.repair is not None:
        return [
            *(lines or ["Report the range, not only the mean."]),
            "Columns depend on each other within the populations (see check()).",
            f"The model in fit.model, with the bins above, is: {fit.repair.leading}.",
            "Each interval is a sensitivity range: it also spans the models in repair.candidates.",
        ]
    if fit.kind == "sensitivity":
        return [*lines, "Each interval is a sensitivity range."]
    if not doubts:
        lines = [
            "No problem was found.",
            "The chains have converged, and the data determine the shares.",
        ]
        lines += ["No dependence between columns was found."] * (fit.dependence is not None)
        lines += ["No shift between samples was found."] * (fit.shifts is not None)
    return [*lines, "The intervals are corrected for small samples."]
