"""Shares from a labelled reference, beside QuaPy's methods.

python -m benchmarks.reference {accuracy,unseen} FOLDER [--replications 10] [--labels 15 150]
python -m benchmarks.reference moved FOLDER
python -m benchmarks.reference few FOLDER --labels 2 3
python -m benchmarks.reference patients FOLDER
python -m benchmarks.reference files FOLDER
python -m benchmarks.reference {drift,subsample} FOLDER --labels 50 500
python -m benchmarks.reference speed FOLDER
"""

import argparse
import itertools
import time
import warnings
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import histmix_bayes as hb
from benchmarks.labelled import reference_tasks, two_patients, unseen_tasks
from histmix_bayes.reference import crossfit

MOST_NEW = 1000
QUICK = {"draws": 250, "chains": 2, "missing": [], "progressbar": False}


def split(labels, each, rng, new_labels=None):
    """Rows for a reference, at most half of a class; and for a sample of Dirichlet(1) shares."""
    members = [rng.permutation(np.flatnonzero(labels == j)) for j in range(labels.max() + 1)]
    taught, rest = zip(*(np.split(m, [min(each, len(m) // 2)]) for m in members), strict=True)
    if new_labels is not None:
        rest = [rng.permutation(np.flatnonzero(new_labels == j)) for j in range(len(members))]
    shares = rng.dirichlet(np.ones(len(members)))
    n = min(MOST_NEW, *(len(rows) / share for rows, share in zip(rest, shares, strict=True)))
    new = [rows[: round(n * share)] for rows, share in zip(rest, shares, strict=True)]
    return np.concatenate(taught), np.concatenate(new)


def ours(old, classes, new, seed, **options):
    """Shares and the ends of their intervals; and whether a shift was found."""
    options |= {"labels": classes, "random_seed": seed, "progressbar": False}
    fit = hb.fit(new, labelled=old, columns=list(new), missing=[], **options)
    ends = fit.summary().sort_index()[["mean", "lower", "upper"]].to_numpy().T
    return *ends, not fit.check().shifts.ok


def standardised(old, new):
    scale = old.std().replace(0, 1)
    return (((rows - old.mean()) / scale).fillna(0).to_numpy() for rows in (old, new))


def quapy(name):
    """A method of QuaPy's on a logistic regression of standardised columns."""

    def run(old, classes, new, seed):
        from quapy.method import aggregative, confidence

        old, new = standardised(old, new)
        method = getattr(aggregative, name, None) or getattr(confidence, name)
        fitted = method(LogisticRegression(max_iter=500)).fit(old, classes)
        if name != "BayesianCC":
            return fitted.predict(new), np.nan, np.nan, np.nan
        shares = fitted.predict(new)
        return shares, *np.quantile(fitted.get_prevalence_samples(), [0.025, 0.975], axis=0), np.nan

    return run


def counting(old, classes, new, seed):
    """The shares of a logistic regression's predictions, with no adjustment."""
    old, new = standardised(old, new)
    predicted = LogisticRegression(max_iter=500).fit(old, classes).predict(new)
    return np.bincount(predicted, minlength=classes.max() + 1) / len(new), np.nan, np.nan, np.nan


def classify_and_count(old, classes, new, seed):
    """Bayesian classify-and-count: a held-out confusion matrix and the shares, all Dirichlet(1).

    This is the model of QuaPy's BayesianCC, by Gibbs sampling, which is quick enough for every run.
    """
    from sklearn.model_selection import cross_val_predict

    rng, k = np.random.default_rng(seed), classes.max() + 1
    old, new = standardised(old, new)
    model, confusion = LogisticRegression(max_iter=500), np.ones((k, k))
    np.add.at(confusion, (cross_val_predict(model, old, classes), classes), 1)
    counts, draws = np.bincount(model.fit(old, classes).predict(new), minlength=k), []
    members = np.diag(counts)
    for _ in range(2500):
        shares, rates = rng.dirichlet(1 + members.sum(axis=0)), rng.gamma(confusion + members)
        joint = shares * rates / rates.sum(axis=0)
        members = rng.multinomial(counts, joint / joint.sum(axis=1, keepdims=True))
        draws.append(shares)
    return np.mean(draws[200:], axis=0), *np.quantile(draws[200:], [0.025, 0.975], axis=0), np.nan


def scoring_from(fewest):
    """Ours, with a score from so many labelled rows a class; the repair has the others."""

    def run(*arguments):
        with patch.object(crossfit, "FEWEST_LABELS", fewest):
            return ours(*arguments)

    return run


PEERS = {name: quapy(name) for name in ("EMQ", "PACC", "KDEyML")}
METHODS = {"histmix": ours, **PEERS, "Bayesian CC": classify_and_count}


def judged(methods, old, classes, new, new_classes, seed, **about):
    truth = np.bincount(new_classes, minlength=classes.max() + 1) / len(new_classes)
    for method, run in methods.items():
        start = time.process_time()
        shares, lower, upper, flagged = run(old, classes, new, seed)
        held = np.mean((lower <= truth + 1e-9) & (truth <= upper + 1e-9))
        yield about | {
            "method": method,
            "error": np.abs(shares - truth).mean(),
            "largest": np.abs(shares - truth).max(),
            "coverage": np.nan if np.isnan(lower).any() else held,
            "width": np.mean(upper - lower),
            "flagged": float(flagged),
            "seconds": time.process_time() - start,
        }


def runs(tasks, methods, sizes, replications, move=False):
    """With `move`, each class's labelled rows lie 0.5 to 0.7 sd away in every column."""
    for number, (task, (frame, labels)) in enumerate(tasks.items()):
        for each in sizes:
            for seed in range(replications):
                rng = np.random.default_rng([number, each, seed])
                taught, new = split(labels, each, rng)
                old = frame.iloc[taught].astype(float)
                if move:
                    sds = frame.groupby(labels).std().to_numpy()
                    steps = rng.uniform(0.5, 0.7, sds.shape) * rng.choice([-1, 1], sds.shape)
                    old += (sds * steps)[labels[taught]]
                parts = old, labels[taught], frame.iloc[new], labels[new]
                yield from judged(methods, *parts, seed, task=task, labels=each)


def patients(folder, sizes, replications):
    """One patient's gates as the reference for the other's cells."""
    for task, ((old, classes), (new, new_classes)) in two_patients(folder).items():
        for each in sizes:
            for seed in range(replications):
                taught, rows = split(
                    classes, each, np.random.default_rng([each, seed]), new_classes
                )
                parts = old.iloc[taught], classes[taught], new.iloc[rows], new_classes[rows]
                yield from judged(METHODS, *parts, seed, task=task, labels=each)


def whole_files(folder):
    """All of one patient's cells as the reference for all of the other's, in ten types."""
    methods = {"histmix": ours, "counting": counting, **PEERS}
    for task, (old, new) in two_patients(folder).items():
        if "ten" in task:
            yield from judged(methods, *old, *new, 0, task=task, labels="all")


def drift(sizes, replications):
    """One normal score, whose 1,000 new rows all lie higher. A fifth are of the upper class."""
    for gap, each, step in itertools.product([2, 3], sizes, [0, 0.2, 0.3, 0.4]):
        for seed in range(replications):
            rng = np.random.default_rng([gap, each, round(10 * step), seed])
            classes, upper = np.repeat([0, 1], each), rng.random(1000) < 0.2
            old, new = (
                pd.DataFrame({"x": rng.normal(at)}) for at in (gap * classes, gap * upper + step)
            )
            fit = hb.fit(new, labelled=old, labels=classes, random_seed=seed, **QUICK)
            about = {"task": f"{gap} sd apart, drift {step}", "labels": each}
            for method, kind in (("histmix", None), ("no allowance", "corrected")):
                found = fit.summary(kind=kind).loc[1, ["mean", "lower", "upper"]]
                yield about | {"method": method} | against(0.2, *found)


def against(truth, mean, lower, upper):
    return {"error": abs(mean - truth), "coverage": lower <= truth <= upper, "width": upper - lower}


def prediction_powered(scores, known, truth):
    """PPI++ for a mean (Angelopoulos, Duchi and Zrnic, arXiv 2311.01453), and its 95% limits."""
    y, seen, rest = truth[known], scores[known], scores[~known]
    power = np.cov(y, seen)[0, 1] / (1 + len(seen) / len(rest)) / scores.var(ddof=1)
    mean = (y - power * seen).mean() + power * rest.mean()
    variance = (y - power * seen).var(ddof=1) / len(y) + (power * rest).var(ddof=1) / len(rest)
    return mean + 1.96 * np.sqrt(variance) * np.array([0, -1, 1])


def subsample(folder, sizes, replications):
    """Random rows of a table are labelled. PPI++ is given the best column, known in hindsight.

    Each run draws its rows afresh, with replacement, so the truth is the population's share.
    """
    judges, relevant = reference_tasks(folder)["passages, 33 model judges"]
    best = judges.corrwith(pd.Series(relevant)).idxmax()
    tasks = {"best judge": (judges[[best]], relevant), "33 judges": (judges, relevant)}
    rng = np.random.default_rng(0)
    for name, gap in (("weak classifier", 1.0), ("strong classifier", 3.3)):
        truth = (rng.random(10**5) < 0.27).astype(int)
        chance = expit(gap * rng.normal(gap * (truth - 0.5)) + logit(0.27))
        tasks[name] = pd.DataFrame({best: chance}), truth
    for (task, (frame, truth)), n in itertools.product(tasks.items(), sizes):
        for seed in range(replications):
            rows = np.random.default_rng([n, seed]).integers(len(frame), size=len(judges))
            table, known = frame.iloc[rows].reset_index(drop=True), np.arange(len(rows)) < n
            labels = pd.Series(truth[rows]).where(known)
            fit = hb.fit(table, labels=labels, labels_in_shares=True, random_seed=seed, **QUICK)
            found = {
                "histmix": fit.summary().loc[1, ["mean", "lower", "upper"]],
                "PPI++": prediction_powered(table[best].to_numpy(), known, truth[rows]),
            }
            for method, ends in found.items():
                yield {"task": task, "labels": n, "method": method} | against(truth.mean(), *ends)


def speed(folder):
    """Warm fits beside QuaPy's BayesianCC; and twenty samples of ten cell types."""
    import numpyro

    numpyro.enable_validation(False)  # which fails on QuaPy's NumPy counts
    tasks = {name: task for name, task in reference_tasks(folder).items() if name in TIMED}
    methods = {"histmix": ours, "BayesianCC": quapy("BayesianCC")}
    list(runs({"warm-up": tasks[TIMED[0]]}, methods, [15], 1))
    yield from runs(tasks, methods, [15, 150], 1)

    cells, types = two_patients(folder)["1228 for 1369, ten types"][0]
    rng = np.random.default_rng(0)
    taught, rest = np.split(rng.permutation(len(cells)), [8000])
    drawn = [rng.choice(rest, 8000, replace=False) for _ in range(20)]
    start = time.process_time()
    samples = [cells.iloc[rows] for rows in drawn]
    fit = hb.compare(samples, labelled=cells.iloc[taught], labels=types[taught], random_seed=0)
    seconds, found = time.process_time() - start, fit.summary().sort_index()
    truth = np.tile(np.bincount(types[rest]) / len(rest), len(drawn))
    held = ((found["lower"] <= truth) & (truth <= found["upper"])).mean()
    error = (found["mean"] - truth).abs().mean()
    print(f"20 samples: {seconds:.1f} s, error {error:.4f}, coverage {held:.2f}", *fit.notes)


TIMED = ["4 cell types", "dlbcl", "wine", "passages, 33 model judges"]


def main():
    parser = argparse.ArgumentParser(usage=__doc__)
    parts = [
        "accuracy",
        "unseen",
        "moved",
        "few",
        "patients",
        "files",
        "drift",
        "subsample",
        "speed",
    ]
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder")
    parser.add_argument("--replications", type=int, default=10)
    parser.add_argument("--labels", type=int, nargs="+", default=[15, 150])
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    part, folder, plan = options.part, options.folder, (options.labels, options.replications)
    if part == "patients":
        found = patients(folder, *plan)
    elif part == "files":
        found = whole_files(folder)
    elif part == "drift":
        found = drift(*plan)
    elif part == "subsample":
        found = subsample(folder, *plan)
    elif part == "speed":
        found = speed(folder)
    elif part == "few":
        methods = {"score": scoring_from(2), "repair": scoring_from(np.inf)}
        found = runs(reference_tasks(folder), methods, *plan)
    else:
        tasks = (unseen_tasks if part == "unseen" else reference_tasks)(folder)
        methods = {"histmix": ours} if part == "moved" else METHODS
        found = runs(tasks, methods, *plan, move=part == "moved")
    table = pd.DataFrame(found)
    Path("output").mkdir(exist_ok=True)
    table.to_csv(f"output/reference_{part}.csv", index=False)
    if part in ("files", "drift", "subsample"):
        print(table.groupby(["task", "labels", "method"], sort=False).mean().round(4).to_string())
        return
    own = table[table["method"] == table["method"][0]].drop(columns="method")
    print(own.groupby(["task", "labels"], sort=False).mean().unstack().round(3).to_string())
    print(table.drop(columns="task").groupby(["labels", "method"]).mean().round(4).to_string())


if __name__ == "__main__":
    main()
