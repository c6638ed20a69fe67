"""Times default fits in a process of their own."""

import gc
import json
import os
import pickle
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

ROOT = Path(__file__).parents[2]
_LOADING_MATTERS_UP_TO = 20  # seconds; a shorter fit is timed again, once its kernels are loaded


def timed(cases, cores=1, seeds=(0,)):
    """For each name's (data, k): processor and wall seconds, peak GB and effective draws."""
    with tempfile.TemporaryDirectory() as folder:
        (job := Path(folder) / "job").write_bytes(pickle.dumps((cases, cores, seeds)))
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        lines = subprocess.check_output([sys.executable, "-P", __file__, job], env=environment)
    return dict(map(json.loads, lines.splitlines()))


def _measure(cases, cores, seeds):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-cores:])  # before NumPy counts them
    import numpy as np
    from arviz_stats import ess

    import histmix_bayes as hb

    warnings.simplefilter("ignore")

    def run(data, k, seed):
        call = hb.compare if isinstance(data, dict) else hb.fit
        processor, wall = time.process_time(), time.perf_counter()
        options = {"covariates": "age"} if "age" in data else {}
        fit = call(data, k=k, random_seed=seed, progressbar=False, **options)
        fit.summary()
        seconds = time.process_time() - processor, time.perf_counter() - wall
        return *seconds, float(ess(fit.idata["posterior"]["theta"]).min())

    for name, case in cases.items():
        runs = [run(*case, seeds[0])]
        if runs[0][0] < _LOADING_MATTERS_UP_TO or len(seeds) > 1:
            gc.collect()
            runs = [run(*case, seed) for seed in seeds]
        (seconds, wall, _), least = np.mean(runs, axis=0), min(run[2] for run in runs)
        status = Path("/proc/self/status").read_text()  # getrusage would count the parent's peak
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9
        print(
            json.dumps([name, {"s": seconds, "wall": wall, "GB": peak, "ess": least}]), flush=True
        )


if __name__ == "__main__":
    _measure(*pickle.loads(Path(sys.argv[1]).read_bytes()))
