"""Format 3: a partition as plain values. The keys written out here are the format."""

from typing import Any

import numpy as np

from histmix_bayes.binning.partition import Block, Intervals, Levels, Partition
from histmix_bayes.reference.classifier import Classifier, MixtureClassifier
from histmix_bayes.reference.features import Features
from histmix_bayes.reference.score import Score
from histmix_bayes.reference.verification import Strata
from histmix_bayes.sensitivity.projection import Projection
from histmix_bayes.sensitivity.warp import Warp

type Document = dict[str, Any]


def bins_document(partition: Partition) -> Document:
    return {
        "coordinates": [_cuts(coordinate) for coordinate in partition.coordinates],
        "histograms": partition.histogram_of,
        "description": partition.description,
        "asked": partition.nominal_bins,
        "chosen": partition.chosen,
    }


def partition_of(d: Document) -> Partition:
    coordinates = tuple(map(_coordinate, d["coordinates"]))
    return Partition(coordinates, d["histograms"], d["description"], d["asked"], d["chosen"])


def _cuts(c: Any) -> Document:
    match c:
        case Intervals():
            return {"column": c.name, "edges": c.edges.tolist(), "discrete": c.discrete}
        case Levels():
            return {"column": c.name, "categories": c.categories}
        case Block():
            return {"block": [*map(_cuts, c.parts)], "combinations": c.combinations.tolist()}
        case Score():
            return {"score": _score_document(c)}
    return {
        "direction": _cuts(c.intervals),
        "columns": c.columns,
        "warp": _warp(c.warp),
        "loadings": c.loadings.tolist(),
        "precision": c.precision.tolist(),
    }


def _coordinate(d: Document) -> Any:
    if "edges" in d:
        return Intervals(d["column"], np.array(d["edges"], float), d["discrete"])
    if "categories" in d:
        return Levels(d["column"], d["categories"])
    if "score" in d:
        return _score(d["score"])
    if "block" in d:
        return Block(tuple(map(_coordinate, d["block"])), np.array(d["combinations"], np.int16))
    warp, loadings, precision = (np.array(d[key]) for key in ("warp", "loadings", "precision"))
    return Projection(_coordinate(d["direction"]), d["columns"], Warp(*warp), loadings, precision)


def _warp(warp: Warp) -> list[Any]:
    return np.array([warp.low, warp.high, warp.bend, warp.centre, warp.scale]).tolist()


def _features(features: Features) -> Document:
    return {"columns": features.columns, "categories": features.categories}


def _score_document(score: Score) -> Document:
    """A classifier that the user gave is code, so it is left out."""
    classifier, strata = score.classifier, score.strata
    return {
        "features": _features(score.features),
        "scale": _warp(classifier.scale),
        "linear": None if classifier.linear is None else classifier.linear.tolist(),
        "mixture": (mixture := classifier.mixture)
        and {
            "features": mixture.features.tolist(),
            "warp": _warp(mixture.warp),
            "means": mixture.means.tolist(),
            "scatters": mixture.scatters.tolist(),
        },
        "trust": score.weights.tolist(),
        "cuts": score.cuts.tolist(),
        "strata": strata
        and _features(strata.features) | {"low": strata.low.tolist(), "high": strata.high.tolist()},
    }


def _score(d: Document) -> Score:
    def features(part: Document) -> Features:
        return Features(part["columns"], part["categories"])

    mixture = (m := d["mixture"]) and MixtureClassifier(
        np.array(m["features"]),
        Warp(*np.array(m["warp"])),
        np.array(m["means"]),
        np.array(m["scatters"]),
    )
    linear = None if d["linear"] is None else np.array(d["linear"])
    strata = (s := d["strata"]) and Strata(features(s), np.array(s["low"]), np.array(s["high"]))
    classifier = Classifier(Warp(*np.array(d["scale"])), linear, (), mixture)
    return Score(
        features(d["features"]), classifier, np.array(d["trust"]), np.array(d["cuts"]), strata
    )
