"""Bakk and Kuha's (2018) design: three classes, and a covariate or an outcome."""

import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.special import softmax

import histmix_bayes as hb
from benchmarks.dependence.real import matched

HIGH = np.array([[1] * 6, [1] * 3 + [0] * 3, [0] * 6])
SLOPES, INTERCEPTS = np.array([0, -1, 1]), np.array([0, 2.34459467, -3.65540533])
MEANS = np.array([-1, 1, 0])
CELLS = list(product(["effect", "outcome"], [0.7, 0.8, 0.9, "skewed"], [500, 2000]))
PEERS = {
    "one step": {"n_steps": 1},
    "two steps": {"n_steps": 2},
    "BCH": {"n_steps": 3, "assignment": "modal", "correction": "BCH"},
    "ML": {"n_steps": 3, "assignment": "modal", "correction": "ML"},
}


def draw(task, separation, n, rng):
    """The columns, the covariate or outcome, and the classes. Skewed columns are log-normal."""
    other = rng.integers(1, 6, n) * 1.0
    logits = (INTERCEPTS + other[:, None] * SLOPES) * (task == "effect")
    labels = rng.multinomial(1, softmax(logits, axis=1)).argmax(axis=1)
    if task == "outcome":
        other = MEANS[labels] + (
            rng.exponential(size=n) - 1 if separation == "skewed" else rng.normal(size=n)
        )
    if separation == "skewed":
        return rng.lognormal(1.2 * HIGH[labels], 0.7), other, labels
    return (
        (rng.random((n, 6)) < np.where(HIGH, separation, 1 - separation)[labels]) * 1,
        other,
        labels,
    )


def ours(task, columns, other, labels, rng):
    """(estimates, 3): means and intervals. The last is the one whose true value is 1."""
    frame, options = pd.DataFrame(columns), {"random_seed": rng, "progressbar": False}
    if task == "effect":
        fit = hb.fit(frame.assign(z=other), 3, covariates="z", **options)
        first, *others = matched(fit.predict_proba(frame.assign(z=other)).to_numpy(), labels)
        tables = [
            fit.effects(kind=kind, baseline=first).xs("z", level="term").loc[others]
            for kind in (None, "corrected")
        ]
    else:
        fit = hb.fit(frame, 3, **options)
        found, order = (
            fit.outcome(frame, other),
            matched(fit.predict_proba(frame).to_numpy(), labels),
        )
        tables = [found.summary(kind=kind).iloc[order[[0, 2, 1]]] for kind in (None, "corrected")]
    return [table[["mean", "lower", "upper"]].to_numpy() for table in tables]


def stepmix(task, columns, seed, **options):
    from stepmix.stepmix import StepMix

    measurement = "binary" if columns.dtype.kind == "i" else "continuous"
    structural = "covariate" if task == "effect" else "gaussian_unit"
    settings = {"method": "newton-raphson", "max_iter": 1, "lr": 1} if task == "effect" else {}
    return StepMix(
        3,
        measurement=measurement,
        structural=structural,
        structural_params=settings,
        random_state=seed,
        progress_bar=0,
        **options,
    )


def theirs(task, columns, other, labels, seed, options):
    model = stepmix(task, columns, seed, abs_tol=1e-6, **options).fit(columns, other[:, None])
    order, found = (
        matched(model.predict_proba(columns), labels),
        model.get_parameters()["structural"],
    )
    if task == "effect":
        return found["beta"][order[2], 1] - found["beta"][order[0], 1]
    return found["means"][order[1], 0]


def replicate(number, replication, peers):
    task, separation, n = CELLS[number]
    rng = np.random.default_rng([number, replication])
    data, truth = (
        draw(task, separation, n, rng),
        SLOPES[1:] if task == "effect" else MEANS[[0, 2, 1]],
    )
    with warnings.catch_warnings(action="ignore"):
        default, own = ours(task, *data, rng)
        estimates = {"ours": default[-1, 0]}
        for name, options in PEERS.items() if peers else ():
            try:
                estimates[name] = theirs(task, *data, replication, options)
            except (np.linalg.LinAlgError, ValueError):
                estimates[name] = np.nan
    held = [
        100 * np.mean((table[:, 1] <= truth) & (truth <= table[:, 2])) for table in (default, own)
    ]
    row = {"task": task, "separation": separation, "n": n, "covered": held[0], "own": held[1]}
    row |= {"width": default[-1, 2] - default[-1, 1], "bias": estimates["ours"] - 1}
    return row | {name: (value - 1) ** 2 for name, value in estimates.items()}


def study(replications, jobs, peers):
    """Coverage of the default interval and of the model's own; each method's RMSE."""
    tasks = product(range(len(CELLS)), range(replications))
    rows = pd.DataFrame(Parallel(jobs)(delayed(replicate)(*task, peers) for task in tasks))
    table = rows.groupby(["task", "separation", "n"], sort=False).mean()
    table.loc[:, "ours":] **= 0.5
    print("Failures:", rows.isna().sum().loc["ours":].to_dict())
    print(table.groupby("task")[["covered", "own"]].agg(["mean", "min"]).round(1))
    return table


def speed(n=5000, refits=100):
    """Processor time with intervals, for a covariate of five values and for a continuous one."""
    rng, rows = np.random.default_rng(0), {}
    columns, other, labels = draw("effect", 0.8, n, rng)
    ours("effect", columns[:300], other[:300], labels[:300], rng)
    for name, z in {"five values": other, "continuous": other + rng.uniform(-0.5, 0.5, n)}.items():
        start = time.process_time()
        hb.fit(pd.DataFrame(columns).assign(z=z), 3, covariates="z", progressbar=False).effects()
        own, start = time.process_time() - start, time.process_time()
        model = stepmix("effect", columns, 0, n_steps=1).fit(columns, z[:, None])
        model.bootstrap(columns, z[:, None], n_repetitions=refits, progress_bar=False)
        rows[name] = own, time.process_time() - start
    return pd.DataFrame(rows, ["ours", "StepMix"]).T.eval("ratio = StepMix / ours")
