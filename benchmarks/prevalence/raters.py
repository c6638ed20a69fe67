"""Raters: items wrong beside Dawid and Skene's EM, verified rows, and sparse tables."""

import re
import time

import numpy as np
import pandas as pd

import histmix_bayes as hb
from benchmarks.dependence.real import matched

NAMES = ["bluebird", "rte", "dog", "face"]


def read(folder, name):
    long = pd.read_csv(folder / f"raters/{name}_labels.csv")
    wide = long.pivot_table("label", "item", "worker", aggfunc="first")
    truth = pd.read_csv(folder / f"raters/{name}_truth.csv", index_col="item")["truth"]
    return wide, np.unique(truth[wide.index], return_inverse=True)[1]


def dawid_skene(wide):
    """Memberships, by EM from the votes."""
    votes = wide.to_numpy()[..., None] == np.unique(wide.stack().dropna())
    members = votes.sum(axis=1) / votes.sum(axis=(1, 2))[:, None]
    for _ in range(100):
        tables = np.einsum("ij,irm->jrm", members, votes) + 1e-10
        logs = np.einsum("irm,jrm->ij", votes, np.log(tables / tables.sum(axis=2, keepdims=True)))
        members = members.mean(axis=0) * np.exp(logs - logs.max(axis=1, keepdims=True))
        members /= members.sum(axis=1, keepdims=True)
    return members


def against_dawid_skene(folder):
    rows = {}
    for name in ["bluebird", *NAMES]:  # the first also warms up
        wide, truth = read(folder, name)
        start, shares = time.process_time(), np.bincount(truth) / len(truth)
        fit = hb.fit(wide, len(shares), random_seed=0, progressbar=False)
        seconds, ours, theirs = (
            time.process_time() - start,
            fit.predict_proba(wide),
            dawid_skene(wide),
        )
        order = matched(ours.to_numpy(), truth)
        summary = fit.summary().iloc[order]
        rows[name] = {
            "wrong": np.mean(ours.to_numpy()[:, order].argmax(axis=1) != truth),
            "EM's wrong": np.mean(theirs.argmax(axis=1) != truth),
            "error": np.abs(summary["mean"] - shares).max(),
            "EM's error": np.abs(theirs.mean(axis=0) - shares).max(),
            "held": ((summary["lower"] <= shares) & (shares <= summary["upper"])).mean(),
            "width": (summary["upper"] - summary["lower"]).max(),
            "seconds": seconds,
        }
        print(
            name,
            shares.round(3),
            summary["mean"].round(3).tolist(),
            *re.findall("about .* rows", fit.report()),
        )
    return pd.DataFrame(rows).T


def verified(folder, seeds=5):
    """What verifying some random items does for the tables whose raters err alike."""
    rows = []
    for name in ("dog", "face"):
        wide, truth = read(folder, name)
        shares = np.bincount(truth) / len(truth)
        for size, seed in ((size, seed) for size in (30, 100, 200) for seed in range(seeds)):
            known = np.random.default_rng(seed).permutation(len(truth)) < size
            options = {"labels_in_shares": True, "random_seed": seed, "progressbar": False}
            summary = hb.fit(wide, 4, labels=np.where(known, truth, np.nan), **options).summary()
            summary = summary.reindex(range(4))
            held = ((summary["lower"] <= shares) & (shares <= summary["upper"])).mean()
            error, width = (summary["mean"] - shares).abs(), summary["upper"] - summary["lower"]
            rows.append([name, size, error.max(), held, width.max()])
    table = pd.DataFrame(rows, columns=["table", "verified", "error", "held", "width"])
    return table.groupby(["table", "verified"]).mean()


def independent_raters(n, d, fill, rng):
    ill = rng.random((n, 1)) < 0.3
    chances = np.where(ill, rng.uniform(0.6, 0.95, d), rng.uniform(0.05, 0.4, d))
    return np.where(rng.random((n, d)) < fill, rng.random((n, d)) < chances, np.nan)


def sparse(replications):
    """2,000 items and 200 independent raters, with 97% gaps."""
    rows = []
    for seed in range(replications):
        data, start = (
            independent_raters(2000, 200, 0.03, np.random.default_rng(seed)),
            time.process_time(),
        )
        fit = hb.fit(data, 2, random_seed=seed, progressbar=False)
        lower, upper = fit.summary().loc[1, ["lower", "upper"]]
        rows.append([not fit.check().ok, lower <= 0.3 <= upper, time.process_time() - start])
    return (
        pd.DataFrame(rows, columns=["alarms", "covered", "seconds"])
        .astype(float)
        .agg(["mean", "median"])
    )
