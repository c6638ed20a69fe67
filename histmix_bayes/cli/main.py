"""`histmix fit FILE -k 3`: read a file, fit it, print the shares and save what was asked for."""

import argparse
import json
import re
import sys
import warnings
from collections.abc import Hashable, Sequence
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import pandas as pd

import histmix_bayes as hb
from histmix_bayes.cli.arguments import build_parser
from histmix_bayes.cli.files import read_file
from histmix_bayes.cli.outputs import check_destinations, write_outputs
from histmix_bayes.reading.columns import abridged


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command, and returns its exit status."""
    options = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings(record=True) as caught, redirect_stdout(sys.stderr):
            warnings.simplefilter("always", hb.TableWarning)
            fit = _run(options)
        for warning in caught:
            _tell("warning", warning.message)
        print(_as_json(fit, options.prob) if options.json else _printable(fit.report(options.prob)))
    except KeyboardInterrupt:
        return 130
    except (ValueError, OSError) as error:
        _tell("error", error)
        return 1
    except Exception as error:
        _tell("error", f"{type(error).__name__}: {error}")
        return 1
    return 0


def _run(options: argparse.Namespace) -> hb.Fit:
    if options.k is None and options.labels is None:
        raise ValueError("Give -k, the number of populations, or --labels.")
    for path in filter(None, (options.file, options.labelled)):
        if not path.is_file():
            raise ValueError(f"There is no file {path}.")
    check_destinations(options)
    read = partial(
        read_file,
        encoding=options.encoding,
        separator=options.separator,
        header=options.header,
        missing=options.missing,
        fewest_columns=3 if options.labels is None else 1,
    )
    table = read(options.file, sheet=options.sheet)
    excluded = _find(table, options.exclude)
    chosen = _find(table, options.columns) if options.columns else None
    rows = table.dropna(how="all").drop(columns=excluded)
    fit = (hb.fit if options.by is None else partial(hb.compare, by=options.by))(
        rows,
        options.k,
        options.bins,
        columns=chosen and [name for name in chosen if name not in excluded],
        counts=options.counts,
        labels=options.labels,
        labelled=options.labelled and read(options.labelled).dropna(how="all"),
        labels_in_shares=options.labels_in_shares,
        missing=_codes(rows, options.missing),
        tied=options.tied,
        repair=not options.no_repair,
        random_seed=options.seed,
        progressbar=sys.stderr.isatty(),
    )
    write_outputs(fit, table, options)
    return fit


def _find(table: pd.DataFrame, typed: Sequence[str]) -> list[Hashable]:
    """The columns named as `a b c` or as `a,b,c`."""
    known = {str(name): name for name in table.columns}
    names = [n for text in typed for n in ([text] if text in known else text.split(",")) if n]
    for name in names:
        if name.strip() not in known:
            raise ValueError(
                f"There is no column {name!r}. The columns are {abridged(list(known), 30)}."
            )
    return [known[name.strip()] for name in names]


def _codes(table: pd.DataFrame, typed: Sequence[str] | None) -> Any:
    """`-9` is a code of every column, `age=99` of one, and `age=` says that `age` has none."""
    everywhere = [text for text in typed or () if "=" not in text]
    own: dict[Hashable, list[str]] = dict.fromkeys(table if everywhere else (), everywhere)
    pairs = [text.rpartition("=") for text in typed or () if "=" in text]
    for column, _, code in pairs:
        own |= {name: [*own.get(name, ()), code] for name in _find(table, [column])}
    return own if pairs else typed


def _as_json(fit: hb.Fit, prob: float) -> str:
    setup, check = fit.setup, fit.dependence
    summary = fit.summary(prob).reset_index()
    report = {
        "kind": fit.kind,
        "prob": prob,
        "summary": json.loads(
            summary.to_json(orient="records", double_precision=15, date_format="iso")
        ),
        "notes": fit.notes,
        "n": setup.n_individuals,
        "n_in_shares": int(setup.sizes.sum()),
        "columns": [str(name) for name in setup.categories],
        "bins": {str(name): n for name, n in setup.partition.n_bins.items()},
        "dropped": {str(name): why for name, why in setup.dropped.items()},
        "dependent": [] if check is None else [list(map(str, pair)) for pair in check.dependent],
    }
    return json.dumps(report, indent=2)


def _printable(text: str) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _tell(kind: str, message: Any) -> None:
    """One line, in which the library's arguments are spelt as options."""
    line = re.sub(
        r"`(by|columns|labelled|labels|missing)=?`", r"--\1", " ".join(str(message).split())
    )
    line = line.replace("`labels_in_shares=True`", "--labels-in-shares")
    line = re.sub(
        r"missing=\[(.*?)\]", lambda m: f"--missing {m[1].replace(', ', ' ')}".strip(), line
    )
    print(f"histmix: {kind}: {line}", file=sys.stderr)
