"""The share of state 1 where the model is wrong: the range, and 100 random labels."""

from dataclasses import replace

import numpy as np
import pandas as pd

import histmix_bayes as hb
from benchmarks.markov import methods, tasks
from benchmarks.markov.accuracy import SHORT
from histmix_bayes.reference.sequences import poststratified_shares, strata_of

N_LABELS = 100


def scored(truth, estimate, lower, upper):
    """With the interval score of a 95% interval (Gneiting and Raftery 2007): lower is better."""
    miss = max(lower - truth, truth - upper, 0)
    width = upper - lower
    return {"error": abs(estimate - truth), "covered": miss == 0, "score": width + 40 * miss}


def compared(task, truth, rng, **options):
    fit = methods.ours(task, rng, **options)
    ends = ["mean", "lower", "upper"]
    found = {
        "summary": scored(truth, *fit.summary().iloc[1][ends]),
        "realised": scored(task.states.mean(), *fit.realised().iloc[1][ends]),
        "no range": scored(truth, *fit.summary(kind="corrected").iloc[1][ends]),
        "hmmlearn": scored(truth, *methods.peer_interval(task, rng)),
        "checks": {"failed": not fit.check().ok},
    }
    return pd.Series({(m, key): float(v) for m, row in found.items() for key, v in row.items()})


def with_mean(rows):
    table = pd.DataFrame(rows).groupby(level=0, sort=False).mean()
    table.loc["mean"] = table.mean()
    return table


def departures(options):
    """Series of 3,000 rows. `summary` and hmmlearn are judged by the long-run share, 1/3."""
    return with_mean(
        compared(tasks.departure(name, 3000, rng), 1 / 3, rng, **SHORT).rename(name)
        for number, name in enumerate(tasks.DEPARTURES)
        for rng in np.random.default_rng(200 + number).spawn(options.replications)
    )


def real_tasks(options):
    return {
        n: tasks.real(n, options.data) for n in (tasks.UNSEEN if options.unseen else tasks.SEEN)
    }


def real(options):
    """Real series, judged by the share of their rows that are in state 1."""
    return with_mean(
        compared(task, task.states.mean(), np.random.default_rng(0), **SHORT).rename(name)
        for name, task in real_tasks(options).items()
    )


def labelled(options):
    """The realised share, and the frequency among the labels alone, over random sets of labels.

    The first set is fitted. The others reuse its bins and strata, which is all that they need.
    """
    found = []
    for number, (name, task) in enumerate(real_tasks(options).items()):
        truth, rng = task.states.mean(), np.random.default_rng(300 + number)
        picks = [rng.permutation(len(task.rows)) < N_LABELS for _ in range(options.replications)]
        given = task.options | methods.QUIET | {"draws": 200, "chains": 1, "repair": False}
        labels = pd.Series(task.states).where(picks[0])
        fit = hb.hidden_markov(task.rows, labels=labels, random_seed=rng, **given)
        binned = fit.definition.binned
        strata, places = strata_of(binned), np.argsort(binned.populations)
        for picked in picks:
            rows = replace(binned, labels=np.where(picked, places[task.states], -1))
            draws = poststratified_shares(rows, strata, 1000, rng)[:, places[1]]
            row = scored(truth, draws.mean(), *np.quantile(draws, [0.025, 0.975]))
            row["error of the labels alone"] = abs(task.states[picked].mean() - truth)
            found.append(pd.Series(row, name=name, dtype=float))
    return with_mean(found)
