"""From a user's `random_seed` to generators that can be split further."""

from typing import Any

import numpy as np


def streams(random_seed: Any, n: int) -> list[np.random.Generator]:
    """n independent generators.

    They are spawned from a drawn seed, since a user's generator may not spawn, or may ignore its
    state when it does.
    """
    return np.random.default_rng(np.random.default_rng(random_seed).integers(2**63)).spawn(n)


def stream(random_seed: Any) -> np.random.Generator:
    """One generator that can spawn others."""
    return streams(random_seed, 1)[0]
