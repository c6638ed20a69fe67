"""One fit of a real or a simulated table, and the interval score of what it reports."""

import time
import zlib
from functools import partial

import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

import histmix_bayes as hb
from benchmarks.dependence.real import matched
from benchmarks.intervals.tasks import draw_task

ENDS = ["mean", "lower", "upper"]


def judged(table, truth, prefix=""):
    """Winkler's interval score, the coverage and the width, as means over the table's rows.

    The score of a 95% interval is its width, plus 40 times the distance by which it misses.
    """
    _, lower, upper = table[ENDS].to_numpy().T
    miss = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    values = {"score": upper - lower + 40 * miss, "covered": miss == 0, "width": upper - lower}
    return {prefix + name: float(each.mean()) for name, each in values.items()}


def _outcome(fit, table, truth, start):
    default = table(None)
    return {
        **judged(default, truth),
        **judged(table("corrected"), truth, "own_"),
        "error": float(np.abs(default["mean"] - truth).max()),
        "ends": default[ENDS].to_numpy().tolist(),
        "model": fit.repair.leading if fit.repair else "",
        "no_problem": "No problem was found" in fit.report(),
        "one_trait": "one trait" in fit.findings,
        "seconds": time.process_time() - start,
    }


def real(name, number, folder, seed=0, rearranged=False):
    """`rearranged` shuffles the columns, and gives each measurement other linear units."""
    frame, labels, shares = draw_task(name, folder, number)
    if rearranged:
        rng = np.random.default_rng(number)
        frame = frame[rng.permutation(frame.columns)]
        for column in frame.select_dtypes("number"):
            frame[column] = frame[column] * 10.0 ** rng.integers(-3, 4) + rng.integers(100)
    start = time.process_time()
    fit = hb.fit(frame, len(shares), missing=[], random_seed=seed, progressbar=False, cores=1)
    order = matched(fit.predict_proba(frame, "corrected").to_numpy(), labels)
    outcome = _outcome(fit, lambda kind: fit.summary(kind=kind).iloc[order], shares, start)
    return outcome | {"k_means_error": _k_means_error(frame, labels, shares)}


def _k_means_error(frame, labels, shares):
    points = np.nan_to_num(scale(pd.get_dummies(frame).to_numpy(float)))
    members = np.eye(len(shares))[KMeans(len(shares), n_init=3, random_state=0).fit_predict(points)]
    return float(np.abs(members.mean(axis=0)[matched(members, labels)] - shares).max())


def simulated(case, number):
    """Judges the smaller of two shares, or the difference between two samples."""
    rng = np.random.default_rng([zlib.crc32(case.name.encode()), case.n, number])
    data, start = case.draw(case.n, rng), time.process_time()
    call = hb.compare if isinstance(data, dict) else hb.fit
    covariates = "age" if "age" in getattr(data, "columns", ()) else None
    try:
        fit = call(data, 2, covariates=covariates, random_seed=rng, progressbar=False, cores=1)
    except ValueError as error:
        if "not identified" not in str(error):
            raise
        return {"refused": True}
    table = partial(fit.difference, "b", "a") if call is hb.compare else fit.summary
    truth = np.nan if case.truth is None else case.truth
    return {"refused": False} | _outcome(fit, lambda kind: table(kind=kind).iloc[1:], truth, start)
