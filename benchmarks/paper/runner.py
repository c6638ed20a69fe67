"""Runs studies in chunks kept on disk, so that a stopped reproduction resumes."""

import zlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from histmix_bayes.simulation import repeat

CHUNK = 100


@dataclass(frozen=True)
class Runner:
    folder: Path
    n_jobs: int = 1

    def __call__(self, study, settings, replications):
        """`study(*settings, rng)` for each replication, stacked in one array."""
        name = "-".join(map(str, [study.__module__.rpartition(".")[2], *settings]))
        self.folder.mkdir(parents=True, exist_ok=True)
        chunks = []
        for start in range(0, replications, CHUNK):
            numbers = range(start, min(start + CHUNK, replications))
            path = self.folder / f"{name}-{numbers.start}-{numbers.stop}.npy"
            if not path.exists():
                print(path.stem, flush=True)
                seed = zlib.crc32(name.encode())  # so that different studies are independent
                results = repeat(
                    partial(study, *settings), numbers, random_seed=seed, n_jobs=self.n_jobs
                )
                unfinished = path.with_suffix(".part.npy")
                np.save(unfinished, results)
                unfinished.replace(path)
            chunks.append(np.load(path))
        return np.concatenate(chunks)
