"""Where a benchmark keeps its part-done results, so that it resumes only with the same code."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import histmix_bayes

SOURCES = [Path(histmix_bayes.__file__).parent, Path(__file__).parent]
LIBRARIES = ["numba", "numpy", "pymc", "scikit-learn", "scipy"]


def folder_for_this_code(parent, sources=SOURCES):
    """A folder named by a digest of the package, the benchmarks and the libraries' versions."""
    digest = hashlib.sha256(" ".join(map(version, LIBRARIES)).encode())
    for path in (path for source in sources for path in sorted(source.rglob("*.py"))):
        digest.update(path.read_bytes())
    folder = Path(parent) / digest.hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    return folder
