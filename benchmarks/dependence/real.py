"""Labelled data: the default fit beside k-means, a Gaussian mixture and StepMix."""

import time

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import scale

import histmix_bayes as hb


def stepmix(k, seed):
    from stepmix.stepmix import StepMix

    return StepMix(k, measurement="continuous", n_init=3, random_state=seed, progress_bar=0)


def answer_of(fit, frame):
    """Memberships, shares, and the two ends of their intervals."""
    summary = fit.summary()
    return fit.predict_proba(frame).to_numpy(), *summary[["mean", "lower", "upper"]].to_numpy().T


def ours(frame, k, seed):
    return answer_of(hb.fit(frame, k, random_seed=seed, progressbar=False), frame)


def peer(model, frame):
    """The same from a peer, on standardised columns and with binomial intervals."""
    points = np.nan_to_num(scale(frame.to_numpy(float)))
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


def matched(memberships, labels):
    """The population of each class, judged by their members."""
    agreement = np.eye(memberships.shape[1])[labels].T @ memberships
    return linear_sum_assignment(agreement, maximize=True)[1]


def judge(answer, labels, truth):
    """Compares the shares with `truth`."""
    memberships, *ends = answer
    order = matched(memberships, labels)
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
                start = time.process_time()
                outcome = judge(run(frame, len(truth), seed), labels, truth)
                outcome["seconds"] = time.process_time() - start
                runs.append({"task": task, "method": method, "seed": seed, **outcome})
        print(task, frame.shape, flush=True)
    means = pd.DataFrame(runs).groupby(["method", "task"], sort=False).mean()
    by_task = means["error"].unstack("method", sort=False)
    by_task = by_task.join(means.loc["histmix", ["holds", "width", "seconds"]])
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
