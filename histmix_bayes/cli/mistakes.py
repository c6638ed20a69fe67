"""Mistakes in the options that show without reading the table."""

import argparse
import os
from itertools import combinations, product
from pathlib import Path

from histmix_bayes.cli.arguments import plot_files
from histmix_bayes.limits import MAX_BINS, read_integer, read_k


def refuse_mistakes(options: argparse.Namespace) -> None:
    """Raises a ValueError for options that cannot work, before the slow imports and the fit."""
    if getattr(options, "k", None) is not None:
        read_k(options.k)
    elif options.command in ("fit", "hidden-markov") and options.labels is None:
        raise ValueError("Give -k, the number of populations, or --labels.")
    if options.bins != "auto":
        read_integer(options.bins, "--bins", 2, MAX_BINS)
    if options.save_rows and options.save is None:
        raise ValueError("--save-rows needs --save, with the file's name.")
    for path in filter(None, (options.file, options.labelled)):
        if not path.is_file():
            raise ValueError(f"There is no file {path}.")
    _check_destinations(options)


def _check_destinations(options: argparse.Namespace) -> None:
    """Refuses an output that would replace the input or could not be written."""
    files = [path for path in (options.save, options.memberships) if path is not None]
    folders = [path.parent for path in files]
    if options.plots is not None:
        files += [options.plots / name for name in plot_files(options)]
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


def _same_file(first: Path, second: Path) -> bool:
    first, second = first.expanduser().resolve(), second.expanduser().resolve()
    return first == second or (first.exists() and second.exists() and first.samefile(second))
