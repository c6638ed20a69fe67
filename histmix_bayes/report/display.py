"""A fit in plain words, for a terminal and for Jupyter."""

import math
from collections import Counter, defaultdict
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from histmix_bayes.binning.constants import FIXED_CONCENTRATION
from histmix_bayes.binning.partition import Partition
from histmix_bayes.reading.clock import Clock
from histmix_bayes.reading.columns import listed
from histmix_bayes.report.verdict import verdict
from histmix_bayes.results.finding import MOST_LISTED
from histmix_bayes.results.record import Record
from histmix_bayes.results.setup import Setup
from histmix_bayes.tables.accuracy import accuracy
from histmix_bayes.tables.effects import effects
from histmix_bayes.tables.estimates import captioned
from histmix_bayes.tables.samples import between, overall
from histmix_bayes.tables.sequences import transitions
from histmix_bayes.tables.shares import difference, summary

_MOST_ROWS = 40


def report(fit: Record, prob: float = 0.95) -> str:
    """Give the text that `print` shows: what was fitted, the summary and the verdict.

    Parameters
    ----------
    prob : float
        The intervals' level.

    Returns
    -------
    str
    """
    parts = ["\n".join(describe(fit.setup))]
    for title, estimates in _tables(fit, prob).items():
        caption, table = captioned(estimates)
        if estimates.attrs["kind"] == "sensitivity":  # to fit in 80 columns; the verdict has them
            table = table.drop(columns=["ess", "r_hat"], errors="ignore")
        parts.append(f"{title or caption}\n{table.to_string(**_numbers(table))}")
    return "\n\n".join([*parts, "\n".join(verdict(fit))])


def as_html(fit: Record) -> str:
    """The same for Jupyter, with the alternative models' shares if there is a range."""

    def paragraph(lines: list[str]) -> str:
        first, *rest = map(escape, lines)
        return "<p>" + "<br>".join([f"<strong>{first}</strong>", *rest]) + "</p>"

    parts = [paragraph(describe(fit.setup))]
    for title, estimates in _tables(fit, 0.95).items():
        caption, table = captioned(estimates)
        parts += [paragraph([title or caption]), table.to_html(border=0, **_numbers(table))]
    parts.append(paragraph(verdict(fit)))
    if fit.repair is not None:
        models = fit.repair.candidates.to_html(border=0, float_format="{:.3g}".format)
        parts.append(f"<details><summary>The shares under each model</summary>{models}</details>")
    # These classes keep MathJax off the dollar signs in users' names.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _tables(fit: Record, prob: float) -> dict[str, pd.DataFrame]:
    """The printed tables, by their titles. The summary has none: its caption serves all."""
    setup, tables = fit.setup, {"": summary(fit, prob)}
    if len(setup.samples) > 2:
        tables["Among all rows:"] = overall(fit, prob)
    if len(setup.samples) > 2 and "alpha" in setup.label_model.shapes:
        tables["Between samples:"] = between(fit, prob)
    if setup.clock is not None:
        tables["Transitions:"] = transitions(fit, prob)
    if setup.tests:
        tables["Accuracy of the tests:"] = accuracy(fit, prob)
    if setup.covariates:
        baseline = setup.populations[bool(setup.tests)]
        tables[f"Log-odds against population {baseline}:"] = effects(fit, prob)
    if len(setup.samples) == 2:
        before, after = setup.samples
        tables[f"Shares in {after} minus those in {before}:"] = difference(fit, after, before, prob)
    return tables


def _numbers(table: pd.DataFrame) -> dict[str, Any]:
    """Three decimals, or as many as show two digits of the smallest standard deviation."""
    fixed = 1 / math.sqrt(FIXED_CONCENTRATION)  # above the sd of any value that the user fixed
    spreads = table["sd"][(table["sd"] > fixed) | (table["sd"].max() < 100 * fixed)]
    decimals = max(3, 1 - math.floor(math.log10(max(spreads.min(), 1e-9))))
    diagnostics = {"ess": "{:.0f}".format, "r_hat": "{:.3f}".format}
    return {
        "formatters": diagnostics,
        "float_format": f"{{:.{decimals}f}}".format,
        "max_rows": _MOST_ROWS,
    }


def describe(setup: Setup) -> list[str]:
    """What was fitted, a sentence a line."""
    partition = setup.partition
    samples = f" in {len(setup.samples):,} samples" if setup.samples else ""
    among = counted(setup.n_in_shares, setup.unit)
    if setup.labels_in_shares:
        among = f"all {among}"
    elif setup.n_labelled:
        among = f"the {counted(setup.n_in_shares, 'unlabelled individual')}"
    columns = counted(len(setup.categories), "column")
    lines = [
        f"Shares of {len(setup.populations)} populations among {among}{samples}, from {columns}",
        f"Bins used: {bins_used(partition)}.",
    ]
    if setup.clock is not None:
        lines.insert(1, sequences_used(setup.clock))
    tied = defaultdict(list)
    for name, histogram in zip(partition.names, partition.histogram_of, strict=True):
        tied[histogram].append(str(name))
    if groups := [listed(names, MOST_LISTED) for names in tied.values() if len(names) > 1]:
        lines.append(f"Tied to one distribution: {listed(groups, MOST_LISTED, '; ')}.")
    if setup.labels_in_shares:
        lines.append(f"The population of {setup.n_labelled:,} of them was given.")
    elif setup.n_labelled:
        lines.append(f"Another {setup.n_labelled:,} are labelled: they are not part of the shares.")
    descriptions = setup.label_model.description, setup.emission_model.description
    lines += [each.summary for each in descriptions if each.summary]
    if setup.design is not None:
        strata = f" in {setup.design[1]:,} strata" * (setup.design[1] > 1)
        lines.append(f"Intervals allow for a survey of {setup.design[0]:,.0f} units{strata}.")
    if setup.n_incomplete:
        lines.append(
            f"Missing values, in {setup.n_incomplete:,} of them, are taken as missing at random."
        )
    if setup.dropped:
        reasons = [f"{name} ({why})" for name, why in setup.dropped.items()]
        lines.append(f"Left out: {listed(reasons, MOST_LISTED)}.")
    return lines


def sequences_used(clock: Clock) -> str:
    """A sentence on the sequences and their times."""
    series = "one series" if clock.n_sequences == 1 else f"{clock.n_sequences:,} sequences"
    step = ""
    if clock.homogeneous and (clock.dates or clock.interval != 1):
        step = f", in steps of {clock.duration(clock.interval)}"
    if skipped := np.ptp(clock.steps) + 1 - len(clock.steps):
        step += f", with {counted(int(skipped), 'skipped step')} taken as missing"
    start = " from the start of each" * (clock.origin is None)
    return f"The rows form {series}, observed at {len(clock.steps):,} times{start}{step}."


def bins_used(partition: Partition) -> str:
    """Each column's number of bins; or of many columns, how many have each number."""
    n_bins = partition.n_bins
    if len(n_bins) <= MOST_LISTED:
        return ", ".join(f"{name} ({n})" for name, n in n_bins.items())
    sizes = Counter(n_bins.values()).most_common()
    return listed([f"{n} in {counted(times, 'column')}" for n, times in sizes], MOST_LISTED)


def counted(n: int, noun: str) -> str:
    """Such as "1 column" or "1,200 columns"."""
    return f"{n:,} {noun}{'s' * (n != 1)}"
