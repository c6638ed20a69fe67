"""From starting Python to the first summary, with an empty compile cache and with a warm one."""

import os
import subprocess
import sys
import tempfile

DATA = """
import numpy as np
rng = np.random.default_rng(0)
first = rng.random((5000, 1)) < 0.3
data = np.where(first, rng.beta(1, 2, (5000, 3)), rng.beta(5, 3, (5000, 3)))
"""
PROGRAMS = {
    "ours": "import histmix_bayes as hb; hb.fit(data, 2, cores=1, progressbar=False).summary()",
    "nutpie": """
from benchmarks.speed import peers
codes, counts = np.unique((8 * data).astype(int), axis=0, return_counts=True)
compiled = peers.compile_nutpie(peers.label_free_model(codes, counts, 2, 8))
peers.run_nutpie(compiled, 1000, 0, chains=4).mean(axis=1)
""",
}


def children_seconds():
    return os.times().children_user + os.times().children_system


def main():
    for name, program in PROGRAMS.items():
        with tempfile.TemporaryDirectory() as cache:
            caches = {"NUMBA_CACHE_DIR": cache, "PYTENSOR_FLAGS": f"base_compiledir={cache}"}
            for state in ("empty", "warm"):
                started = children_seconds()
                command = [sys.executable, "-c", DATA + program]
                subprocess.run(command, env=os.environ | caches, check=True)
                print(f"{name}, {state} cache: {children_seconds() - started:.1f} s", flush=True)
