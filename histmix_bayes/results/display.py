"""A fit in plain words, for a terminal and for Jupyter."""

from collections import Counter, defaultdict
from html import escape
from typing import TYPE_CHECKING, Any

from histmix_bayes.binning.partition import Partition
from histmix_bayes.results.setup import Setup

if TYPE_CHECKING:
    from histmix_bayes.results.fit import Fit

_MOST_NAMES = 8
_CORRECTED = "The intervals are corrected for small samples."
_NUMBERS: dict[str, Any] = {"formatters": {"ess": "{:.0f}".format}, "float_format": "{:.3f}".format}


def as_text(self: "Fit", prob: float = 0.95) -> str:
    table = self.summary(prob).to_string(**_NUMBERS)
    return "\n".join([*describe(self.setup), "", table, "", *verdict(self)])


def as_html(self: "Fit") -> str:
    def paragraph(lines: list[str]) -> str:
        first, *rest = map(escape, lines)
        return "<p>" + "<br>".join([f"<strong>{first}</strong>", *rest]) + "</p>"

    parts = [
        paragraph(describe(self.setup)),
        self.summary().to_html(border=0, **_NUMBERS),
        paragraph(verdict(self)),
    ]
    if self.repair is not None:
        candidates = self.repair.candidates.to_html(border=0, **_NUMBERS)
        parts.append(f"<details><summary>Each candidate's shares</summary>{candidates}</details>")
    # These classes keep MathJax off the dollar signs in users' names.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def describe(setup: Setup) -> list[str]:
    """What was fitted, a sentence a line."""
    partition = setup.partition
    lines = [
        f"Shares of {len(setup.populations)} populations among {setup.n_individuals:,} "
        f"individuals, from {len(setup.categories):,} columns",
        f"Bins used: {_bins_used(partition)}.",
    ]
    tied = defaultdict(list)
    for name, histogram in zip(partition.names, partition.histogram_of, strict=True):
        tied[histogram].append(str(name))
    if groups := [_listed(names) for names in tied.values() if len(names) > 1]:
        lines.append(f"Tied to one distribution: {_listed(groups, '; ')}.")
    if setup.n_labelled:
        lines.append(f"The population of {setup.n_labelled:,} of them was given.")
    if setup.n_incomplete:
        lines.append(
            f"Missing values, in {setup.n_incomplete:,} of them, are taken as missing at random."
        )
    if setup.dropped:
        reasons = [f"{name} ({why.partition(';')[0]})" for name, why in setup.dropped.items()]
        lines.append(f"Left out: {_listed(reasons)}.")
    return lines


def verdict(fit: "Fit") -> list[str]:
    """Whether to trust the table, and why."""
    if fit.repair is not None:
        return [
            "Read with care." if fit.notes else "Report the range, not only the mean.",
            *fit.notes,
            "Columns depend on each other within the populations (see check()), so the models in "
            "repair.candidates were tried.",
            "Each interval is a sensitivity range: it adds their disagreement to the sampling "
            "error.",
            f"The bins above, model, idata, bvm() and predictions belong to: {fit.repair.leading}.",
        ]
    if fit.notes:
        return ["Read with care.", *fit.notes, _CORRECTED]
    checked = "" if fit.dependence is None else " No dependence between columns was found."
    return [
        "No problem was found.",
        f"The chains have converged, and the data determine the shares.{checked}",
        _CORRECTED,
    ]


def _bins_used(partition: Partition) -> str:
    n_bins = partition.n_bins
    if len(n_bins) <= _MOST_NAMES:
        return ", ".join(f"{name} ({n})" for name, n in n_bins.items())
    sizes = Counter(n_bins.values()).most_common()
    return _listed([f"{n} in {times:,} column{'s' * (times > 1)}" for n, times in sizes])


def _listed(items: list[str], separator: str = ", ") -> str:
    more = f" and {len(items) - _MOST_NAMES:,} more" if len(items) > _MOST_NAMES else ""
    return separator.join(items[:_MOST_NAMES]) + more
