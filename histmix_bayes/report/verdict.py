"""Whether a fit can be trusted, in plain words."""

import math
from collections.abc import Iterator

import numpy as np

from histmix_bayes.checks.shifts import Shifts
from histmix_bayes.kernels.separation import column_information
from histmix_bayes.reading.columns import abridged
from histmix_bayes.report.constants import LEAST_IN_COMMON, WIDE_INTERVAL
from histmix_bayes.report.latent_classes import latent_class_report
from histmix_bayes.results.record import Record
from histmix_bayes.sensitivity.constants import WIDEST_USEFUL
from histmix_bayes.tables.accuracy import rates_of
from histmix_bayes.tables.estimates import interval
from histmix_bayes.tables.priors import has_fixed_values, part_from_priors

_TRACK_RECORD = (
    "On 144 random real tasks of one sample each, the default 95% interval held 97% of the true "
    "shares."
)
_TRACK_RECORD_OF_A_REFERENCE = (
    "On 28 real tasks with a reference, the default 95% interval held 99% of the true shares; "
    "with another patient's cells as the reference, 94%."
)


def verdict(fit: Record) -> list[str]:
    """Whether to trust the summary, and why, a sentence a line."""
    doubts = list(notes(fit))
    if fit.is_descriptive:
        return [*(["Read with care.", *doubts] if doubts else []), *latent_class_report(fit)]
    lines = ["Read with care.", *doubts] if doubts else _headline(fit)
    if fit.setup.tests and not fit.setup.n_labelled and not any(fit.setup.tests.values()):
        lines.append('High readings are taken as positive. If low ones are, pass positive="low".')
    lines += [*_priors(fit), *_checked(fit, bool(doubts)), *_informative_columns(fit)]
    if fit.kind == "sensitivity":
        return [*lines, *_what_the_range_is(fit), *_ways_to_narrow_it(fit)]
    if fit.is_corrected:
        how = (
            "are corrected for small samples"
            if fit.setup.clock is None
            else "allow for some misfit"
        )
        return [*lines, f"The intervals {how}."]
    return [*lines, "The intervals are those of the exact posterior."]


def notes(fit: Record) -> Iterator[str]:
    """Reasons to doubt the fit. Each is given as a warning."""
    if not (convergence := fit.convergence_by_sample).ok:
        yield convergence.warning("the shares")
    if found := list(undetermined(fit)):
        yield f"The shares are not determined by these data: {'; '.join(found)}."
    for finding in fit.findings.values():
        if not (fit.is_descriptive and finding.is_misspecification):
            yield from finding.notes(fit)
    if not fit.is_descriptive:
        yield from _misspecification(fit)


def undetermined(fit: Record) -> Iterator[str]:
    """Signs that the data leave a share open, in the model's interval or in the reported one."""
    setup = fit.setup
    lower, upper = interval(setup.overall(fit.kinds["corrected"].shares))
    too_wide = np.ptp(interval(fit.of_kind(None).shares), axis=0) > WIDEST_USEFUL
    unlabelled = setup.n_classes < len(lower) and not setup.needs_priors
    overlap = fit.overlap & (upper - lower > WIDE_INTERVAL)
    samples = [name for name, wide in zip(setup.samples, too_wide, strict=False) if wide.any()]
    where = f" in {len(samples):,} of the samples ({abridged(samples)})" * bool(samples)
    doubts = {
        "may be absent, since the interval reaches 0": (lower <= 1e-12) & unlabelled,
        "cannot be told well from the rest": overlap & unlabelled,
        f"could have very different shares{where}": too_wide.any(axis=0),
    }
    for doubt, applies in doubts.items():
        repeated = bool(setup.tests) and applies.all()  # of a prevalence, as "negative"
        if names := [
            str(setup.populations[j]) for j in np.flatnonzero(applies[: 1 if repeated else None])
        ]:
            yield f"population{'s' * (len(names) > 1)} {', '.join(names)} {doubt}"


def _misspecification(fit: Record) -> Iterator[str]:
    """Signs that the fitted populations are not the real ones, other than the findings."""
    if fit.setup.tests and (reversed_tests := list(_reversed_tests(fit))):
        yield (
            f"{abridged(reversed_tests)} read positive more often in the negative population than "
            "in the positive one. Check the coding, and `positive=`."
        )
    if fit.repair is not None:
        yield from fit.repair.notes
    check = fit.dependence
    if check is not None and not check.ok and not fit.setup.scored and not _reselected(fit):
        yield check.caution
    if isolated := _isolated_samples(fit):
        yield (
            f"Some samples ({abridged(isolated)}) have almost no population in common with the "
            "others. The data cannot tell whether they hold other populations, or the same ones "
            "measured differently."
        )


def _reselected(fit: Record) -> bool:
    """Whether a failed check of independence led to a choice among other models."""
    return fit.repair is not None and fit.repair.reselected


def _reversed_tests(fit: Record) -> Iterator[object]:
    """The tests whose Youden index, averaged over the cut-offs, has its 95% interval below 0."""
    for name, rates in rates_of(fit, None, "posterior").items():
        youden = rates.youden.mean(axis=1) if rates.graded else rates.youden[:, -1]
        if interval(youden)[1] < 0:
            yield name


def _isolated_samples(fit: Record) -> list[object]:
    """The samples s for which Σⱼ min(θ[s, j], the highest θ[t, j] of another sample t) is small."""
    if not fit.setup.samples or fit.setup.n_classes == len(fit.setup.populations):
        return []
    shares = fit.of_kind(None).estimate
    second_highest = np.sort(shares, axis=0)[-2]
    common = np.minimum(shares, second_highest).sum(axis=1)
    return [fit.setup.samples[s] for s in np.flatnonzero(common < LEAST_IN_COMMON)]


def _headline(fit: Record) -> list[str]:
    """The first lines of a verdict that has no reason for doubt."""
    if fit.kind == "sensitivity":
        return ["Report the range, not only the mean."]
    shifts = fit.finding(Shifts)
    unchecked = shifts is not None and shifts.reference and not shifts.is_testable(fit.setup)
    if (
        unchecked
        or fit.setup.needs_priors
        or not (fit.dependence is None or fit.dependence.testable)
    ):
        return ["The shares rest on assumptions that could not be checked."]
    priors = "" if fit.setup.user_prior is None else " and your priors"
    return [
        "No problem was found.",
        f"The chains have converged, and the data{priors} determine the shares.",
    ]


def _priors(fit: Record) -> Iterator[str]:
    """How far the shares rest on the user's priors."""
    if fit.setup.user_prior is None:
        return
    if fit.setup.needs_priors:
        yield "Only your priors identify the shares: more rows would not correct a wrong prior."
    if has_fixed_values(fit.setup):
        yield "The values that you fixed are taken as exact."
    elif percent := round(100 * part_from_priors(fit)):
        yield f"Your priors carry about {percent}% of the weight in the shares; see plot_priors()."


def _checked(fit: Record, doubted: bool) -> Iterator[str]:
    """What the checks showed, beyond what the notes say."""
    for finding in fit.findings.values():
        yield from finding.remarks(fit)
    check = fit.dependence
    if fit.setup.scored:
        yield (
            "The columns need not be independent: they were reduced to the score of a classifier, "
            "trained on the labelled rows."
        )
    elif check is not None and not check.testable and len(check.columns) < 3:
        yield "Independence could not be checked: the check needs three columns."
    elif check is not None and not check.testable:
        yield (
            "Independence could not be checked: with so few columns and levels, the model fits "
            "any table."
        )
    elif check is not None and not check.ok and _reselected(fit):
        yield "Columns depend on each other within the populations (see check())."
    elif check is not None and check.ok and not doubted:
        yield "No dependence between columns was found."
    if (shifts := fit.finding(Shifts)) is not None and shifts.ok:
        where = "the labelled rows and the rest" if shifts.reference else "all samples"
        if shifts.is_testable(fit.setup):
            yield repr(shifts)
        else:
            yield f"Whether the populations are the same in {where} could not be checked."


def _informative_columns(fit: Record) -> Iterator[str]:
    """The fewest columns that have three quarters of all mutual information with the label."""
    partition = fit.original_partition
    shares, bins = np.split(fit.original_state, [len(fit.setup.sizes)])
    state = np.vstack([fit.setup.overall(shares), bins])
    information = column_information(partition.layout, state)
    order = np.argsort(-information, kind="stable")
    best = order[: 1 + np.searchsorted(information[order].cumsum(), 0.75 * information.sum())]
    if len(best) < len(order) > 2:
        names = abridged([partition.names[c] for c in best], 5)
        yield f"Telling the populations apart rests most on {names}."


def _what_the_range_is(fit: Record) -> Iterator[str]:
    """What the range allows for, and how often such ranges held the truth on real data."""
    repair = fit.repair
    if repair is not None and repair.replaced:
        yield f"The estimate, and fit.model, come from this model: {repair.leading}."
    yield "Each interval is a sensitivity range, not a credible interval."
    if repair is None or repair.weights is None:  # saved by a version that made it otherwise
        return
    allowed = [str(departure) for departure in dict.fromkeys(repair.departures)]
    if fit.setup.clock is not None:
        allowed.append("an error in the rate of moves between states")
    if repair.disputed is not None and repair.disputed.any():
        disputed = f"the {repair.disputed.sum():.0%} of rows that other clusterings"
        allowed.insert(0, f"misclassification of {disputed} assign differently")
    yield f"It allows for sampling error, and for {'; '.join(allowed)} (see repair.candidates)."
    if fit.setup.clock is not None:  # whose record is in the benchmarks
        return
    if not fit.setup.n_labelled:
        yield _TRACK_RECORD
    elif (shifts := fit.finding(Shifts)) and shifts.reference and not repair.reselected:
        yield _TRACK_RECORD_OF_A_REFERENCE


def _ways_to_narrow_it(fit: Record) -> Iterator[str]:
    """Advice, where the widest range is over half as wide again as sampling error alone.

    The labels of n random rows give a 95% interval of width 2 × 1.96 √(θ(1 − θ) / n). It is solved
    for n at half the range's width, and at the θ in the range that needs the most.
    """
    setup = fit.setup
    lower, upper = interval(setup.overall(fit.kinds["sensitivity"].shares))
    j = (upper - lower).argmax()
    share, width = np.clip(0.5, lower[j], upper[j]), upper[j] - lower[j]
    sampling_width = np.ptp(interval(setup.overall(fit.kinds["corrected"].shares))[:, j])
    if width <= 1.5 * sampling_width or setup.n_labelled:
        return
    rows = 10 * math.ceil(share * (1 - share) * (4 * 1.96 / width) ** 2 / 10)
    if rows < setup.n_individuals:
        yield (
            f"Knowing the true population of about {rows:,} random rows (`labels=`) would halve "
            "the widest range."
        )
    if not setup.tests and not fit.original_partition.is_cut:
        call = "`latent_classes`" if setup.clock is None else "`repair=False`"
        yield (
            "If the classes are only a description of these items, such as attitude types, "
            f"{call} gives the shares of the best-fitting model, with no range."
        )
