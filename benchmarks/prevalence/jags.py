"""Effective draws a second, set-up included, beside JAGS on the same Hui–Walter model."""

import resource
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import histmix_bayes as hb

MODEL = """model {
  for (s in 1:S) {
    prevalence[s] ~ dbeta(1, 1)
    for (m in 1:4) {
      p[s, m] <- prevalence[s] * ifelse(a[m], se[1], 1 - se[1]) * ifelse(b[m], se[2], 1 - se[2]) +
        (1 - prevalence[s]) * ifelse(a[m], 1 - sp[1], sp[1]) * ifelse(b[m], 1 - sp[2], sp[2])
    }
    y[s, 1:4] ~ dmulti(p[s, 1:4], n[s])
  }
  for (t in 1:2) {
    se[t] ~ dbeta(1, 1)
    sp[t] ~ dbeta(1, 1)
  }
}"""
FIRST, SECOND, CHAINS = [1, 1, 0, 0], [1, 0, 1, 0], 4


def least_ess(draws):
    """Of (parameters, chain, draw) values."""
    return array_stats.ess(np.asarray(draws), chain_axis=1, draw_axis=2).min()


def run_jags(model, data, starts, monitored, draws):
    """(parameters, chain, draw) values, and the processor time of JAGS's own process."""

    def dumped(values):
        lines = []
        for name, value in values.items():
            array = np.asarray(value)
            text = f"c({', '.join(map(str, array.T.ravel()))})"
            text = f"structure({text}, .Dim = c{array.shape})" if array.ndim > 1 else text
            lines.append(f"{name} <- {text}\n")
        return "".join(lines)

    monitors = "".join(f"monitor {name}\n" for name in monitored)
    files = {
        "model": model,
        "data": dumped(data),
        "start": dumped(starts),
        "script": f"model in model.txt\ndata in data.txt\ncompile, nchains({CHAINS})\n"
        f"parameters in start.txt\ninitialize\nadapt 200\n{monitors}update {draws}\ncoda *\n",
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, f"{name}.txt").write_text(text)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(["jags", "script.txt"], cwd=folder, check=True, capture_output=True)
        seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        chains = [np.loadtxt(path)[:, 1] for path in Path(folder).glob("CODAchain*.txt")]
    return np.reshape(chains, (CHAINS, -1, draws)).swapaxes(0, 1), seconds


def by_jags(counts, draws):
    data = {"S": len(counts), "a": FIRST, "b": SECOND, "n": counts.sum(axis=1), "y": counts}
    starts = {"se": [0.9, 0.9], "sp": [0.9, 0.9]}
    drawn, seconds = run_jags(MODEL, data, starts, ["prevalence", "se", "sp"], draws)
    return least_ess(drawn), seconds


def by_us(counts, draws):
    frame = pd.DataFrame({"a": FIRST * len(counts), "b": SECOND * len(counts)})
    flat, by = dict.fromkeys("ab", (1, 1)), np.arange(len(counts)).repeat(4)
    options = {"counts": counts.ravel(), "sensitivity": flat, "specificity": flat, "repair": False}
    options |= {"weight_prior": 1.0}
    start = time.process_time()
    fit = hb.prevalence(frame, by=by, draws=draws, random_seed=0, progressbar=False, **options)
    seconds, drawn = time.process_time() - start, fit.idata["posterior"]
    parts = drawn["theta"].values[..., 0], drawn["omega"].values[..., 0].reshape(CHAINS, draws, -1)
    return least_ess(np.concatenate(parts, axis=2).transpose(2, 0, 1)), seconds


def race(folder):
    skin = pd.read_csv(folder / "diagnostic/mantoux_tine.csv")["count"].to_numpy().reshape(2, 4)
    tables = {
        "Mantoux and Tine": skin,
        "weaker tests": np.array([[190, 165, 130, 1515], [560, 240, 215, 985]]),
        "ten herds": np.array([[5 + 9 * s, 14 + 2 * s, 11 + s, 170 - 12 * s] for s in range(10)]),
    }
    by_us(skin, 10)
    rows = {}
    for name, counts in tables.items():
        for draws in (1000, 25_000):
            (ess, seconds), (their_ess, theirs) = by_us(counts, draws), by_jags(counts, draws)
            rows[name, draws] = [
                ess,
                seconds,
                their_ess,
                theirs,
                ess / seconds / (their_ess / theirs),
            ]
    return pd.DataFrame(rows, ["ess", "seconds", "JAGS's ess", "JAGS's seconds", "ratio"]).T
