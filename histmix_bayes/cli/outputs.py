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
from histmix_bayes.tables.sequences import clock_of


def write_outputs(fit: Fit, table: pd.DataFrame, options: argparse.Namespace) -> None:
    """Writes the files of --save, --memberships and --plots."""
    if options.save is not None:
        fit.save(options.save, data=options.save_rows)
    table = rows = table.set_axis(pd.RangeIndex(1, len(table) + 1, name="row"))
    if options.counts is not None:  # a row of no individuals may hold a category never seen
        rows = table[read_numbers(Source(table)[options.counts]) != 0]
    if getattr(options, "time", None) or getattr(options, "sequence", None):
        rows = rows.dropna(how="all")
    if options.memberships is not None:
        _write_memberships(fit, rows, table.index, options.memberships)
    if options.plots is not None:
        _write_plots(fit, rows, options.plots, plot_files(options), options.prob)


def _write_memberships(fit: Fit, rows: pd.DataFrame, index: pd.Index, path: Path) -> None:
    # With its prefix, no user's label can start a spreadsheet formula.
    probabilities = fit.predict_proba(rows).reindex(index).add_prefix("p_")
    with replacing(path) as temporary:
        probabilities.to_csv(temporary, sep="\t" if path.suffix.lower() == ".tsv" else ",")


def _write_plots(fit: Fit, rows: pd.DataFrame, folder: Path, names: list[str], prob: float) -> None:
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    folder.mkdir(exist_ok=True)
    plots: dict[str, Callable[[], Any]] = {
        "shares.png": fit.ellipsoid(prob).plot,
        "populations.png": lambda: fit.plot_populations(prob),
        "profiles.png": lambda: fit.plot_profiles(prob),
        "states.png": lambda: fit.plot_flows() if clock_of(fit).is_panel else fit.plot_states(rows),
        "bvm.png": lambda: fit.bvm().plot(prob=prob),
    }
    for name in names:
        plots[name]()
        with replacing(folder / name) as temporary:
            plt.savefig(temporary, format="png", dpi=150)
        plt.close()
