"""Draws as a table of means and equal-tailed intervals."""

from numbers import Real

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Floats


class Estimates(pd.DataFrame):
    """A frame that a narrow terminal wraps, where pandas would hide the intervals."""

    @property
    def _constructor(self) -> type["Estimates"]:
        return Estimates

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", 20):
            return super().__repr__()


def figures(values: Floats) -> str:
    """Four significant digits each, so that a tiny share is not shown as zero."""
    return f"[{', '.join(f'{value:.4g}' for value in values)}]"


def require_prob(prob: float) -> None:
    if not isinstance(prob, Real) or not 0 < float(prob) < 1:
        raise ValueError(f"prob must lie between 0 and 1, such as 0.95, not {prob!r}.")


def summarise(
    estimate: Floats, draws: Floats, prob: float, kind: str, index: pd.Index | None = None
) -> pd.DataFrame:
    """A row for each entry of `estimate`, and of a draw."""
    require_prob(prob)
    draws = draws.reshape(len(draws), -1)
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    columns = {"mean": estimate.ravel(), "sd": draws.std(axis=0), "lower": lower, "upper": upper}
    return headed(Estimates(columns, index), prob, kind)


def headed(table: pd.DataFrame, prob: float, kind: str) -> pd.DataFrame:
    """The header and `attrs` name the kind and the level."""
    table.columns.name, table.attrs = f"{100 * prob:g}% {kind}", {"kind": kind, "prob": prob}
    return table
