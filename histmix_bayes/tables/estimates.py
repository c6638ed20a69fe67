"""Draws as a table of means and equal-tailed intervals."""

from html import escape
from numbers import Real

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Floats
from histmix_bayes.results.draws import Kind
from histmix_bayes.results.setup import Setup

_KINDS = {
    "posterior": "posterior credible intervals, without correction",
    "corrected": "corrected credible intervals",
    "sensitivity": "sensitivity ranges",
}


class Estimates(pd.DataFrame):
    """A frame that is shown under a caption. A narrow terminal wraps it, and hides no column."""

    @property
    def _constructor(self) -> type["Estimates"]:
        return Estimates

    def __repr__(self) -> str:
        caption, table = captioned(self)
        with pd.option_context("display.max_columns", 20):
            return f"{caption}\n" * bool(caption) + repr(table)

    def _repr_html_(self) -> str | None:
        caption, table = captioned(self)
        html = table._repr_html_()
        return html and f"<p>{escape(caption)}</p>" * bool(caption) + html


def captioned(table: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """A sentence that says which intervals these are, and the table without that in its header.

    Where `attrs["shown"]` names a population, the other's rows are left out: they are 1 minus its.
    """
    plain, kind = pd.DataFrame(table), table.attrs.get("kind")
    if kind not in _KINDS or not str(table.columns.name).endswith(kind):
        return "", plain
    words = _KINDS["posterior" if table.attrs.get("exact") else kind]
    caption = f"Estimates with {100 * table.attrs['prob']:g}% {words}"
    if "sampling_lower" in table:
        caption += ", and intervals for sampling error alone"
    if (shown := table.attrs.get("shown")) is not None and "population" in table.index.names:
        populations = table.index.get_level_values("population")
        plain = plain[populations == shown] if len(set(populations)) > 1 else plain
    return f"{caption}:", plain.rename_axis(columns=None)


def figures(values: Floats) -> str:
    """Four significant digits each, so that a tiny share is not shown as zero."""
    return f"[{', '.join(f'{value:.4g}' for value in values)}]"


def require_prob(prob: float) -> None:
    """Refuse a level that is not strictly between 0 and 1."""
    if not isinstance(prob, Real) or not 0 < float(prob) < 1:
        raise ValueError(f"prob must lie between 0 and 1, such as 0.95, not {prob!r}.")


def interval(draws: Floats, prob: float = 0.95) -> Floats:
    """(2, ...): the ends of the equal-tailed interval of (m, ...) draws."""
    require_prob(prob)
    return np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)


def kind_of_estimate(kind: Kind) -> Kind:
    """The kind whose mean is this kind's estimate. A range widens, but moves no estimate."""
    return "corrected" if kind == "sensitivity" else kind


def summarise(
    estimate: Floats, draws: Floats, prob: float, kind: str, index: pd.Index | None = None
) -> pd.DataFrame:
    """`mean`, `sd`, `lower` and `upper` for each entry of an estimate, from (m, ...) draws."""
    draws = draws.reshape(len(draws), -1)
    lower, upper = interval(draws, prob)
    columns = {"mean": estimate.ravel(), "sd": draws.std(axis=0), "lower": lower, "upper": upper}
    return headed(Estimates(columns, index), prob, kind)


def of_prevalence(table: pd.DataFrame, setup: Setup) -> pd.DataFrame:
    """The table, marked so that several samples' prevalences are not repeated as "negative"."""
    if setup.tests and setup.samples:
        table.attrs["shown"] = setup.populations[0]
    return table


def headed(table: pd.DataFrame, prob: float, kind: str) -> pd.DataFrame:
    """The table, with the kind and the level in its header and its `attrs`."""
    table.columns.name, table.attrs = f"{100 * prob:g}% {kind}", {"kind": kind, "prob": prob}
    return table
