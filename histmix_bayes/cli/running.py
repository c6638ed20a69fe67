"""From the options to a fit, its files and its report."""

import argparse
import json
import sys
import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import pandas as pd

import histmix_bayes as hb
from histmix_bayes.checks.sequences import SequenceCheck
from histmix_bayes.cli.files import read_file
from histmix_bayes.cli.outputs import write_outputs
from histmix_bayes.reading.columns import abridged
from histmix_bayes.tables.covariances import covariance_draws
from histmix_bayes.tables.estimates import captioned
from histmix_bayes.tables.outcome import Outcome


def report_of(options: argparse.Namespace) -> str:
    """Fits, saves what was asked for, and returns what to print."""
    warnings.simplefilter("always", hb.TableWarning)
    return (_as_json if options.json else _as_text)(*_fitted(options), options)


def _fitted(options: argparse.Namespace) -> tuple[hb.Fit, Outcome | None]:
    """Reads the file, makes the subcommand's call, and writes the files that were asked for."""
    tests, in_order = (options.command == name for name in ("prevalence", "hidden-markov"))
    read = partial(
        read_file,
        encoding=options.encoding,
        separator=options.separator,
        header=options.header,
        missing=options.missing,
        fewest_columns=1 if tests or in_order or options.labels or options.by else 3,
    )
    table = read(options.file, sheet=options.sheet)
    excluded = _find(table, options.exclude)
    chosen = _find(table, options.columns) if options.columns else None
    # In a series that has only its rows' order, an empty row is a skipped time.
    is_bare_series = in_order and options.time is None and options.sequence is None
    rows = (table if is_bare_series else table.dropna(how="all")).drop(columns=excluded)
    if options.outcome is not None:
        excluded += _find(rows, [options.outcome])
    design = ("covariates", "survey_weights", "clusters", "strata")
    if in_order:
        call: Callable[..., hb.Fit] = partial(
            hb.hidden_markov,
            k=options.k,
            sequence=options.sequence,
            time=options.time,
            homogeneous=options.homogeneous,
            labels=options.labels,
            repair=not options.no_repair,
        )
    elif options.command == "latent-classes":
        call = partial(hb.latent_classes, k=options.k, by=options.by)
    else:
        model = hb.fit if options.by is None else partial(hb.compare, by=options.by)
        call = partial(
            _for_tests(rows, options) if tests else partial(model, k=options.k),
            labels=options.labels,
            labelled=options.labelled and read(options.labelled).dropna(how="all"),
            labels_in_shares=options.labels_in_shares,
            repair=not options.no_repair,
        )
    missing = fitted_codes = _codes(rows, options.missing)
    if isinstance(missing, dict):
        fitted_codes = {name: codes for name, codes in missing.items() if name not in excluded}
    fit = call(
        rows.drop(columns=excluded, errors="ignore"),
        bins=options.bins,
        columns=chosen and [name for name in chosen if name not in excluded],
        counts=options.counts,
        missing=fitted_codes,
        tied=options.tied,
        blocks=[_find(rows, [group]) for group in options.blocks] or None,
        random_seed=options.seed,
        progressbar=sys.stderr.isatty(),
        **{name: getattr(options, name) for name in design if name in options},
    )
    write_outputs(fit, table, options)
    return fit, options.outcome and fit.outcome(rows, excluded[-1], missing=missing)


def _for_tests(table: pd.DataFrame, options: argparse.Namespace) -> Callable[..., hb.Fit]:
    """`prevalence` with the tests' options. `--positive 2` is for all tests, `xray=2` for one."""
    for_all, by_test = _split_by_column(table, options.positive)
    if len(for_all) + bool(by_test) > 1:
        raise ValueError("--positive takes one value for all tests, or else TEST=VALUE for each.")
    named = {name: values if len(values) > 1 else values[0] for name, values in by_test.items()}
    return partial(
        hb.prevalence,
        by=options.by,
        sensitivity={_find(table, [name])[0]: prior for name, prior in options.sensitivity},
        specificity={_find(table, [name])[0]: prior for name, prior in options.specificity},
        weight_prior=options.weight_prior,
        positive=named or next(iter(for_all), None),
    )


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
    for_all, by_column = _split_by_column(table, typed or ())
    if not by_column:
        return typed
    return {n: for_all + by_column.get(n, []) for n in table if for_all or n in by_column}


def _split_by_column(
    table: pd.DataFrame, typed: Sequence[str]
) -> tuple[list[str], dict[Hashable, list[str]]]:
    """The values typed alone, and those typed as COLUMN=VALUE under each column."""
    by_column: dict[Hashable, list[str]] = {}
    for column, _, value in (text.rpartition("=") for text in typed if "=" in text):
        for name in _find(table, [column]):
            by_column.setdefault(name, []).append(value)
    return [text for text in typed if "=" not in text], by_column


def _further_tables(fit: hb.Fit, prob: float) -> dict[str, pd.DataFrame]:
    """The tables of dependent tests or of a hidden Markov model, by the names of their methods."""
    if fit.setup.tests and covariance_draws(fit, fit.kind):
        return {"covariances": fit.covariances(prob)}
    if (clock := fit.setup.clock) is None:
        return {}
    names = ["transitions", "realised", *["stationary", "durations"] * (clock.n_matrices == 1)]
    return {name: getattr(fit, name)(prob) for name in names + ["shares_by_time"] * clock.is_panel}


def _as_json(fit: hb.Fit, outcome: Outcome | None, options: argparse.Namespace) -> str:
    def records(table: pd.DataFrame) -> Any:
        frame = table.reset_index()
        return json.loads(frame.to_json(orient="records", double_precision=15, date_format="iso"))

    setup, check, prob = fit.setup, fit.dependence or fit.finding(SequenceCheck), options.prob
    report = {
        "kind": fit.kind,
        "prob": prob,
        "summary": records(fit.summary(prob)),
        **({"accuracy": records(fit.accuracy(prob))} if setup.tests else {}),
        **({"effects": records(fit.effects(prob))} if setup.covariates else {}),
        **({"outcome": records(outcome.summary(prob))} if outcome else {}),
        "notes": fit.notes,
        "n": setup.n_individuals,
        "n_in_shares": int(setup.sizes.sum()),
        "columns": [str(name) for name in setup.categories],
        "bins": {str(name): n for name, n in setup.partition.n_bins.items()},
        "dropped": {str(name): why for name, why in setup.dropped.items()},
        "dependent": [] if check is None else [list(map(str, pair)) for pair in check.dependent],
    }
    report |= {name: records(table) for name, table in _further_tables(fit, prob).items()}
    if fit.fit_statistics is not None:
        report["criteria"] = fit.fit_statistics
        report["profiles"] = records(
            fit.histograms(prob).drop(columns=["left", "right"]).set_index("column")
        )
    if options.bvm:
        limit = fit.bvm()
        report["bvm"] = {
            **{name: getattr(limit, name).tolist() for name in ("mean", "cov", "information")},
            **{name: getattr(limit, name) for name in ("tv_distance", "tv_noise_floor", "verdict")},
            "table": records(limit.table),
        }
    if options.methods:
        report["methods"] = fit.methods()
    return json.dumps(report, indent=2)


def _as_text(fit: hb.Fit, outcome: Outcome | None, options: argparse.Namespace) -> str:
    parts = [fit.report(options.prob)]
    if fit.fit_statistics is not None:
        parts.append(f"Profiles:\n{fit.profiles().to_string(float_format='{:.3f}'.format)}")
    for name, table in _further_tables(fit, options.prob).items():
        if name != "transitions":  # which the report has
            title = name.replace("_", " ").capitalize()
            parts.append(f"{title}:\n{captioned(table)[1].to_string(float_format='{:.3f}'.format)}")
    if outcome:
        parts.append(outcome.report(options.prob))
    if options.bvm:
        parts.append(repr(fit.bvm()))
    if options.methods:
        parts.append(fit.methods())
    return "\n\n".join(parts)
