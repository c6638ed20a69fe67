"""The files that the command writes."""

import argparse
import os
from collections.abc import Callable
from itertools import combinations, product
from pathlib import Path
from typing import Any

import pandas as pd

from histmix_bayes.api.result import Fit
from histmix_bayes.reading.columns import read_numbers
from histmix_bayes.reading.sources import Source
from histmix_bayes.storage.atomic import replacing

_PLOTS: dict[str, Callable[[Fit, float], Any]] = {
    "shares.png": lambda fit, prob: fit.ellipsoid(prob).plot(),
    "populations.png": Fit.plot_populations,
}


def check_destinations(options: argparse.Namespace) -> None:
    """Refuses, before the fit, an output that would replace the input or could not be written."""
    files = [path for path in (options.save, options.memberships) if path is not None]
    folders = [path.parent for path in files]
    if options.plots is not None:
        files += [options.plots / name for name in _PLOTS]
        folders.append(options.plots if options.plots.exists() else options.plots.parent)
    inputs = [path for path in (options.file, options.labelled) if path is not None]
    for first, second in [*product(inputs, files), *combinations(files, 2)]:
        if _same_file(first, second):
            what = "the input" if any(first is path for path in inputs) else "another output"
            raise ValueError(f"Writing {second} would overwrite {what}. Choose another name.")
    for path in files:
        if path.exists() and not path.is_file():
            raise ValueError(f"Cannot write {path}: it exists, and is not an ordinary file.")
    for folder in folders:
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise ValueError(f"{folder} is not a folder that can be written to.")


def write_outputs(fit: Fit, table: pd.DataFrame, options: argparse.Namespace) -> None:
    if options.save is not None:
        fit.save(options.save)
    if options.memberships is not None:
        _write_memberships(fit, table, options.counts, options.memberships)
    if options.plots is not None:
        _write_plots(fit, options.plots, options.prob)


def _same_file(first: Path, second: Path) -> bool:
    first, second = first.expanduser().resolve(), second.expanduser().resolve()
    return first == second or (first.exists() and second.exists() and first.samefile(second))


def _write_memberships(fit: Fit, table: pd.DataFrame, counts: str | None, path: Path) -> None:
    table = rows = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    if counts is not None:  # a row of no individuals may hold a category that was never seen
        rows = table[read_numbers(Source(table)[counts]) != 0]
    # With its prefix, no user's label can start a spreadsheet formula.
    members = fit.predict_proba(rows).reindex(table.index).add_prefix("p_")
    with replacing(path) as temporary:
        members.to_csv(temporary, sep="\t" if path.suffix.lower() == ".tsv" else ",")


def _write_plots(fit: Fit, folder: Path, prob: float) -> None:
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    folder.mkdir(exist_ok=True)
    for name, draw in _PLOTS.items():
        draw(fit, prob)
        with replacing(folder / name) as temporary:
            plt.savefig(temporary, format="png", dpi=150)
        plt.close()
