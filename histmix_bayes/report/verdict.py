"""Whether a fit can be trusted, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from histmix_bayes.binning.constants import FIXED_CONCENTRATION
from histmix_bayes.checks.shifts import Shifts
from histmix_bayes.gibbs.convergence import Convergence
from histmix_bayes.kernels.separation import column_information
from histmix_bayes.reading.columns import abridged
from histmix_bayes.report.latent_classes import latent_class_report
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.repair import FIRST_FIT
from histmix_bayes.sensitivity.result import WIDEST_USEFUL
from histmix_bayes.tables.accuracy import rates_of
from histmix_bayes.tables.priors import part_from_priors

_WIDE = 0.1  # enough rows make up for any overlap
_NOTHING_IN_COMMON = 0.05
_TRACK_RECORD = (
    "On 144 random real tasks of one sample each, the default 95% interval held 97% of the true "
    "shares."
)
_TRACK_RECORD_OF_A_REFERENCE = (
    "On 28 real tasks with a reference, the default 95% interval held 99% of the true shares; "
    "with another patient's cells as the reference, 94%."
)


def notes(fit: Record) -> Iterator[str]:
    """Reasons to doubt the fit."""
    ess, r_hat = (values[: len(fit.setup.sizes)] for values in fit.convergence)
    if not (convergence := Convergence(ess, r_hat)).ok:
        yield convergence.warning("the shares")
    if found := list(undetermined(fit)):
        yield f"The shares are not determined by these data: {'; '.join(found)}."
    descriptive = fit.fit_statistics is not None  # latent classes claim no more than to describe
    for finding in fit.findings.values():
        if not (descriptive and finding.is_misspecification):
            yield from finding.notes(fit)
    if not descriptive:
        yield from _misspecification(fit)


def _misspecification(fit: Record) -> Iterator[str]:
    """Signs in the draws themselves that the fitted populations are not the real ones."""
    if fit.setup.tests and (backwards := list(_backwards(fit))):
        yield (
            f"{abridged(backwards)} read positive more often in the negative population than in "
            "the positive one. Check the coding, and `positive=`."
        )
    if fit.repair is not None:
        yield from fit.repair.notes
    check = fit.dependence
    if check is not None and not check.ok and not fit.setup.scored and not _repaired(fit):
        yield check.caution
    if apart := _isolated_samples(fit):
        yield (
            f"Some samples ({abridged(apart)}) have almost no population in common with the "
            "others, so the data cannot tell a change of shares from a shift of the sample."
        )


def _repaired(fit: Record) -> bool:
    """Whether the model was selected among candidates for dependent columns."""
    return fit.repair is not None and fit.repair.reselected


def _backwards(fit: Record) -> Iterator[object]:
    for name, rates in rates_of(fit, None, "posterior").items():
        youden = rates.youden[:, 0 if rates.graded else -1 :].mean(axis=1)
        if (youden < 0).mean() > 0.975:
            yield name


def undetermined(fit: Record) -> Iterator[str]:
    """Signs that the data leave a share open, in the model's interval or in the reported one."""
    setup = fit.setup
    lower, upper = np.quantile(setup.overall(fit.kinds["corrected"].shares), [0.025, 0.975], axis=0)
    wide = np.ptp(np.quantile(fit.of_kind(None).shares, [0.025, 0.975], 0), axis=0) > WIDEST_USEFUL
    unlabelled = setup.n_classes < len(lower) and not setup.needs_priors
    samples = [name for name, own in zip(setup.samples, wide, strict=False) if own.any()]
    where = f" in {len(samples):,} of the samples ({abridged(samples)})" * bool(samples)
    doubts = {
        "may be absent, since the interval reaches 0": (lower <= 1e-12) & unlabelled,
        "cannot be told well from the rest": fit.overlap & (upper - lower > _WIDE) & unlabelled,
        f"could have very different shares{where}": wide.any(axis=0),
    }
    for doubt, applies in doubts.items():
        if names := [str(setup.populations[j]) for j in np.flatnonzero(applies)]:
            yield f"population{'s' * (len(names) > 1)} {', '.join(names)} {doubt}"


def _isolated_samples(fit: Record) -> list[object]:
    if not fit.setup.samples or fit.setup.n_classes == len(fit.setup.populations):
        return []
    shares = fit.of_kind(None).estimate
    runner_up, highest = np.sort(shares, axis=0)[-2:]
    common = np.minimum(shares, np.where(shares == highest, runner_up, highest)).sum(axis=1)
    return [fit.setup.samples[s] for s in np.flatnonzero(common < _NOTHING_IN_COMMON)]


def verdict(fit: Record) -> list[str]:
    """Whether to trust the summary, and why, a sentence a line."""
    doubts = list(notes(fit))
    if fit.is_descriptive:
        return [*["Read with care."] * bool(doubts), *doubts, *latent_class_report(fit)]
    ranged = fit.kind == "sensitivity"
    if doubts:
        lines = ["Read with care.", *doubts]
    elif ranged:
        lines = ["Report the range, not only the mean."]
    elif fit.setup.needs_priors or not (fit.dependence is None or fit.dependence.testable):
        lines = ["The shares rest on assumptions that could not be checked."]
    else:
        given = "" if fit.setup.user_prior is None else " and your priors"
        lines = [
            "No problem was found.",
            f"The chains have converged, and the data{given} determine the shares.",
        ]
    if fit.setup.tests and not fit.setup.n_labelled and not any(fit.setup.tests.values()):
        lines.append('High readings are taken as positive. If low ones are, pass positive="low".')
    lines += [*_priors(fit), *_checked(fit, bool(doubts)), *_drivers(fit)]
    if not ranged:
        exact = np.array_equal(fit.kinds["corrected"].shares, fit.kinds["posterior"].shares)
        return [
            *lines,
            "The intervals are the exact posterior's."
            if exact
            else "The intervals are corrected for small samples.",
        ]
    return [*lines, *_what_the_range_is(fit), *_ways_to_narrow_it(fit)]


def _what_the_range_is(fit: Record) -> Iterator[str]:
    if (repair := fit.repair) is None:
        yield "Each interval is a sensitivity range."
        return
    if _repaired(fit) and repair.leading != FIRST_FIT:
        yield f"The model in fit.model, with the bins above, is: {repair.leading}."
    models = repair.candidates.iloc[1:].dropna(subset="weight" if _repaired(fit) else [])
    allowed = list(dict.fromkeys(name.partition(" (")[0] for name in models.index))
    if repair.disputed is not None:
        allowed.insert(0, f"the {repair.disputed.sum():.0%} of rows that other clusterings dispute")
    yield (
        "Each interval is a sensitivity range, not a credible interval. Beside sampling error, it "
        f"allows for {'; '.join(allowed) or 'other models'} (see repair.candidates)."
    )
    if repair.weights is None:  # saved by a version whose range was another
        return
    if not fit.setup.n_labelled:
        yield _TRACK_RECORD
    elif (shifts := fit.finding(Shifts)) and shifts.reference and not _repaired(fit):
        yield _TRACK_RECORD_OF_A_REFERENCE


def _priors(fit: Record) -> Iterator[str]:
    if fit.setup.needs_priors:
        yield "Only your priors identify the shares: no number of rows would correct a wrong one."
    if fit.setup.user_prior is not None and fit.setup.user_prior.max() > FIXED_CONCENTRATION / 4:
        yield "The values that you fixed are taken as exact."
    elif fit.setup.user_prior is not None and (part := part_from_priors(fit)) > 0.005:
        yield f"Your priors carry about {part:.0%} of the weight in the shares; see plot_priors()."


def _checked(fit: Record, doubted: bool) -> Iterator[str]:
    """What the checks showed, beyond what the notes say."""
    check = fit.dependence
    if fit.setup.scored:
        yield "The labelled rows and a classifier's score stand in for independence."
    elif check is not None and not check.testable and len(check.columns) < 3:
        yield "Independence could not be checked: the check needs three columns."
    elif check is not None and not check.testable:
        yield "Independence could not be checked: so few columns and levels fit any table."
    elif check is not None and not check.ok and _repaired(fit):
        yield "Columns depend on each other within the populations (see check())."
    elif check is not None and check.ok and not doubted:
        yield "No dependence between columns was found."
    if (shifts := fit.finding(Shifts)) is None or not shifts.ok:
        return
    if shifts.reference and not shifts.is_testable(fit.setup):
        yield "Whether the classes have moved since they were labelled could not be checked."
    elif shifts.reference:
        yield "No shift between the labelled rows and the rest was found."
    elif shifts.is_testable(fit.setup):
        yield "No shift between samples was found."
    else:
        yield "Whether the populations are the same in all samples could not be checked."


def _drivers(fit: Record) -> Iterator[str]:
    """The fewest columns that hold most of what single columns tell of the populations."""
    partition, (shares, bins) = (
        fit.margins or fit.setup.partition,
        np.split(fit.original_state, [len(fit.setup.sizes)]),
    )
    told = column_information(partition.layout, np.vstack([fit.setup.overall(shares), bins]))
    order = np.argsort(-told, kind="stable")
    most = order[: 1 + np.searchsorted(told[order].cumsum(), 0.75 * told.sum())]
    if len(most) < len(told) > 2:
        yield f"The split rests most on {abridged([partition.names[c] for c in most], 5)}."


def _ways_to_narrow_it(fit: Record) -> Iterator[str]:
    """As many verified rows as halve the range by counting alone; or another question."""
    ranges, own = (
        fit.setup.overall(fit.kinds[kind].shares) for kind in ("sensitivity", "corrected")
    )
    (lower, upper), alone = (np.quantile(a, [0.025, 0.975], axis=0) for a in (ranges, own))
    j = (upper - lower).argmax()
    share, width = np.clip(0.5, lower[j], upper[j]), upper[j] - lower[j]
    rows = 10 * math.ceil(share * (1 - share) * (4 * 1.96 / width) ** 2 / 10)
    if width <= 1.5 * np.ptp(alone[:, j]) or fit.setup.n_labelled:
        return
    if rows < fit.setup.n_individuals:
        yield f"The true `labels` of about {rows:,} random rows would halve the widest range."
    if not fit.setup.tests and not (fit.margins or fit.setup.partition).is_cut:
        yield (
            "If the classes are only a description of these items, such as attitude types, "
            "`latent_classes` gives the shares of the best-fitting model, with no range."
        )
