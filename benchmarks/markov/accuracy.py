"""Coverage and error under true models, and agreement with published fits."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import histmix_bayes as hb
from benchmarks.markov import methods, tasks

SHORT = {"draws": 500, "chains": 2}  # all else is the default
LMEST = [
    ("job_satisfaction", 2, -13921.09),
    ("job_satisfaction", 3, -13557.20),
    ("job_satisfaction", 4, -13392.93),
    ("marijuana", 3, -658.59),
]
MPLUS_STAYS = [0.56, 0.52, 0.30, 0.26]
WAVES = {"sequence": "sequence", "time": "wave"}


def covered(table, truth):
    return np.mean((table["lower"] <= np.ravel(truth)) & (np.ravel(truth) <= table["upper"]))


def coverage(options):
    """How often the default 95% intervals hold the transitions and the stationary shares."""
    cells = {
        (name, n): partial(tasks.series, name, n) for name in tasks.SERIES for n in (500, 3000)
    }
    cells |= {(name, 500): partial(tasks.panel, name, 500) for name in tasks.PANELS}
    found = []
    for number, ((name, n), simulate) in enumerate(cells.items()):
        for rng in np.random.default_rng(number).spawn(options.replications):
            task = simulate(rng)
            fit = methods.ours(task, rng, **SHORT)
            found.append(
                {
                    "model": name,
                    "n": n,
                    "transitions": covered(fit.transitions(), task.transitions),
                    "stationary": covered(fit.stationary(), tasks.stationary(task.transitions)),
                    "given a range": fit.kind == "sensitivity",
                }
            )
    table = pd.DataFrame(found).groupby(["model", "n"], sort=False).mean()
    table.loc[("mean", ""), :] = table.mean()
    return table


def errors(options):
    """The RMSE of the transitions at n = 3,000, against hmmlearn on the same series."""
    found = []
    for number, name in enumerate(["normal", "skewed", "heavy-tailed", "bimodal"]):
        for rng in np.random.default_rng(100 + number).spawn(options.replications):
            task = tasks.series(name, 3000, rng)
            estimates = {"ours": methods.ours(task, rng, **SHORT).transitions()["mean"].to_numpy()}
            for peer, components in {"GaussianHMM": 1, "GMMHMM": 2}.items():
                model, order = methods.peer(task, components)
                estimates[peer] = model.transmat_[np.ix_(order, order)].ravel()
            squares = (pd.DataFrame(estimates).sub(task.transitions.ravel(), axis=0) ** 2).mean()
            found.append(squares.rename(name))
    table = pd.DataFrame(found).groupby(level=0, sort=False).mean() ** 0.5
    return table.assign(
        to_gaussian=table["ours"] / table["GaussianHMM"],
        to_better=table["ours"] / table[["GaussianHMM", "GMMHMM"]].min(axis=1),
    )


def published(options):
    """LMest's maximised log-likelihoods, and Mplus's stay probabilities in falling order."""

    def fitted(name, k):
        rows = pd.read_csv(Path(options.data) / "sequences" / f"{name}.csv")
        return hb.hidden_markov(rows, k, **WAVES, repair=False, random_seed=0, **methods.QUIET)

    found = {
        f"{name}, k = {k}": {"published": loglik, "mean": fitted(name, k).criteria()["loglik"]}
        for name, k, loglik in LMEST
    }
    stays = fitted("science_attitudes", 4).transitions().iloc[::5]
    for stay, (_, row) in zip(
        MPLUS_STAYS, stays.sort_values("mean", ascending=False).iterrows(), strict=True
    ):
        found[f"science_attitudes, {stay}"] = {"published": stay, **row[["mean", "lower", "upper"]]}
    return pd.DataFrame(found).T
