"""Each part of the repair and of the range: how to switch it off, and the tables it can move."""

from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np

from benchmarks.intervals.tasks import CATEGORICAL, CONTINUOUS, OTHERS
from histmix_bayes.pipeline import alternatives as widening
from histmix_bayes.sensitivity import effects, missing, projection, repair, search, splits, warp


class Part(NamedTuple):
    switch: Any  # a context in which the part is off
    tables: list[str]


def nothing(*_):
    return None


def without_spare_clusters():
    every = search._k_means_starts
    return patch.object(search, "_k_means_starts", lambda *given: [next(every(*given))])


MEASUREMENTS = [name for name in CONTINUOUS + OTHERS if name not in ("segment", "judges")]
SMALL = ["thyroid", "dystrophy", "penguins", "iris", "hipc_1228", "hipc_1369"]
PAIRS = ["4 tests, one pair at 0.6", "4 tests, two cross-react", "4 measurements, one pair at 0.7"]
TRAITS = ["5 tests, 0.7 among the ill", "4 tests, 0.4 among the well", "6 ratings, all at 0.4"]
EXTRA = ["junk rows", "5 tests, hard cases"]
SHIFTS = ["a sample shifted by 0.4", "a sample shifted by 0.2"]

PARTS = {
    "t mixtures": Part(patch.object(repair, "best_mixtures", lambda *_: {}), MEASUREMENTS),
    "the warp": Part(
        patch.object(warp, "BENDS", warp.BENDS[:1]), ["4 skewed measurements, all at 0.3"]
    ),
    "the even rotation": Part(
        patch.object(projection, "_even_rotation", lambda means: np.eye(means.shape[1])),
        MEASUREMENTS,
    ),
    "the penalty for overlap": Part(patch.object(search, "OVERLAP_PENALTY", 0), MEASUREMENTS),
    "starts with spare clusters": Part(without_spare_clusters(), MEASUREMENTS),
    "the first fit after a narrow failure": Part(patch.object(repair, "CLEAR_FAILURE", 1), SMALL),
    "a trait against one population more": Part(
        patch.object(splits, "loglik_with_trait", lambda *_: -np.inf), TRAITS[1:] + SMALL
    ),
    "clusterings of ranks": Part(
        patch.object(repair, "standard_clusterings", lambda *_: {}),
        [*SMALL, *CATEGORICAL, "junk rows"],
    ),
    "no averaged effect for ratings": Part(
        patch.object(effects, "FEW_LEVELS", 12), ["5 rating scales"]
    ),
    "the effect keeps the populations": Part(
        patch.object(repair, "MOST_REASSIGNED", 1), ["6 tests, all at 0.55"]
    ),
    "blocks": Part(patch.object(repair, "with_blocks", nothing), PAIRS),
    "a random effect as the model": Part(patch.object(repair, "is_coarse", nothing), TRAITS),
    "random effects, averaged": Part(patch.object(widening, "random_effects", nothing), TRAITS[:2]),
    "the closest pair": Part(
        patch.object(widening, "closest_pair", nothing), ["3 tests, one a copy", PAIRS[1]]
    ),
    "the weight of missing values": Part(
        patch.object(missing, "_plausibility", lambda *_: 1.0), ["missing by another column"]
    ),
    "samples alone": Part(patch.object(widening, "samples_alone", nothing), SHIFTS),
    "votes for one population more": Part(patch.object(splits, "PARAMETER_PENALTY", np.inf), EXTRA),
    "the weight of the dependence": Part(
        patch.object(repair, "_weight_of_dependence", lambda *_: 1.0), PAIRS
    ),
}
