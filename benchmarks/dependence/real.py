"""Labelled data: the default fit beside k-means, a Gaussian mixture and StepMix."""

import time

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

import histmix_bayes as hb
from benchmarks.labelled import tasks


def other_tasks(folder):
    """Other classes, columns and proportions than any that the defaults were chosen on."""
    known, rng = tasks(folder), np.random.default_rng(0)
    digits = datasets.load_digits(as_frame=True)

    def resample(task, kept, columns=slice(None)):
        """Keeps each class in `kept` with its probability."""
        frame, labels = task
        rows = rng.random(len(labels)) < np.array([kept.get(label, 0) for label in labels])
        frame = frame[rows].iloc[:, columns].reset_index(drop=True)
        return frame.loc[:, frame.nunique() > 1], np.unique(labels[rows], return_inverse=True)[1]

    pixels = digits.data, digits.target.to_numpy()
    return {
        "digits 4, 6": resample(pixels, {4: 1, 6: 0.4}),
        "digits 5, 9": resample(pixels, {5: 1, 9: 0.6}),
        "digits 2, 5, 7": resample(pixels, {2: 1, 5: 0.5, 7: 1}),
        "digits 1, 4, 8": resample(pixels, {1: 0.6, 4: 1, 8: 1}),
        "digits 0, 3, 6, 7": resample(pixels, {0: 1, 3: 1, 6: 0.5, 7: 0.7}),
        "breast cancer, every third column": resample(
            known["breast_cancer"], {0: 0.7, 1: 1}, slice(0, None, 3)
        ),
        "wine, 7 columns": resample(known["wine"], {0: 1, 1: 1, 2: 0.6}, slice(0, None, 2)),
        "iris, two species": resample(known["iris"], {1: 1, 2: 0.6}),
        "penguins, two species": resample(known["penguins"], {0: 1, 1: 1}),
        "ais, body columns": resample(known["ais"], {0: 0.5, 1: 1}, slice(5, None)),
        "B, NK and gd T cells": resample(known["6 cell types"], {0: 1, 4: 1, 5: 1}),
        "hipc_1228, few CD4": resample(known["hipc_1228"], {0: 0.05, 1: 0.5}),
    }


def stepmix(k, seed):
    from stepmix.stepmix import StepMix

    return StepMix(k, measurement="continuous", n_init=3, random_state=seed, progress_bar=0)


def ours(frame, k, seed, **options):
    """Memberships, shares, and the two ends of their intervals."""
    fit = hb.fit(frame, k, random_seed=seed, progressbar=False, **options)
    summary = fit.summary()
    return fit.predict_proba(frame).to_numpy(), *summary[["mean", "lower", "upper"]].to_numpy().T


def peer(model, frame):
    """The same from a peer, on standardised columns and with binomial intervals."""
    points = scale(frame.to_numpy(float))
    model.fit(points)
    if isinstance(model, KMeans):
        memberships = np.eye(model.n_clusters)[model.labels_]
    else:
        memberships = model.predict_proba(points)
    shares = memberships.mean(axis=0)
    half = 1.96 * np.sqrt(shares * (1 - shares) / len(points))
    return memberships, shares, shares - half, shares + half


METHODS = {
    "histmix": ours,
    "k-means": lambda frame, k, seed: peer(KMeans(k, n_init=10, random_state=seed), frame),
    "Gaussian": lambda frame, k, seed: peer(GaussianMixture(k, n_init=5, random_state=seed), frame),
    "StepMix": lambda frame, k, seed: peer(stepmix(k, seed), frame),
}


def judge(answer, labels, truth):
    """Matches populations to classes by their members, then compares the shares with `truth`."""
    memberships, *ends = answer
    order = linear_sum_assignment(np.eye(len(truth))[labels].T @ memberships, maximize=True)[1]
    shares, lower, upper = (values[order] for values in ends)
    return {
        "error": np.abs(shares - truth).max(),
        "holds": bool(((lower <= truth) & (truth <= upper)).all()),
        "width": (upper - lower).max(),
    }


def accuracy(labelled, seeds):
    runs = []
    for task, (frame, labels) in labelled.items():
        truth = np.bincount(labels) / len(labels)
        for seed in range(seeds):
            for method, run in METHODS.items():
                outcome = judge(run(frame, len(truth), seed), labels, truth)
                runs.append({"task": task, "method": method, "seed": seed, **outcome})
        print(task, frame.shape, flush=True)
    means = pd.DataFrame(runs).groupby(["method", "task"], sort=False).mean()
    by_task = means["error"].unstack("method", sort=False)
    by_task = by_task.join(means.loc["histmix", ["holds", "width"]])
    overall = means.groupby("method", sort=False).agg(
        mean_error=("error", "mean"), tasks_held=("holds", "sum"), median_width=("width", "median")
    )
    return runs, f"{by_task.round(3).to_string()}\n\n{overall.round(3).to_string()}"


def speed(frame, refits=100):
    """Processor time of a warm, repaired fit, and of StepMix's bootstrap on the same table."""
    hb.fit(frame[::20], 2, random_seed=0, progressbar=False)
    start = time.process_time()
    fit = hb.fit(frame, 2, random_seed=0, progressbar=False)
    fit.summary()
    own = time.process_time() - start

    points = scale(frame.to_numpy(float))
    model = stepmix(2, 0).set_params(n_init=1).fit(points)
    start = time.process_time()
    model.bootstrap(points, n_repetitions=refits, progress_bar=False)
    theirs = time.process_time() - start
    run = {"kind": fit.kind, "histmix": own, "StepMix": theirs, "ratio": theirs / own}
    return [run], pd.Series(run).to_string()
