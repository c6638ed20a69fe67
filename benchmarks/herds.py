"""Many small samples: the learned distribution of shares, beside a flat prior on each sample.

python -m benchmarks.herds coverage [--runs 20] [--tests weak good markers]
python -m benchmarks.herds threshold [--runs 20]
python -m benchmarks.herds buffalo FOLDER
python -m benchmarks.herds jags
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy import stats

import histmix_bayes as hb
from benchmarks.prevalence.jags import CHAINS, least_ess, run_jags

PREVALENCES = {
    "beta": lambda n, rng: rng.beta(0.6, 4.4, n),
    "two-point": lambda n, rng: rng.choice([0.05, 0.4], n, p=[0.6, 0.4]),
    "zero-heavy": lambda n, rng: rng.beta(2, 5, n) * (rng.random(n) < 0.4),
}
DESIGNS = [(20, 5), (20, 50), (50, 11), (200, 5), (200, 50)]  # herds, and animals in each
# Each test's sensitivity and specificity. Markers are normal, and this many sds higher if ill.
TESTS = {
    "weak": ([0.58, 0.5, 0.65], [0.97, 0.99, 0.93]),
    "good": ([0.8, 0.85, 0.9], [0.95, 0.97, 0.92]),
    "markers": [1.5, 2.0, 1.75],
}


def herds(prevalences, size, tests, rng):
    """The table, and the true values of what `accuracy()` reports."""
    herd = np.arange(len(prevalences)).repeat(size)
    ill = (rng.random(len(herd)) < prevalences[herd])[:, None]
    if tests == "markers":
        values, shifts = rng.normal(size=(len(herd), 3)) + ill * TESTS[tests], TESTS[tests]
        truth = {(c, "auc"): stats.norm.cdf(d / 2**0.5) for c, d in zip("abc", shifts, strict=True)}
    else:
        sensitivity, specificity = np.array(TESTS[tests])
        values = rng.random((len(herd), 3)) < np.where(ill, sensitivity, 1 - specificity)
        names = itertools.product("abc", ["sensitivity", "specificity"])
        truth = dict(zip(names, np.column_stack([sensitivity, specificity]).ravel(), strict=True))
    return pd.DataFrame(values, columns=[*"abc"]).assign(herd=herd), pd.Series(truth)


def judged(table, prevalences, accuracies, seed, **options):
    """Coverage, width and squared error of the default interval, and the model's own coverage."""
    start = time.process_time()
    fit = hb.prevalence(table, by="herd", random_seed=seed, progressbar=False, cores=1, **options)
    row = {"seconds": time.process_time() - start, "alarms": not fit.check().ok}
    for suffix, kind in (("", None), (", model", "corrected")):
        tables = {
            "accuracy": (fit.accuracy(kind=kind).loc[accuracies.index], accuracies.to_numpy()),
            "overall": (fit.overall(kind=kind).loc[["positive"]], prevalences.mean()),
            "each": (fit.summary(kind=kind).xs("positive", level="population"), prevalences),
        }
        for name, (found, truth) in tables.items():
            row[name + suffix] = ((found["lower"] <= truth) & (truth <= found["upper"])).mean()
            if kind is None and name != "accuracy":
                row[f"{name}, width"] = (found["upper"] - found["lower"]).mean()
                row[f"{name}, rmse"] = ((found["mean"] - truth) ** 2).mean()
    return row


def study(cells, runs, variants):
    rows = []
    for (tests, law, (n, size)), run in itertools.product(cells, range(runs)):
        rng = np.random.default_rng(
            [[*TESTS].index(tests), [*PREVALENCES].index(law), n, size, run]
        )
        prevalences = PREVALENCES[law](n, rng)
        table, accuracies = herds(prevalences, size, tests, rng)
        for variant, judge in variants.items():
            cell = {"variant": variant, "tests": tests, "law": law, "design": f"{n} x {size}"}
            try:
                rows.append(cell | judge(table, prevalences, accuracies, run) | {"refused": 0})
            except ValueError:
                rows.append(cell | {"refused": 1})
    return pd.DataFrame(rows).set_index(["variant", "tests", "law", "design"])


def by_cell(rows):
    table = rows.groupby(rows.index.names, sort=False).mean()
    return table.apply(lambda column: np.sqrt(column) if "rmse" in column.name else column)


def coverage(arguments):
    """`ratio` is each herd's RMSE over that under flat priors, in the first few runs."""

    def flat(*case):
        return judged(*case, weight_prior=1.0, repair=False)  # the range moves no estimate

    cells = list(itertools.product(arguments.tests, PREVALENCES, DESIGNS))
    rows = study(cells, arguments.runs, {"learned": judged}).loc["learned"]
    flats = by_cell(study(cells, arguments.flat_runs, {"flat": flat}).loc["flat"])
    paired = by_cell(rows.groupby(rows.index.names).head(arguments.flat_runs))
    table = by_cell(rows).assign(ratio=paired["each, rmse"] / flats["each, rmse"])
    print("Under flat priors:", flats.mean().round(3).to_dict())
    for level in ("tests", "law", "design"):
        print(table.groupby(level, sort=False).mean().round(3).to_string())
    return pd.concat([table, table.agg(["mean", "min", "max"])])


def threshold(arguments):
    def with_rows(rows):
        def judge(*case):
            with patch("histmix_bayes.model.labels.hierarchical.ROWS_FOR_EACH_SAMPLE", rows):
                return judged(*case, repair=False)

        return judge

    designs = [(3, 300), (5, 100), (10, 50), (20, 20), (50, 11)]
    cells = itertools.product(arguments.tests, ["beta"], designs)
    variants = {"each sample": with_rows(0), "in groups": with_rows(np.inf)}
    table = (
        by_cell(study(cells, arguments.runs, variants)).droplevel("law").sort_index(level="tests")
    )
    return table[["accuracy", "overall", "each", "overall, rmse", "each, rmse", "seconds"]]


def buffalo(arguments):
    table, tests = pd.read_csv(arguments.folder / "diagnostic/buffalo.csv"), ["SIT", "SICCT", "DST"]
    table = table[table[tests].any(axis=1).groupby(table["herd"]).transform("any")]
    found = {}
    uniform = dict.fromkeys(["sensitivity", "specificity"], dict.fromkeys(tests, (1, 1)))
    for name, priors, kind in [
        ("learned", {}, None),
        ("flat", {"weight_prior": 1.0}, None),
        ("all uniform, uncorrected", {"weight_prior": 1.0} | uniform, "posterior"),
    ]:
        fit = hb.prevalence(table, by="herd", columns=tests, repair=False, random_seed=0, **priors)
        print(name, *fit.notes, sep="\n")
        widths = fit.summary(kind=kind).eval("upper - lower").describe()[["min", "50%", "max"]]
        print("widths of the herds' intervals:", widths.round(2).to_dict())
        found[name] = fit.accuracy(kind=kind).query("measure in ['sensitivity', 'specificity']")
    return pd.concat(found)


JAGS_MODEL = """model {
  for (s in 1:S) {
    prevalence[s] ~ dbeta(alpha[1], alpha[2]) T(1e-12, 1 - 1e-12)
    for (m in 1:8) { p[s, m] <- prevalence[s] * ill[m] + (1 - prevalence[s]) * well[m] }
    y[s, 1:8] ~ dmulti(p[s, 1:8], n[s])
  }
  for (m in 1:8) {
    ill[m] <- prod(x[m, ] * se + (1 - x[m, ]) * (1 - se))
    well[m] <- prod(x[m, ] * (1 - sp) + (1 - x[m, ]) * sp)
  }
  for (j in 1:3) { e[j] ~ dexp(1) }
  alpha <- 1 / S + e[1:2] / e[3]
  for (t in 1:3) {
    se[t] ~ dbeta(1, 1)
    sp[t] ~ dbeta(1, 1)
  }
}"""


def jags(arguments):
    """The least effective size among the herds' prevalences, the accuracies and α."""
    patterns, flat = np.indices((2, 2, 2)).reshape(3, -1).T, dict.fromkeys("abc", (1, 1))
    options = {"sensitivity": flat, "specificity": flat, "repair": False, "progressbar": False}
    rows = {}
    for n, tests in [(50, "good"), *itertools.product([50, 200], ["good", "weak"])]:
        rng = np.random.default_rng(n)  # the first table only loads the compiled code
        table = herds(PREVALENCES["beta"](n, rng), 11, tests, rng)[0]
        start = time.process_time()
        fit = hb.prevalence(table, by="herd", random_seed=0, **options)
        seconds, drawn = time.process_time() - start, fit.idata["posterior"]
        omega = drawn["omega"].values
        parts = drawn["theta"].values[..., 0], omega[:, :, 0, :, 1], omega[:, :, 1, :, 0]
        ours = np.moveaxis(np.concatenate([*parts, drawn["alpha"].values], axis=2), 2, 0)
        if not rows:
            rows[n, tests] = None
            continue
        counts = np.zeros((n, 8), int)
        np.add.at(counts, (table["herd"], table[[*"abc"]].to_numpy() @ [4, 2, 1]), 1)
        data = {"S": n, "x": patterns, "y": counts, "n": counts.sum(axis=1)}
        starts = {"se": [0.8] * 3, "sp": [0.9] * 3, "prevalence": [0.1] * n}
        theirs, their_seconds = run_jags(
            JAGS_MODEL, data, starts, ["prevalence", "se", "sp", "alpha"], arguments.draws
        )
        ess, their_ess = least_ess(ours), least_ess(theirs)
        gaps = np.abs(ours.mean(axis=(1, 2)) - theirs.mean(axis=(1, 2))) / ours.std(axis=(1, 2))
        ratio = ess / seconds / (their_ess / their_seconds)
        rows[n, tests] = ess, seconds, their_ess, their_seconds, ratio, gaps[:-2].max()
    names = ["ess", "seconds", "JAGS's ess", "JAGS's seconds", "ratio", "largest difference, sds"]
    return pd.DataFrame(rows, names).T


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    for run in (coverage, threshold, buffalo, jags):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        if run is buffalo:
            command.add_argument("folder", type=Path)
        elif run is jags:
            command.add_argument(
                "--draws", type=int, default=2000, help=f"in each of {CHAINS} chains"
            )
        else:
            command.add_argument("--runs", type=int, default=20)
            command.add_argument("--flat-runs", type=int, default=3)
            command.add_argument("--tests", nargs="+", choices=TESTS, default=[*TESTS])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    print(pd.DataFrame(arguments.run(arguments)).round(3).to_string())


if __name__ == "__main__":
    main()
