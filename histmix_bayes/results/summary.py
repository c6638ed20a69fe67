"""Draws as a table of means and equal-tailed intervals."""

from numbers import Real

import numpy as np
import pandas as pd

from histmix_bayes.kernels.layout import Floats


def require_prob(prob: float) -> None:
    if not isinstance(prob, Real) or not 0 < float(prob) < 1:
        raise ValueError(f"prob must lie between 0 and 1, such as 0.95, not {prob!r}.")


def summarise(draws: Floats, prob: float, kind: str, index: pd.Index) -> pd.DataFrame:
    """A row for each column of `draws`. The header and `attrs` name the kind and the level."""
    require_prob(prob)
    lower, upper = np.quantile(draws, [(1 - prob) / 2, (1 + prob) / 2], axis=0)
    columns = {"mean": draws.mean(axis=0), "sd": draws.std(axis=0), "lower": lower, "upper": upper}
    table = pd.DataFrame(columns, index).rename_axis(columns=f"{100 * prob:g}% {kind}")
    table.attrs = {"kind": kind, "prob": prob}
    return table
