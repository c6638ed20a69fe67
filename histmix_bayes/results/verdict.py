"""Whether a fit can be trusted, in plain words."""

from collections.abc import Iterator

import numpy as np

from histmix_bayes.checks.shifts import Shifts
from histmix_bayes.model.sampling import LEAST_ESS, MOST_R_HAT, has_converged
from histmix_bayes.reading.columns import abridged
from histmix_bayes.reference.moves import TOGETHER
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
    if fit.names_in_doubt:
        yield "The labelled rows are too few to tell which population has which name. " + (
            "The intervals span both." if fit.kind == "sensitivity" else "They may be swapped."
        )
    if fit.setup.verified_by:
        yield (
            f"Rows were labelled because of their values in {abridged(fit.setup.verified_by)}, so "
            "the shares are among all rows, labelled or not. Pass `labels_in_shares=True` to "
            "confirm that, or False if the labelled rows are from elsewhere."
        )
    dependent = fit.dependence is not None and not fit.dependence.ok and not fit.setup.scored
    if fit.shifts is not None and not fit.shifts.ok:
        yield _shift(fit.shifts, fit.kind == "sensitivity", dependent)
    if fit.repair is not None:
        yield from fit.repair.notes
    elif fit.dependence is not None and dependent:
        yield fit.dependence.caution
    if apart := _isolated_samples(fit):
        yield (
            f"Some samples ({abridged(apart)}) have almost no population in common with the "
            "others, so the data cannot tell a change of shares from a shift of the sample."
        )


def _shift(shifts: Shifts, widened: bool, dependent: bool) -> str:
    sample, j, column, _ = next(shifts.table.itertuples(index=False))
    where = "in all columns together" if column == TOGETHER else f"in column {column!r}"
    if shifts.reference:
        found = (
            f"The classes are not the same in the labelled rows and the rest: {j} differs most, "
            f"{where}{f' of sample {sample!r}' * (len(shifts.samples) > 1)}. See `check()`. The "
            "classes may have moved; or a new one has appeared, which a larger k allows for; or "
            "rows were labelled because of their values, which needs `labels_in_shares=True`. "
        )
    else:
        found = (
            f"The populations are not the same in all samples: population {j} differs most, "
            f"{where}, between sample {sample!r} and the rest. See `check()`. "
        )
    return (
        found
        + "Dependent columns can cause this too. " * dependent
        + "A shift can pass for a change of shares, so the intervals "
        + ("also span fits of such samples alone." if widened else "may be wrong.")
    )


def _undetermined(fit: Record) -> Iterator[str]:
    overall = fit.setup.overall(fit.kinds["corrected"].shares)
    lower, upper = np.quantile(overall, [0.025, 0.975], axis=0)
    unlabelled = fit.setup.n_classes < len(lower)  # else each is known, however rare or alike
    doubts = {
        "may be absent, since the interval reaches 0": (lower <= 1e-12) & unlabelled,
        "cannot be told well from the rest": fit.overlap & (upper - lower > _WIDE) & unlabelled,
        "could have very different shares": upper - lower > _WIDEST_INTERVAL,
    }
    for doubt, applies in doubts.items():
        if names := [str(fit.setup.populations[j]) for j in np.flatnonzero(applies)]:
            yield f"population{'s' * (len(names) > 1)} {', '.join(names)} {doubt}"


def _isolated_samples(fit: Record) -> list[object]:
    if not fit.setup.samples or fit.setup.n_classes == len(fit.setup.populations):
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
    if not doubts:
        lines = [
            "No problem was found.",
            "The chains have converged, and the data determine the shares.",
        ]
        independent = fit.dependence is not None and fit.dependence.ok
        lines += ["No dependence between columns was found."] * independent
        if fit.shifts is not None:
            where = "the labelled rows and the rest" if fit.shifts.reference else "samples"
            lines.append(f"No shift between {where} was found.")
    if fit.setup.scored:
        lines.append("The labelled rows and a classifier's score stand in for independence.")
    if fit.kind == "sensitivity":
        return [*lines, "Each interval is a sensitivity range."]
    return [*lines, "The intervals are corrected for small samples."]
