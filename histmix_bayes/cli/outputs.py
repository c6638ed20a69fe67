"""The files that the command writes."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from histmix_bayes.api.result import Fit
from histmix_bayes.cli.arguments import plot_files
from histmix_bayes.reading.columns import read_numbers
from histmix_bayes.reading.sources import Source
from histmix_bayes.storage.atomic import replacing


def write_outputs(fit: Fit, table: pd.DataFrame, options: argparse.Namespace) -> None:
    """Writes the files of --save, --memberships and --plots."""
    if options.save is not None:
        fit.save(options.save, data=options.save_rows)
    if options.memberships is not None:
        _write_memberships(fit, table, options.counts, options.memberships)
    if options.plots is not None:
        _write_plots(fit, options.plots, plot_files(options), options.prob)


def _write_memberships(fit: Fit, table: pd.DataFrame, counts: str | None, path: Path) -> None:
    table = rows = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    if counts is not None:  # a row of no individuals may hold a category that was never seen
        rows = table[read_numbers(Source(table)[counts]) != 0]
    # With its prefix, no user's label can start a spreadsheet formula.
    probabilities = fit.predict_proba(rows).reindex(table.index).add_prefix("p_")
    with replacing(path) as temporary:
        probabilities.to_csv(temporary, sep="\t" if path.suffix.lower() == ".tsv" else ",")


def _write_plots(fit: Fit, folder: Path, names: list[str], prob: float) -> None:
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    folder.mkdir(exist_ok=True)
    plots: dict[str, Callable[[], Any]] = {
        "shares.png": fit.ellipsoid(prob).plot,
        "populations.png": lambda: fit.plot_populations(prob),
        "profiles.png": lambda: fit.plot_profiles(prob),
        "bvm.png": lambda: fit.bvm().plot(prob=prob),
    }
    for name in names:
        plots[name]()
        with replacing(folder / name) as temporary:
            plt.savefig(temporary, format="png", dpi=150)
        plt.close()
